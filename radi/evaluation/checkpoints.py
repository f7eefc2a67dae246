"""Evaluating several checkpoints of a run, on data and hits that are loaded once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from radi.config.schema import Config
from radi.console import notice
from radi.evaluation.destination import report_in
from radi.evaluation.evaluator import Evaluator
from radi.pipeline import ModelInputs, Pipeline
from radi.runs.devices import release_memory
from radi.runs.ranks import Ranks
from radi.store import StoredModel, open_model


def evaluate_checkpoints(
    paths: Sequence[Path], config: Config, out: Path | None, ranks: Ranks, overwrite: bool
) -> list[dict[str, Any]]:
    """A result that is there already is not made again, unless `overwrite` is given."""
    reports, evaluator = [], None
    for number, path in enumerate(paths, 1):
        notice(f"Checkpoint {number} of {len(paths)}: {path.name}")
        stored = open_model(path, config.eval.weights)
        evaluator = evaluator or Evaluator(ModelInputs(stored, config), ranks)
        folder, contents, report = ranks.on_first(partial(_find, evaluator, stored, out, overwrite))
        if report:
            notice(f"Its result is in {folder} already.")
        else:
            report = evaluator.evaluate_into(folder, Pipeline(stored, config), contents).report
            release_memory()
        reports.append(report)
    return reports


def _find(
    evaluator: Evaluator, stored: StoredModel, out: Path | None, overwrite: bool
) -> tuple[Path, Mapping[str, str], dict[str, Any] | None]:
    """A checkpoint's folder, the digests of its inputs, and its result if that is there."""
    destination = evaluator.destination(stored)
    folder = destination.choose(out / destination.name_with_step if out else None, overwrite)
    finished = not overwrite and destination.is_in(folder)
    return folder, destination.contents, report_in(folder) if finished else None
