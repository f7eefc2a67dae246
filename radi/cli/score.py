"""`radi score`, `radi compare` and `radi audit`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

import radi
from radi.cli.options import Json, print_json
from radi.cli.tables import print_comparison, print_report, print_table
from radi.config.evaluation import PROTOCOLS, default_metrics
from radi.errors import RadiError
from radi.registry import METRICS

_KEYS = (
    "For your own pairs: data.task=text, data.source_column, data.target_column. "
    "Where two columns could be the prediction: eval.prediction_column. "
    "For questions: eval.limit, qa.long_answer_words, qa.drift_encoder."
)
_LAYOUTS = "A line per example, a line per reference, or predictions.jsonl."
_DEFAULT_METRICS = ",".join(default_metrics("commongen"))

References = Annotated[
    list[str],
    typer.Option(
        "--references",
        metavar="PATH",
        help="A file, a folder or a hub data set; or, repeated, files with a line per example.",
    ),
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
        help=f"Any of {', '.join(METRICS.built_in)}, or a plugin's.  "
        f"[default: {_DEFAULT_METRICS}; for e2e and qa, their own]",
    ),
]
Split = Annotated[
    str | None,
    typer.Option("--split", metavar="NAME", help="The split of a data set; dev if not given."),
]
Columns = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help=_KEYS, show_default=False)
]
_EXAMPLES_OF_EACH_KIND = 3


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
    from radi.evaluation.files import named_references

    settings, names = _settings(columns, protocol), _names(metrics, protocol)
    given = references[0] if len(references) == 1 else named_references(references)
    report = radi.score(predictions, given, settings, metrics=names, protocol=protocol, split=split)
    (print_json if as_json else print_report)(report)


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help=_LAYOUTS)],
    b: Annotated[Path, typer.Argument(metavar="B", help="The other system's output.")],
    references: References,
    more: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[MORE]... [KEY=VALUE]...",
            help=f"Further systems. {_KEYS}",
            show_default=False,
        ),
    ] = None,
    protocol: Protocol = "commongen",
    metrics: Metrics = None,
    split: Split = None,
    as_json: Json = False,
) -> None:
    """Test whether systems' scores differ, by paired randomisation of each pair."""
    from radi.config.recipes import looks_like_override, with_settings
    from radi.config.schema import Config
    from radi.evaluation.files import compare_files, named_references, reference_set

    keys = [one for one in more or [] if looks_like_override(one) and not Path(one).exists()]
    paths = [a, b, *(Path(one) for one in more or [] if one not in keys)]
    config = with_settings(Config(), _settings(keys, protocol), "command line")
    examples = reference_set(named_references(references), split, config, protocol)
    report = compare_files(paths, *examples, _names(metrics, protocol))
    (print_json if as_json else print_comparison)(report)


def _settings(arguments: list[str] | None, protocol: str) -> dict[str, Any]:
    from radi.config.recipes import looks_like_override, parse_overrides
    from radi.evaluation.files import scoring_keys

    settings = parse_overrides(list(filter(looks_like_override, arguments or [])))
    keys = scoring_keys(settings, protocol)
    for argument in arguments or []:
        if argument.partition("=")[0] not in keys:
            raise RadiError(
                f"unexpected argument '{argument}'; the only keys here are "
                f"{', '.join(keys)}, and --help lists the options"
            )
    return settings


def _names(metrics: str | None, protocol: str) -> list[str]:
    if metrics is None:
        return default_metrics(protocol)
    return metrics.lower().replace(",", " ").split() or [metrics]


def audit(
    data: Annotated[
        str, typer.Option("--data", metavar="PATH", help="A file, a folder or a hub data set.")
    ],
    corpus: Annotated[
        list[str], typer.Option("--corpus", metavar="PATH", help="A file or a folder; repeatable.")
    ],
    columns: Columns = None,
    split: Split = None,
    as_json: Json = False,
) -> None:
    """Find the references that a corpus copies or nearly copies."""
    from radi.config.recipes import with_settings
    from radi.config.schema import Config
    from radi.data.corpus import corpus_files
    from radi.evaluation.audit import audit as find_leaks
    from radi.evaluation.files import reference_set

    config = with_settings(Config(), _settings(columns, PROTOCOLS[0]), "command line")
    _, references = reference_set(data, split, config, PROTOCOLS[0])
    report = find_leaks(references, corpus_files(corpus))
    (print_json if as_json else _print_audit)(report)


def _print_audit(report: dict[str, Any]) -> None:
    print("{data}, split {split}: {sets:,} sets, {references:,} references".format(**report))
    names = [Path(source["file"]).name for source in report["files"]]
    if len(set(names)) < len(names):
        names = [source["file"] for source in report["files"]]
    rows = [
        [name, *(f"{source[key]:,}" for key in ("passages", "leaked_sets", "near_leaked_sets"))]
        for name, source in zip([*names, "all"], [*report["files"], report], strict=True)
    ]
    print_table(["file", "passages", "sets with a copy", "with a copy or near copy"], rows)
    for exact, kind in ((True, "Copy"), (False, "Near copy")):
        matches = [match for match in report["matches"] if match["exact"] is exact]
        for match in matches[:_EXAMPLES_OF_EACH_KIND]:
            print(f"{kind} for '{match['query']}' at {Path(match['file']).name}:{match['line']}")
            print(f"  reference: {match['reference'].strip()}\n  passage:   {match['passage']}")
    if report["matches"]:
        print("\n--json lists every match. retrieval.filter keeps these passages out of all hits.")
    else:
        print("No passage copies or nearly copies a reference.")
