"""Generating for a whole split, scoring it, and writing both down."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from radi.config.keys import absolute
from radi.console import notice
from radi.data.datasets import data_name, input_lines_per_example
from radi.data.records import Example
from radi.data.splits import read_split
from radi.errors import RadiError
from radi.generation.loaded import DiffusionGenerator, fallback_mark
from radi.generation.systems import System
from radi.generation.writing import Output, prediction_record
from radi.metrics.outputs import assess
from radi.retrieval.dense.towers import LazyEncoder
from radi.runs.atomic import write_json, write_text
from radi.runs.ranks import Ranks


class Evaluation(NamedTuple):
    report: dict[str, Any]
    records: list[dict[str, Any]]


def evaluate(system: System, out: Path, ranks: Ranks | None = None) -> Evaluation:
    """Evaluate on `eval.split`. The ranks share the examples, and the first scores them."""
    ranks = ranks or Ranks()
    config = system.config
    _refuse_the_training_file(system)
    whole = read_split(config.data, config.eval.split)
    search = system.search(sentence for example in whole for sentence in example.references)
    examples, removed = ranks.on_first(lambda: search.attach(whole[: config.eval.limit]))
    outputs = ranks.share_out(examples, system.write)
    mark = fallback_mark(config.retrieval)
    records = [
        prediction_record(example, output, system.unfiltered) | mark
        for example, output in zip(examples, outputs, strict=True)
    ]

    def score_and_save() -> dict[str, Any]:
        _save_predictions(system, records, out)
        save_traces(system.writer, examples[: config.eval.trace], records, out)
        report = assess(
            [output.sentence for output in outputs],
            [output.candidates for output in outputs],
            examples,
            filtered=not system.unfiltered,
            removed_hits=removed,
            metrics=config.eval.metrics,
            protocol=config.eval.protocol,
            split=config.eval.split,
            data=data_name(config.data.path, whole),
            selection=system.selection,
            oracle=config.eval.oracle,
            encoder=LazyEncoder(config.qa.drift_encoder),
        )
        report |= {
            **mark,
            "system": system.identity,
            "source": source_statistics(outputs),
            "settings": sentence_settings(system),
        }
        write_json(out / "metrics.json", report)
        if truncated := report["source"]["truncated_share"]:
            notice(f"{truncated:.1%} of the sources were truncated to the model's source length.")
        notice(f"Wrote predictions.jsonl and metrics.json to {out}")
        return report

    return Evaluation(ranks.on_first(score_and_save), records)


def source_statistics(outputs: Sequence[Output]) -> dict[str, float]:
    return {
        "passages_read": sum(output.passages_read for output in outputs) / len(outputs),
        "truncated_share": sum(output.truncated for output in outputs) / len(outputs),
    }


def save_traces(
    writer: object, examples: Sequence[Example], records: Sequence[dict[str, Any]], out: Path
) -> None:
    """Write `examples` again, step by step, if the writer denoises."""
    path = out / "trace.jsonl"
    path.unlink(missing_ok=True)
    if not (examples and hasattr(writer, "trace")):
        return
    # In reduced precision, another batch may give another sentence than the one that was scored.
    lines = [
        json.dumps({"index": at, "steps": steps}) + "\n"
        for at, steps in enumerate(writer.trace(examples))
        if steps[-1] == records[at]["prediction"]
    ]
    write_text(path, "".join(lines))


def _refuse_the_training_file(system: System) -> None:
    path = absolute(system.config.data.path)
    trained_on = isinstance(system, DiffusionGenerator) and system.stored.config.data.path
    if path == trained_on and Path(path).is_file():
        raise RadiError(
            f"{path}: the model was trained on this file; "
            "give data.path=FILE_OR_FOLDER with other examples"
        )


def sentence_settings(system: System) -> dict[str, Any]:
    """All that is needed to get the same figures again."""
    config = dataclasses.asdict(system.config)
    writing = "sample" if isinstance(system, DiffusionGenerator) else "llm"
    columns = {key: config["data"][key] for key in ("source_column", "target_column")}
    return {
        "step": system.identity.get("step"),
        "seed": config["seed"],
        "data": config["data"]["path"],
        **{key: column for key, column in columns.items() if column},
        **{section: config[section] for section in ("retrieval", writing, "eval")},
    }


def _save_predictions(system: System, records: Sequence[dict[str, Any]], out: Path) -> None:
    lines = "".join(json.dumps(record) + "\n" for record in records)
    # Scores of earlier predictions must not stand beside these, should scoring be cut short.
    (out / "metrics.json").unlink(missing_ok=True)
    write_text(out / "predictions.jsonl", lines)
    if system.config.eval.split == "test":
        data = system.config.data
        counts = input_lines_per_example(
            data.path, "test", source_column=data.source_column, target_column=data.target_column
        )
        repeated = zip(records, counts, strict=False)
        write_text(
            out / "predictions.txt", "".join(f"{r['prediction']}\n" * n for r, n in repeated)
        )
