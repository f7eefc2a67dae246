"""The one evaluator: generate for a split on any number of devices, resumably, and score it."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from radi.config.keys import as_dict
from radi.console import notice
from radi.data.records import Example, Output
from radi.evaluation.contents import contents_of
from radi.evaluation.destination import METRICS, Destination
from radi.evaluation.journal import Journal
from radi.metrics.outputs import cost_statistics, shortfall_notes, shortfalls, source_statistics
from radi.metrics.scores import measure, score_report
from radi.models.baselines import COPY, is_baseline
from radi.models.generator import longest_first
from radi.pipeline import APPROXIMATE, ModelInputs, Pipeline
from radi.progress import Progress
from radi.retrieval.search import Retrieved
from radi.runs.atomic import json_text, replace_together
from radi.runs.devices import device_name, keep_freed_memory, local_device
from radi.runs.fingerprint import text_fingerprint
from radi.runs.ranks import Ranks
from radi.store import StoredModel
from radi.tasks.base import Task


class Evaluation(NamedTuple):
    report: dict[str, Any]
    records: list[dict[str, Any]]


class Evaluator:
    """Evaluates on `eval.split`. The ranks share the examples, and the first scores them.

    The data and the hits are the first model's, and serve all that follow, as a run's checkpoints.
    """

    def __init__(self, first: ModelInputs, ranks: Ranks | None = None) -> None:
        # Not `first` itself, which may hold weights that are to make room for others.
        self._first = ModelInputs(first.stored, first.config, first.task)
        self._ranks = ranks or Ranks()
        self._task, self._split = first.task, first.config.eval.split

    def destination(self, stored: StoredModel, system: str | None = None) -> Destination:
        """Only the first rank may ask."""
        contents = contents_of(self._task, stored, self._examples)
        settings = _settings(self._task, stored)
        return Destination(stored, self._first.config, settings, contents, system)

    def evaluate(self, pipeline: Pipeline, choose: Callable[[Destination], Path]) -> Evaluation:
        def place() -> tuple[Path, Mapping[str, str]]:
            destination = self.destination(pipeline.stored, pipeline.identity.get("name"))
            return choose(destination), destination.contents

        folder, contents = self._ranks.on_first(place)
        return self.evaluate_into(folder, pipeline, contents)

    def evaluate_into(
        self, folder: Path, pipeline: Pipeline, contents: Mapping[str, str]
    ) -> Evaluation:
        examples, removed_hits = self._ranks.on_first(lambda: self._retrieved)
        examples = pipeline.generator.constrained(examples)
        journal = Journal(folder, pipeline.stored, pipeline.identity, pipeline.config)
        outputs = generate_resumably(pipeline, examples, journal, self._ranks)

        def finish() -> Evaluation:
            report, records = self._scored(pipeline, examples, outputs, removed_hits)
            files = {
                "predictions.jsonl": _lines(records),
                "predictions.txt": self._task.submission([one["prediction"] for one in records]),
                "trace.jsonl": _traces(pipeline, examples[: pipeline.config.eval.trace], outputs),
            }
            if files["predictions.txt"] is None:  # One that is there may be the user's own.
                del files["predictions.txt"]
            checksums = {name: text_fingerprint(text) for name, text in files.items() if text}
            report |= {"fingerprints": contents, "checksums": checksums}
            replace_together(folder, files | {METRICS: json_text(report)})
            journal.remove()
            notice(f"Wrote predictions.jsonl and metrics.json to {folder}")
            return Evaluation(report, records)

        return self._ranks.on_first(finish)

    @cached_property
    def _examples(self) -> list[Example]:
        examples, stored = self._task.read(self._split), self._first.stored
        if not stored.bare:
            self._task.refuse_training_data(stored.config)
            self._task.refuse_learned(examples, stored.train_sentences)
        return examples

    @cached_property
    def _retrieved(self) -> Retrieved:
        config, references = self._first.config, (r for e in self._examples for r in e.references)
        self._task.note_own_passages(self._split)
        search = self._first.search(self._split, references)
        found = search.attach(self._examples[: config.eval.limit])
        own = sorted({name for one in found.examples for name in one.constraints.given()})
        if own:
            notice(f"The outputs follow the data's {' and '.join(own)}.")
        return found

    def _scored(
        self,
        pipeline: Pipeline,
        examples: Sequence[Example],
        outputs: Sequence[Output],
        removed_hits: int,
    ) -> Evaluation:
        task = self._task
        records = [
            task.record(*pair) | pipeline.marks for pair in zip(examples, outputs, strict=True)
        ]
        scoring = task.scoring([output.prediction for output in outputs], examples, outputs)
        metrics = list(task.metrics)
        if any(one.constraints.checkable for one in examples):
            metrics.append("constraints_met")
        measured = measure(scoring, list(dict.fromkeys(metrics)))
        if task.scores_each_example:
            columns = {name: one.by_example() for name, one in measured.measurements.items()}
            for at, record in enumerate(records):
                record["scores"] = {name: column[at] for name, column in columns.items()}
        data, selection = task.data_name(self._examples), pipeline.generator.selection
        report = score_report(scoring, measured, data=data, split=self._split, selection=selection)
        if pipeline.identity.get("approximate"):
            report["notes"].append(APPROXIMATE)
        report["notes"] += shortfall_notes(outputs)
        report |= {
            "task": task.name,
            "columns": task.columns(self._split),
            **pipeline.marks,
            "system": pipeline.identity,
            "source": source_statistics(outputs),
            **shortfalls(outputs),
            "cost": _cost(pipeline, outputs),
            "settings": _settings(task, pipeline.stored),
        }
        report["columns"].pop("passages", None)
        truncated = report["source"]["truncated_share"]
        if truncated:
            notice(f"{truncated:.1%} of the sources were truncated to the model's source length.")
        return Evaluation(report | task.sections(report, scoring, measured, removed_hits), records)


def evaluate(
    pipeline: Pipeline, out: Path | None = None, ranks: Ranks | None = None, overwrite: bool = False
) -> Evaluation:
    return Evaluator(pipeline, ranks).evaluate(pipeline, lambda to: to.choose(out, overwrite))


def generate_resumably(
    pipeline: Pipeline, examples: Sequence[Example], journal: Journal, ranks: Ranks
) -> list[Output]:
    keep_freed_memory()
    known, keys = ranks.on_first(journal.start), list(map(journal.key, examples))
    waiting = [at for at in longest_first(examples) if keys[at] not in known]
    done = len(examples) - len(waiting)
    if done:
        notice(f"Resuming: {done:,} of {len(examples):,} {pipeline.task.unit}s have their outputs.")
    # The batches are those of a single device: in reduced precision, a text depends on its batch.
    batches = _chunks(waiting, pipeline.generator.batch_size)

    def generate(own: Sequence[list[int]]) -> list[list[Output]]:
        return [pipeline.generator.generate([examples[at] for at in batch]) for batch in own]

    with Progress("Generating", len(examples), done) as progress:
        for together in _chunks(batches, ranks.size):
            chosen, outputs = [*chain(*together)], chain(*ranks.share_out(together, generate))
            new = {keys[at]: output for at, output in zip(chosen, outputs, strict=True)}
            ranks.on_first(partial(journal.add, new))
            known |= new
            progress.update(len(chosen))
    return [known[key] for key in keys]


def _chunks(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _traces(
    pipeline: Pipeline, examples: Sequence[Example], outputs: Sequence[Output]
) -> str | None:
    if not (examples and pipeline.generator.traces):
        return None
    # In reduced precision, another batch may give another text than the one that was scored.
    again = enumerate(pipeline.generator.generate(examples, traced=True))
    same = [(at, one) for at, one in again if one.steps[-1] == outputs[at].prediction]
    return _lines([{"index": at, "steps": one.steps} for at, one in same])


def _lines(rows: Sequence[dict[str, Any]]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def _cost(pipeline: Pipeline, outputs: Sequence[Output]) -> dict[str, Any]:
    cost: dict[str, Any] = {"batch_size": pipeline.generator.batch_size, **cost_statistics(outputs)}
    if pipeline.stored.family not in (COPY, "endpoint"):
        device = next(pipeline.model.parameters()).device if pipeline.model else local_device()
        cost["hardware"] = device_name(device)
    return cost


def _settings(task: Task, stored: StoredModel) -> dict[str, Any]:
    """With `system`, all that is needed to get the same figures again."""
    values = as_dict(task.config)
    del values["eval"]["devices"]
    decoding = "masked" if stored.family == "masked" else "sample"
    if stored.bare and is_baseline(stored.name):
        decoding = "llm"
    return {
        "step": stored.origin.get("step"),
        "seed": values["seed"],
        "data": values["data"]["path"],
        **task.recorded_settings(),
        **{name: values[name] for name in ("retrieval", decoding, "eval")},
    }
