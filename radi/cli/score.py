"""`radi score` and `radi compare`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from radi.cli.options import Json, print_json
from radi.cli.tables import print_comparison, print_report
from radi.config.evaluation import METRICS, PROTOCOLS

_LAYOUTS = "A line per example, a line per reference, or predictions.jsonl."
_DEFAULT_METRICS = "bleu4,rouge_l,meteor,cider,spice,coverage"

References = Annotated[
    str,
    typer.Option("--references", metavar="PATH", help="A file, a folder or a hub data set."),
]
Protocol = Annotated[
    str, typer.Option("--protocol", metavar="NAME", help=f"One of {', '.join(PROTOCOLS)}.")
]
Metrics = Annotated[
    str, typer.Option("--metrics", metavar="LIST", help=f"Any of {', '.join(METRICS)}.")
]
Split = Annotated[
    str | None,
    typer.Option("--split", metavar="NAME", help="The split of a data set; dev if not given."),
]


def score(
    predictions: Annotated[Path, typer.Argument(metavar="PREDICTIONS", help=_LAYOUTS)],
    references: References,
    protocol: Protocol = "commongen",
    metrics: Metrics = _DEFAULT_METRICS,
    split: Split = None,
    as_json: Json = False,
) -> None:
    """Score any system's output with the official scorers."""
    from radi.evaluation.files import score_file

    names = _names(metrics)
    report = score_file(predictions, references, metrics=names, protocol=protocol, split=split)
    (print_json if as_json else print_report)(report)


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help=_LAYOUTS)],
    b: Annotated[Path, typer.Argument(metavar="B", help="The other system's output.")],
    references: References,
    protocol: Protocol = "commongen",
    metrics: Metrics = _DEFAULT_METRICS,
    split: Split = None,
    as_json: Json = False,
) -> None:
    """Test whether two systems' scores differ, by a paired bootstrap."""
    from radi.evaluation.files import compare_files

    names = _names(metrics)
    report = compare_files(a, b, references, metrics=names, protocol=protocol, split=split)
    (print_json if as_json else print_comparison)(report)


def _names(metrics: str) -> list[str]:
    return metrics.lower().replace(",", " ").split() or [metrics]
