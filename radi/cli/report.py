"""`radi report`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from radi.cli.options import Json, Overwrite, print_json
from radi.console import notice
from radi.errors import RadiError
from radi.registry import METRICS

if TYPE_CHECKING:
    from radi.experiments.report.report import Report
    from radi.experiments.report.saving import IfEdited


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Sweeps, runs or evaluations, to join.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where the files go. Default: A/report, or A/report-with-B."
        ),
    ] = None,
    metrics: Annotated[
        str, typer.Option(metavar="LIST", help="The only columns to show, such as bleu4,cider.")
    ] = "",
    rows: Annotated[
        str, typer.Option(metavar="KEYS", help="Pivot: config keys for the rows.")
    ] = "",
    columns: Annotated[
        str, typer.Option(metavar="KEYS", help="Pivot: config keys for the columns.")
    ] = "",
    baseline: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The row to test the others against.")
    ] = None,
    references: Annotated[
        str | None, typer.Option(metavar="PATH", help="The data that was scored, if it has moved.")
    ] = None,
    also_test: Annotated[
        str, typer.Option(metavar="LIST", help="Slow metrics to test too: meteor, spice.")
    ] = "",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write an HTML page, tables and figures for sweeps, runs and evaluations."""
    slow = _listed(also_test.lower())
    for metric in slow:
        if metric not in METRICS:
            raise RadiError(f"no metric '{metric}'; --also-test takes meteor and spice")

    from radi.experiments.report.report import build_report

    built = build_report(
        folders,
        references=references,
        baseline=baseline,
        also_test=slow,
        metrics=_listed(metrics.lower()),
        down=_listed(rows),
        across=_listed(columns),
    )
    _publish(built, out or _usual_folder(folders), "overwrite" if overwrite else "refuse", as_json)


def report_on_sweep(folder: Path, as_json: bool) -> None:
    """A file that the user has edited stays, and does not fail the sweep."""
    from radi.experiments.report.report import build_report

    _publish(build_report([folder]), _usual_folder([folder]), "keep", as_json)


def _publish(built: Report, out: Path, if_edited: IfEdited, as_json: bool) -> None:
    files = built.write(out, if_edited)
    if as_json:
        print_json(built.summary() | {"files": list(map(str, files))})
    else:
        print(built.text(), flush=True)
    if files:
        notice(f"Wrote {files[0]}, and beside it {', '.join(path.name for path in files[1:])}")


def _usual_folder(folders: list[Path]) -> Path:
    """A joined report leaves the first folder's own in place."""
    from radi.experiments.sweep.grid import slug

    others = " ".join(folder.resolve().name for folder in folders[1:])
    return folders[0] / (f"report-with-{slug(others)}" if others else "report")


def _listed(text: str) -> list[str]:
    return text.replace(",", " ").split()
