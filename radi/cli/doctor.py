"""`radi doctor` and `radi setup`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import radi
from radi.cli.options import Json, print_json
from radi.console import warn
from radi.errors import RadiError


def doctor(as_json: Json = False) -> None:
    """List what works on this machine, and how to get the rest."""
    from radi.evaluation.health import checks

    if as_json:
        print_json({"radi": radi.__version__, "checks": [check._asdict() for check in checks()]})
        return
    for name, works, detail in checks():
        print(f"{'ok' if works else 'missing':9}{name:32}{detail}".rstrip(), flush=True)


def setup(
    what: Annotated[str, typer.Argument(metavar="WHAT", help="What to set up: spice.")],
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR", help="Take CoreNLP's two jars from this folder."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Put CoreNLP 3.6.0, which SPICE needs, into the user's cache (385 MB)."""
    from radi.evaluation.corenlp import install
    from radi.evaluation.health import check_spice

    if what != "spice":
        raise RadiError(f"there is nothing named '{what}' to set up; run 'radi setup spice'")
    folder = install(source)
    _, works, detail = check_spice()
    if not works:
        warn(f"SPICE does not run yet: {detail}")
    if as_json:
        print_json({"folder": str(folder), "works": works})
    else:
        print(f"CoreNLP is in {folder}." + (" SPICE works." if works else ""))
