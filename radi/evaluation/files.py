"""Scoring and comparing any system's predictions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from radi.config.keys import plugin_of
from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.data.layouts import is_plain_lines, split_of
from radi.data.predictions import Predictions
from radi.data.records import Example
from radi.errors import RadiError
from radi.metrics import bootstrap
from radi.metrics.base import Scoring
from radi.metrics.scores import check_names, measure, report_header, score_report
from radi.progress import track
from radi.reading import read_lines
from radi.tasks.base import Task, task_for_scoring

MAX_SCORED, MAX_MARKS = 10_000, 500
_MARKS_IN_A_ROW = re.compile(rf"(?<![^\w\s]|_)(?:[^\w\s]|_){{{MAX_MARKS + 1}}}")


class ReferenceSet(NamedTuple):
    examples: list[Example]
    data: str
    split: str
    columns: Mapping[str, str] = {}


def reference_set(
    given: Sequence[Sequence[str] | str] | str | Path,
    split: str | None,
    config: Config,
    protocol: str,
) -> tuple[Task, ReferenceSet]:
    """From a data set, or from each example's references.

    Without `split`, a data set gives dev, and a single file is the split in its name.
    """
    if isinstance(given, str | Path):
        config = replace(config, data=replace(config.data, path=str(given)))
        task, file = task_for_scoring(config, protocol), Path(given).expanduser()
        examples = task.references(split or "dev")
        named = (split_of(file) or "unknown") if file.is_file() else "dev"
        columns = task.columns(split or "dev")
        return task, ReferenceSet(examples, task.data_name(examples), split or named, columns)
    examples = []
    for number, own in enumerate(list(given) or [()], start=1):
        # sacreBLEU's users pad with empty references.
        texts = [text for text in ([own] if isinstance(own, str) else own) if text is not None]
        if not (all(isinstance(text, str) for text in texts) and "".join(texts).strip()):
            raise RadiError(f"references, item {number}: give one or more strings for each example")
        examples.append(Example(references=tuple(filter(str.strip, texts))))
    references = ReferenceSet(examples, "the given references", split or "unknown")
    return task_for_scoring(config, protocol), references


def named_references(paths: Sequence[str]) -> str | list[tuple[str, ...]]:
    """A data set's name, or each example's references from files with a line for each example."""
    files = [Path(path).expanduser() for path in paths]
    others = [path for path, file in zip(paths, files, strict=True) if not is_plain_lines(file)]
    if others and len(paths) == 1:
        return paths[0]
    if others:
        raise RadiError(
            f"{others[0]} is not a file with a reference on each line, as each of several "
            "--references must be; name a data set alone"
        )
    columns = [list(read_lines(file)) for file in files]
    rows = list(zip_longest(*columns))
    while rows and not "".join(filter(None, rows[-1])).strip():
        rows.pop()
    for path, lines in zip(paths, columns, strict=True):
        if len(lines) < len(rows):
            raise RadiError(
                f"{path} has {len(lines):,} lines, but another has {len(rows):,}; give each "
                "a line for each example, and leave it empty where there is no reference"
            )
    return rows


def aligned_by_id(predictions: Any, references: Any) -> tuple[Any, Any]:
    """pycocoevalcap's two `{id: [texts]}` as lists in one order. Anything else stays as it is."""
    by_id = [isinstance(given, Mapping) for given in (predictions, references)]
    if not any(by_id):
        return predictions, references
    if not all(by_id) or predictions.keys() != references.keys():
        raise RadiError(
            "give predictions and references as two lists, or as dicts with the same ids"
        )
    given = [predictions[key] for key in references]
    texts = [own[0] if isinstance(own, list | tuple) and len(own) == 1 else own for own in given]
    return texts, list(references.values())


def scoring_keys(settings: Mapping[str, Any], protocol: str) -> tuple[str, ...]:
    """The keys that scoring reads, with those of `settings` that belong to a metric or a task."""
    task = task_for_scoring(with_settings(Config(), settings, "settings"), protocol)
    own = [name for name in settings if plugin_of(name) and name.startswith(("eval.", "data."))]
    return (*task.scoring_keys, "data.task", "qa.drift_encoder", *own)


def score_file(
    path: Path | Sequence[str], task: Task, references: ReferenceSet, metrics: Sequence[str]
) -> dict[str, Any]:
    check_names(metrics, task.protocol)
    system, scoring = _read(path, task, references.examples)
    measured = measure(scoring, metrics)
    report = score_report(
        scoring, measured, data=references.data, split=references.split, selection=system.selection
    )
    about = {"task": task.name, "columns": _columns(references, system)}
    return about | report | _marks(system) | task.sections(report, scoring, measured, 0)


def compare_files(
    paths: Sequence[Path], task: Task, references: ReferenceSet, metrics: Sequence[str]
) -> dict[str, Any]:
    """Paired tests of each system less each earlier one, on the metrics that all have."""
    check_names(metrics, task.protocol)
    read = [_read(path, task, references.examples) for path in paths]
    measured = [measure(scoring, metrics) for _, scoring in track(read, "Scoring")]
    missing = {name: why for one in reversed(measured) for name, why in one.missing.items()}
    shared = [metric for metric in measured[0].measurements if metric not in missing]
    count = len(references.examples)
    resampled = bootstrap.resample(
        {
            (at, metric): one.measurements[metric]
            for at, one in enumerate(measured)
            for metric in shared
        }
    )
    systems: list[dict[str, Any]] = [
        {
            "name": str(paths[at]),
            "selection": system.selection,
            "scores": {metric: measured[at].measurements[metric].value for metric in shared},
            "intervals": bootstrap.intervals({m: resampled[at, m] for m in shared}, count),
            **_marks(system),
        }
        for at, (system, _) in enumerate(read)
    ]
    pairs: list[dict[str, Any]] = []
    for a, b in combinations(range(len(paths)), 2):
        spread = {metric: resampled[b, metric] - resampled[a, metric] for metric in shared}
        pair = {
            "systems": [a, b],
            "differences": {m: systems[b]["scores"][m] - systems[a]["scores"][m] for m in shared},
            "intervals": bootstrap.intervals(spread, count),
            "p_values": {
                metric: bootstrap.p_value(*([measured[at].measurements[metric]] for at in (a, b)))
                for metric in shared
            },
        }
        pairs.append(pair)
    corrected = iter(bootstrap.holm([p for pair in pairs for p in pair["p_values"].values()]))
    for pair in pairs:
        pair["p_holm"] = {metric: next(corrected) for metric in shared}
    return {
        "task": task.name,
        "columns": _columns(references, *(system for system, _ in read)),
        **report_header(read[0][1], shared, references.data, references.split),
        **({"unfiltered": True} if any(system.unfiltered for system, _ in read) else {}),
        **({} if pairs[1:] else pairs[0]),
        "systems": systems,
        "pairs": pairs,
        "bootstrap": dict(bootstrap.SETTINGS),
        "missing": missing,
    }


def _read(
    path: Path | Sequence[str], task: Task, examples: list[Example]
) -> tuple[Predictions, Scoring]:
    if isinstance(path, Path):
        system = task.read_predictions(path, examples)
        examples = [replace(e, passages=p) for e, p in zip(examples, system.passages, strict=True)]
    elif len(path) == len(examples) and all(isinstance(text, str) for text in path):
        system = Predictions(list(path), [])
    else:
        raise RadiError(
            f"there are {len(path)} predictions for {len(examples)} examples; "
            "give one string for each"
        )
    _check_sizes(path if isinstance(path, Path) else "predictions", zip(system.sentences))
    _check_sizes("references", (example.references for example in examples))
    return system, task.scoring(system.sentences, examples)


def _columns(references: ReferenceSet, *systems: Predictions) -> dict[str, str]:
    read = {role: name for role, name in references.columns.items() if role != "passages"}
    own = " and ".join(dict.fromkeys(system.column for system in systems if system.column))
    return read | ({"prediction": own} if own else {})


def _check_sizes(place: object, texts: Iterable[Sequence[str]]) -> None:
    """The official scorers and spaCy's tokenizer take quadratic time on such texts."""
    for number, own in enumerate(texts, start=1):
        for text in own:
            if len(text) > MAX_SCORED or _MARKS_IN_A_ROW.search(text):
                raise RadiError(
                    f"{place}, example {number}: a text to score has at most {MAX_SCORED:,} "
                    f"characters, and {MAX_MARKS} punctuation marks in a row; shorten it"
                )


def _marks(system: Predictions) -> dict[str, Any]:
    marks = {"unfiltered": system.unfiltered, "fallback_corpus": system.fallback}
    return {name: value for name, value in marks.items() if value}
