"""Generating for a whole split, scoring it, and writing both down."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from radi.config.data import DataConfig
from radi.console import notice
from radi.data.datasets import data_name, input_lines_per_example, load_split
from radi.data.records import Example
from radi.errors import RadiError
from radi.evaluation.outputs import assess
from radi.generation.loaded import DiffusionGenerator
from radi.generation.locating import run_of
from radi.generation.selection import describe_selection
from radi.generation.writing import Output
from radi.runs.atomic import write_json, write_text
from radi.runs.fingerprint import fingerprint
from radi.runs.ranks import Ranks


class Evaluation(NamedTuple):
    report: dict[str, Any]
    records: list[dict[str, Any]]


def read_split(data: DataConfig, split: str) -> list[Example]:
    return load_split(
        data.path, split, source_column=data.source_column, target_column=data.target_column
    )


def evaluate(generator: DiffusionGenerator, out: Path, ranks: Ranks | None = None) -> Evaluation:
    """Evaluate on `eval.split`. The ranks share the examples, and the first scores them."""
    ranks = ranks or Ranks()
    config = generator.config
    if config.data.path == generator.stored.config.data.path and Path(config.data.path).is_file():
        raise RadiError(
            f"{config.data.path}: the model was trained on this file; "
            "give data.path=FILE_OR_FOLDER with other examples"
        )
    whole = read_split(config.data, config.eval.split)
    search = generator.search(sentence for example in whole for sentence in example.references)
    examples, removed = ranks.on_first(lambda: search.attach(whole[: config.eval.limit]))
    outputs = ranks.share_out(examples, generator.write)
    records = list(map(generator.record, examples, outputs))

    def score_and_save() -> dict[str, Any]:
        _save_predictions(generator, records, out)
        report = assess(
            [output.sentence for output in outputs],
            [output.candidates for output in outputs],
            examples,
            filtered=not generator.unfiltered,
            removed_hits=removed,
            metrics=config.eval.metrics,
            protocol=config.eval.protocol,
            split=config.eval.split,
            data=data_name(config.data.path, whole),
            selection=describe_selection(config.sample.candidates),
            oracle=config.eval.oracle,
        )
        report |= {"source": source_statistics(outputs), "settings": _settings(generator)}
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


def default_folder(name: str, generator: DiffusionGenerator) -> Path:
    """`eval/SPLIT` in the model's run, unless results of other settings lie there."""
    run = run_of(name)
    home = run.evaluations if run else Path("runs", "eval", Path(name).absolute().name)
    folder, settings = home / generator.config.eval.split, _settings(generator)
    with suppress(FileNotFoundError, ValueError):
        if json.loads((folder / "metrics.json").read_bytes()).get("settings") != settings:
            return folder.with_name(f"{folder.name}-{fingerprint(settings)[:8]}")
    return folder


def _settings(generator: DiffusionGenerator) -> dict[str, Any]:
    """All that is needed to get the same figures again."""
    config, origin = dataclasses.asdict(generator.config), generator.stored.origin
    return {
        "step": origin.get("step"),
        "seed": config["seed"],
        "data": config["data"]["path"],
        **{section: config[section] for section in ("retrieval", "sample", "eval")},
    }


def _save_predictions(
    generator: DiffusionGenerator, records: Sequence[dict[str, Any]], out: Path
) -> None:
    lines = "".join(json.dumps(record) + "\n" for record in records)
    write_text(out / "predictions.jsonl", lines)
    # Scores of earlier predictions must not stand beside these, should scoring be cut short.
    (out / "metrics.json").unlink(missing_ok=True)
    if generator.config.eval.split == "test":
        data = generator.config.data
        counts = input_lines_per_example(
            data.path, "test", source_column=data.source_column, target_column=data.target_column
        )
        repeated = zip(records, counts, strict=False)
        write_text(
            out / "predictions.txt", "".join(f"{r['prediction']}\n" * n for r, n in repeated)
        )
