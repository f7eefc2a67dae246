"""The references of results whose predictions.jsonl has none, from the data they name."""

from __future__ import annotations

from collections.abc import Sequence

from radi.data.cells import parse_concepts
from radi.data.datasets import data_name, load_split
from radi.data.records import Example
from radi.errors import RadiError
from radi.experiments.report.results import Record, Result

REMEDY = "name the data with --references"


def attach_references(results: Sequence[Result], named: str | None = None) -> None:
    """Give records their references, or note why they have none. `named` replaces the data."""
    splits: dict[tuple[str | None, ...], list[Example]] = {}
    wanting = [one for one in results if one.records and one.scores and not one.is_qa]
    failures = []
    for result in wanting:
        try:
            examples = _examples(result, named, splits)
        except RadiError as error:
            failures.append(error)
            result.problems.append(f"References left out: {error}.")
            continue
        result.records = [
            record._replace(references=example.references)
            for record, example in zip(result.records, examples, strict=False)
        ]
    if named and wanting and len(failures) == len(wanting):
        raise failures[0]


def _examples(
    result: Result, named: str | None, splits: dict[tuple[str | None, ...], list[Example]]
) -> list[Example]:
    settings = result.settings
    path, split = named or settings.get("data"), result.report.get("split") or "dev"
    if not isinstance(path, str):
        raise RadiError(f"metrics.json does not say where its data is; {REMEDY}")
    columns = {key: settings.get(key) for key in ("source_column", "target_column")}
    key = (path, split, *columns.values())
    if key not in splits:
        try:
            splits[key] = load_split(path, split, **columns)
        except RadiError as error:
            if named:
                raise
            raise RadiError(f"{str(error).partition('; ')[0]}; {REMEDY}") from error
    examples, scored = splits[key], result.report.get("data")
    if not named and (name := data_name(path, examples)) != scored:
        raise RadiError(f"the scores are for {scored}, but {path} now holds {name}; {REMEDY}")
    if len(examples) < len(result.records) or not all(map(_matches, result.records, examples)):
        raise RadiError(f"{path} does not hold the examples that were scored, in order; {REMEDY}")
    if not all(example.references for example in examples):
        raise RadiError(f"{path} has no references; {REMEDY}")
    return examples


def _matches(record: Record, example: Example) -> bool:
    if record.concepts:
        return set(parse_concepts(record.source)) == set(parse_concepts(example.query))
    return not record.source or record.source == example.query
