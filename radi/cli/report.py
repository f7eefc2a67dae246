"""`radi report`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from radi.cli.options import Json, print_json
from radi.config.evaluation import METRICS
from radi.console import notice
from radi.errors import RadiError


def report(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder of a sweep, a run or an evaluation.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the files go. Default: DIR/report.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The row to test the others against.")
    ] = None,
    references: Annotated[
        str | None, typer.Option(metavar="PATH", help="The data that was scored, if it has moved.")
    ] = None,
    also_test: Annotated[
        str, typer.Option(metavar="LIST", help="Slow metrics to test too: meteor, spice.")
    ] = "",
    as_json: Json = False,
) -> None:
    """Write an HTML page, tables and figures for a sweep or a run."""
    slow = also_test.lower().replace(",", " ").split()
    if unknown := [metric for metric in slow if metric not in METRICS]:
        raise RadiError(f"no metric '{unknown[0]}'; --also-test takes meteor and spice")

    from radi.experiments.report.building import build_report
    from radi.experiments.report.plain import to_text
    from radi.experiments.report.writing import write_report

    built = build_report(folder, references=references, baseline=baseline, also_test=slow)
    page, *others = write_report(built, out or folder / "report")
    if as_json:
        print_json(built.summary() | {"files": list(map(str, [page, *others]))})
    else:
        print(to_text(built.tables), flush=True)
    notice(f"Wrote {page}, and beside it {', '.join(path.name for path in others)}")
