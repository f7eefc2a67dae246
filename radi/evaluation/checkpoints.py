"""Evaluating several checkpoints of a run, on data and hits that are loaded once."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from radi.config.schema import Config
from radi.console import notice
from radi.evaluation.destination import METRICS, Destination
from radi.evaluation.evaluator import Evaluator
from radi.pipeline import Pipeline
from radi.runs.devices import release_memory
from radi.runs.ranks import Ranks
from radi.store import open_model


def evaluate_checkpoints(
    paths: Sequence[Path], config: Config, out: Path | None, ranks: Ranks, overwrite: bool
) -> list[dict[str, Any]]:
    """A result that is there already is not made again, unless `overwrite` is given."""

    def folder_of(destination: Destination) -> Path:
        if out is None:
            return destination.usual()
        folder = out / destination.name_with_step
        return folder if overwrite else destination.named(folder)

    def finished(evaluator: Evaluator, pipeline: Pipeline) -> dict[str, Any] | None:
        folder = folder_of(destination := evaluator.destination(pipeline))
        if overwrite or not destination.is_in(folder):
            return None
        notice(f"Its result is in {folder} already.")
        return json.loads((folder / METRICS).read_bytes())

    reports, evaluator = [], None
    for number, path in enumerate(paths, 1):
        notice(f"Checkpoint {number} of {len(paths)}: {path.name}")
        pipeline = Pipeline(open_model(path, config.eval.weights), config)
        evaluator = evaluator or Evaluator(pipeline, ranks)
        earlier = ranks.on_first(partial(finished, evaluator, pipeline))
        reports.append(earlier or evaluator.evaluate(pipeline, folder_of).report)
        del pipeline
        release_memory()
    return reports
