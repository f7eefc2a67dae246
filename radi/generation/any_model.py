"""Evaluating whatever a MODEL argument names, on either task, into a folder of its own."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from radi.config.keys import all_keys, flatten
from radi.config.schema import Config
from radi.data.questions import path_of, question_files
from radi.errors import RadiError
from radi.evaluation.doctor import warn_of_missing_metrics
from radi.generation.answering import answer_settings, evaluate_answers
from radi.generation.evaluating import Evaluation, evaluate, sentence_settings
from radi.generation.locating import run_of
from radi.generation.names import is_baseline
from radi.generation.systems import System, open_system, trained_settings
from radi.runs.fingerprint import fingerprint


def evaluate_model(
    name: str, settings: Mapping[str, Any], recipe: str | None = None, out: Path | None = None
) -> Evaluation:
    system = open_system(name, settings, recipe)
    out = out or _default_folder(name, system)
    if system.config.data.task == "qa":
        _refuse_training_questions(name, system.config)
        return evaluate_answers(system.writer, system.config, out, system.identity)
    warn_of_missing_metrics(system.config.eval.metrics, system.config.eval.protocol)
    return evaluate(system, out)


def _refuse_training_questions(name: str, config: Config) -> None:
    trained = trained_settings(name)
    source = trained and path_of(trained.config.data, "train")
    if not (source and Path(source).exists()):
        return
    learned = {file.resolve() for file in question_files(source, "train")}
    for file in question_files(config.data.path, config.eval.split):
        if file.resolve() in learned:
            raise RadiError(
                f"{file}: the model was trained on this file; "
                "give data.path=FILE_OR_FOLDER with other questions"
            )


def _default_folder(name: str, system: System) -> Path:
    """`eval/SPLIT` in the model's run, unless results of other settings lie there."""
    run = None if is_baseline(name) else run_of(name)
    own = Path(name).absolute().name.replace(":", "-")
    folder = (run.evaluations if run else Path("runs", "eval", own)) / system.config.eval.split
    settings, step = sentence_settings(system), system.identity.get("step")
    if system.config.data.task == "qa":
        settings = answer_settings(system.config, system.identity) | {"step": step}
    with suppress(FileNotFoundError, ValueError):
        earlier = json.loads((folder / "metrics.json").read_bytes())
        saved = {"step": earlier.get("system", {}).get("step"), **earlier.get("settings", {})}
        if not _same(flatten(saved), flatten(settings)):
            return folder.with_name(f"{folder.name}-{fingerprint(settings)[:8]}")
    return folder


def _same(saved: dict[str, Any], settings: dict[str, Any]) -> bool:
    """A key that an earlier radi lacked had its default."""
    defaults = {name: key.default for name, key in all_keys().items() if name in settings}
    return defaults | saved == settings
