"""`radi score` and `radi compare`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from radi.cli.options import Json, print_json
from radi.cli.tables import print_comparison, print_report
from radi.config.evaluation import METRICS, PROTOCOLS, QA_METRICS, QA_PROTOCOL
from radi.errors import RadiError

if TYPE_CHECKING:
    from radi.evaluation.drift import SentenceEncoder
    from radi.evaluation.references import ReferenceSet

_COLUMN_KEYS = ("data.source_column", "data.target_column")
_ANSWER_KEYS = ("eval.limit", "qa.drift_encoder")
_LAYOUTS = "A line per example, a line per reference, or predictions.jsonl."
_DEFAULT_METRICS = "bleu4,rouge_l,meteor,cider,spice,coverage"
_DEFAULT_FOR_ANSWERS = ",".join(m for m in QA_METRICS if m not in ("seconds", "tokens_per_second"))

References = Annotated[
    str,
    typer.Option("--references", metavar="PATH", help="A file, a folder or a hub data set."),
]
Protocol = Annotated[
    str,
    typer.Option(
        "--protocol", metavar="NAME", help=f"One of {', '.join(PROTOCOLS)}; qa for answers."
    ),
]
Metrics = Annotated[
    str | None,
    typer.Option(
        "--metrics",
        metavar="LIST",
        help=f"Any of {', '.join(METRICS)}.  [default: {_DEFAULT_METRICS}; for qa, all of its own]",
    ),
]
Split = Annotated[
    str | None,
    typer.Option("--split", metavar="NAME", help="The split of a data set; dev if not given."),
]
Columns = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[KEY=VALUE]...",
        help=f"For your own pairs: {' and '.join(_COLUMN_KEYS)}.",
        show_default=False,
    ),
]


def score(
    predictions: Annotated[Path, typer.Argument(metavar="PREDICTIONS", help=_LAYOUTS)],
    references: References,
    columns: Columns = None,
    protocol: Protocol = "commongen",
    metrics: Metrics = None,
    split: Split = None,
    as_json: Json = False,
) -> None:
    """Score any system's output with the official scorers."""
    from radi.evaluation.files import score_file

    examples, encoder = _inputs(references, split, columns, protocol)
    names = _names(metrics, protocol)
    report = score_file(predictions, examples, metrics=names, protocol=protocol, encoder=encoder)
    (print_json if as_json else print_report)(report)


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help=_LAYOUTS)],
    b: Annotated[Path, typer.Argument(metavar="B", help="The other system's output.")],
    references: References,
    columns: Columns = None,
    protocol: Protocol = "commongen",
    metrics: Metrics = None,
    split: Split = None,
    as_json: Json = False,
) -> None:
    """Test whether two systems' scores differ, by a paired bootstrap."""
    from radi.evaluation.files import compare_files

    examples, encoder = _inputs(references, split, columns, protocol)
    names = _names(metrics, protocol)
    report = compare_files(a, b, examples, metrics=names, protocol=protocol, encoder=encoder)
    (print_json if as_json else print_comparison)(report)


def read_references(path: str, split: str | None, columns: list[str] | None) -> ReferenceSet:
    from radi.evaluation.references import load_references

    named = {}
    for argument in columns or []:
        key, equals, column = argument.partition("=")
        if not equals or key not in _COLUMN_KEYS:
            raise RadiError(
                f"unexpected argument '{argument}'; the only keys here are "
                f"{' and '.join(_COLUMN_KEYS)}, and --help lists the options"
            )
        named[key.removeprefix("data.")] = column
    return load_references(path, split, **named)


def _inputs(
    path: str, split: str | None, keys: list[str] | None, protocol: str
) -> tuple[ReferenceSet, SentenceEncoder]:
    """The references, and the encoder for drift."""
    from radi.config.loading import with_overrides
    from radi.config.schema import Config
    from radi.evaluation.references import load_answers
    from radi.retrieval.dense.sentences import LazyEncoder

    allowed = _ANSWER_KEYS if protocol == QA_PROTOCOL else ("qa.drift_encoder",)
    ours = [key for key in keys or [] if key.partition("=")[0] in allowed]
    others = [key for key in keys or [] if key not in ours]
    config = with_overrides(Config(), ours)
    encoder = LazyEncoder(config.qa.drift_encoder)
    if protocol != QA_PROTOCOL:
        return read_references(path, split, others), encoder
    if others:
        raise RadiError(f"unexpected argument '{others[0]}'; qa takes {' and '.join(allowed)}")
    return load_answers(path, split, config.eval.limit), encoder


def _names(metrics: str | None, protocol: str) -> list[str]:
    if metrics is None:
        metrics = _DEFAULT_FOR_ANSWERS if protocol == QA_PROTOCOL else _DEFAULT_METRICS
    return metrics.lower().replace(",", " ").split() or [metrics]
