"""The one evaluator: generate for a split on any number of devices, resumably, and score it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from radi.config.keys import all_keys, as_dict, flatten
from radi.console import notice
from radi.data.records import Example, Output
from radi.evaluation.contents import changed, contents_of
from radi.evaluation.journal import Journal
from radi.metrics.outputs import cost_statistics, source_statistics
from radi.metrics.scores import measure, score_report
from radi.models.baselines import COPY
from radi.models.generator import longest_first
from radi.pipeline import APPROXIMATE, Pipeline
from radi.progress import Progress
from radi.retrieval.search import Retrieved
from radi.runs.atomic import json_text, replace_together
from radi.runs.devices import device_name, keep_freed_memory, local_device
from radi.runs.fingerprint import fingerprint
from radi.runs.ranks import Ranks
from radi.store import run_of


class Evaluation(NamedTuple):
    report: dict[str, Any]
    records: list[dict[str, Any]]


def evaluate(pipeline: Pipeline, out: Path | None = None, ranks: Ranks | None = None) -> Evaluation:
    """Evaluate on `eval.split`. The ranks share the examples, and the first scores them."""
    task, config, ranks = pipeline.task, pipeline.config, ranks or Ranks()

    def retrieve() -> tuple[str, dict[str, str], Path, Retrieved]:
        if not pipeline.stored.bare:
            task.refuse_training_data(pipeline.stored.config)
        whole = task.read(config.eval.split)
        search = pipeline.search(config.eval.split, (r for one in whole for r in one.references))
        contents = contents_of(task, pipeline.stored, whole)
        folder = out or _default_folder(pipeline, contents)
        return task.data_name(whole), contents, folder, search.attach(whole[: config.eval.limit])

    data, contents, folder, (examples, removed_hits) = ranks.on_first(retrieve)
    if own := sorted({name for example in examples for name in example.constraints.given()}):
        notice(f"The outputs follow the data's {' and '.join(own)}.")
    examples = pipeline.generator.constrained(examples)
    journal = Journal(folder, pipeline.identity, config)
    outputs = generate_resumably(pipeline, examples, journal, ranks)

    def score_and_save() -> Evaluation:
        records = [
            task.record(*pair) | pipeline.marks for pair in zip(examples, outputs, strict=True)
        ]
        scoring = task.scoring([output.prediction for output in outputs], examples, outputs)
        checked = ["constraints_met"] * any(one.constraints.checkable for one in examples)
        measured = measure(scoring, list(dict.fromkeys([*task.metrics, *checked])))
        if task.scores_each_example:
            columns = {name: one.by_example() for name, one in measured.measurements.items()}
            for at, record in enumerate(records):
                record["scores"] = {name: column[at] for name, column in columns.items()}
        selection = pipeline.generator.selection
        report = score_report(
            scoring, measured, data=data, split=config.eval.split, selection=selection
        )
        report["notes"] += [APPROXIMATE] if pipeline.identity.get("approximate") else []
        report |= {
            "task": task.name,
            **pipeline.marks,
            "system": pipeline.identity,
            "source": source_statistics(outputs),
            "cost": _cost(pipeline, outputs),
            "settings": _settings(pipeline),
            "fingerprints": contents,
        }
        report |= task.sections(report, scoring, measured, removed_hits)
        files = {
            "predictions.jsonl": _lines(records),
            "predictions.txt": task.submission(scoring.predictions),
            "trace.jsonl": _traces(pipeline, examples[: config.eval.trace], outputs),
            "metrics.json": json_text(report),
        }
        if files["predictions.txt"] is None:  # One that is there may be the user's own.
            del files["predictions.txt"]
        replace_together(folder, files)
        journal.remove()
        if truncated := report["source"]["truncated_share"]:
            notice(f"{truncated:.1%} of the sources were truncated to the model's source length.")
        notice(f"Wrote predictions.jsonl and metrics.json to {folder}")
        return Evaluation(report, records)

    return ranks.on_first(score_and_save)


def generate_resumably(
    pipeline: Pipeline, examples: Sequence[Example], journal: Journal, ranks: Ranks
) -> list[Output]:
    keep_freed_memory()
    known, keys = ranks.on_first(journal.start), list(map(journal.key, examples))
    waiting = [at for at in longest_first(examples) if keys[at] not in known]
    if done := len(examples) - len(waiting):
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


def _settings(pipeline: Pipeline) -> dict[str, Any]:
    """With `system`, all that is needed to get the same figures again."""
    values = as_dict(pipeline.config)
    del values["eval"]["devices"]
    return {
        "step": pipeline.identity.get("step"),
        "seed": values["seed"],
        "data": values["data"]["path"],
        **pipeline.task.recorded_settings(),
        **{name: values[name] for name in ("retrieval", pipeline.generator.section, "eval")},
    }


def _default_folder(pipeline: Pipeline, contents: dict[str, str]) -> Path:
    """`eval/SPLIT` in the model's run, unless results of other settings or contents lie there."""
    stored, settings = pipeline.stored, _settings(pipeline)
    run = None if stored.bare else run_of(stored.name)
    own = Path(stored.name).absolute().name.replace(":", "-")
    first = (run.evaluations if run else Path("runs", "eval", own)) / pipeline.config.eval.split
    second, third = (
        first.with_name(f"{first.name}-{fingerprint(*parts)[:8]}")
        for parts in ([settings], [settings, contents])
    )
    # What an earlier radi's result leaves unsaid was the default, or as in training.
    now = flatten(settings)
    defaults = {name: key.default for name, key in all_keys().items() if name in now}
    trained_with = {"corpus": stored.origin.get("fingerprints", {}).get("corpus")}

    def is_free(folder: Path) -> bool:
        with suppress(FileNotFoundError, ValueError):
            earlier = json.loads((folder / "metrics.json").read_bytes())
            saved = {"step": earlier.get("system", {}).get("step"), **earlier.get("settings", {})}
            then = earlier.get("fingerprints", trained_with if trained_with["corpus"] else {})
            return defaults | flatten(saved) == now and not changed(then, contents)
        return True

    return next(filter(is_free, (first, second)), third)
