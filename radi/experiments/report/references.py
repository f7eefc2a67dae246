"""Finding the references of results again, which predictions.jsonl does not hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from radi.config.data import DataConfig
from radi.config.keys import keys_beside
from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.data.cells import parse_concepts
from radi.data.records import Example
from radi.errors import RadiError
from radi.experiments.report.results import Result
from radi.tasks.base import task_of
from radi.text.words import composed

REMEDY = "name the data with --references"


def attach_references(results: Sequence[Result], named: str | None) -> None:
    """Give examples their references, or note why they have none. `named` replaces the data."""
    read: dict[str, list[Example]] = {}
    wanting = [
        one for one in results if one.examples and one.scores and not one.task.scores_each_example
    ]
    failures = []
    for result in wanting:
        try:
            pairs = zip(result.examples, _examples(result, named, read), strict=False)
            result.examples = [replace(own, references=found.references) for own, found in pairs]
        except RadiError as error:
            failures.append(error)
            result.problems.append(f"References left out: {error}.")
    if named and wanting and len(failures) == len(wanting):
        raise failures[0]


def _examples(result: Result, named: str | None, read: dict[str, list[Example]]) -> list[Example]:
    path, split = named or result.settings.get("data"), result.report.get("split") or "dev"
    if not isinstance(path, str):
        raise RadiError(f"metrics.json does not say where its data is; {REMEDY}")
    recorded = {f"data.{name}": value for name, value in result.settings.items()}
    settings = {name: value for name, value in recorded.items() if name in keys_beside(name)}
    settings |= {"data.path": path, "data.task": result.report.get("task", DataConfig.task)}
    task = task_of(with_settings(Config(), settings, str(result.folder)))
    if (key := repr((split, settings))) not in read:
        try:
            read[key] = task.read(split)
        except RadiError as error:
            if named:
                raise
            raise RadiError(f"{str(error).partition('; ')[0]}; {REMEDY}") from error
    examples, scored = read[key], result.report.get("data")
    if not named and (name := task.data_name(examples)) != scored:
        raise RadiError(f"the scores are for {scored}, but {path} now holds {name}; {REMEDY}")
    if len(examples) < len(result.examples) or not all(map(_matches, result.examples, examples)):
        raise RadiError(f"{path} does not hold the examples that were scored, in order; {REMEDY}")
    if not all(example.references for example in examples):
        raise RadiError(f"{path} has no references; {REMEDY}")
    return examples


def _matches(scored: Example, example: Example) -> bool:
    if scored.concepts:
        return set(parse_concepts(scored.query)) == set(parse_concepts(example.query))
    return scored.text in ("", composed(example.query))
