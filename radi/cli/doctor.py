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
    from radi.evaluation.doctor import checks

    if as_json:
        print_json({"radi": radi.__version__, "checks": [check._asdict() for check in checks()]})
        return
    for name, works, detail in checks():
        print(f"{'ok' if works else 'missing':9}{name:32}{detail}".rstrip(), flush=True)


def setup(
    what: Annotated[str, typer.Argument(metavar="WHAT", help="What to set up: corpus or spice.")],
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="PLACE",
            help="For corpus, a mirror's address or folder; for spice, a folder with the two jars.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Put the open corpus (34 MB), or CoreNLP for SPICE (385 MB), into the user's cache."""
    if what == "corpus":
        _set_up_corpus(source, as_json)
    elif what == "spice":
        _set_up_spice(Path(source) if source else None, as_json)
    else:
        raise RadiError(
            f"there is nothing named '{what}' to set up; "
            "run 'radi setup corpus' or 'radi setup spice'"
        )


def _set_up_corpus(mirror: str | None, as_json: bool) -> None:
    from radi.data.corpus import OPEN_NAME
    from radi.retrieval.open_corpus import install, sources

    folder, pinned = install(mirror), sources()
    count = sum(part.lines for source in pinned for part in source.parts.values())
    if Path(OPEN_NAME).exists() and not Path(OPEN_NAME).samefile(folder):
        warn(f"here retrieval.corpus=open means your ./open; give retrieval.corpus={folder}")
    if as_json:
        fields = ("name", "makers", "licence", "repository", "commit")
        credits = [{field: getattr(source, field) for field in fields} for source in pinned]
        print_json({"folder": str(folder), "passages": count, "sources": credits})
    else:
        print(*(source.credit for source in pinned), sep="\n")
        print(f"\n{count:,} sentences are in {folder}. Use them with retrieval.corpus=open.")


def _set_up_spice(source: Path | None, as_json: bool) -> None:
    from radi.evaluation.doctor import check_spice
    from radi.metrics.corenlp import install

    folder = install(source)
    _, works, detail = check_spice()
    if not works:
        warn(f"SPICE does not run yet: {detail}")
    if as_json:
        print_json({"folder": str(folder), "works": works})
    else:
        print(f"CoreNLP is in {folder}." + (" SPICE works." if works else ""))
