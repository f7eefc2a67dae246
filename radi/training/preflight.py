"""What would stop a run, found without training and without writing to its folder."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from radi.config.keys import as_dict, with_absolute_paths
from radi.config.retrieval import RetrievalConfig
from radi.config.schema import Config
from radi.console import warn
from radi.data.records import Example, Output, Passage
from radi.errors import AmbiguousColumnsError, RadiError
from radi.metrics.scores import measure
from radi.models.footprint import Footprint
from radi.models.keys import check_family, writes_sentences
from radi.models.lookup import find_teacher
from radi.models.training_setup import setup_of
from radi.registry import METRICS
from radi.runs.folder import run_folder
from radi.tasks.base import Task, task_of
from radi.tasks.training_data import TrainingData
from radi.training.checkpoints import resume_step
from radi.training.hardware import Hardware, resolve_hardware
from radi.training.tracking import check_trackers

_TRIAL = Example(("dog",), ("A dog runs.",), "name[dog]", (Passage("", "A dog."),))
_HALF_PRECISION_ACTIVATIONS = 0.7
"""Of their size in float32, which norms and losses keep."""


def check_settings(task: Task) -> list[str]:
    """Refuse keys that contradict each other, and return what the user may not have meant."""
    config, resumes = task.config, bool(run_folder(task.config).saved_steps())
    check_family(config)
    notes = setup_of(config).check(config)
    if config.train.teacher and writes_sentences(config):
        find_teacher(config)
    task.check_metrics(stored=resumes)
    evaluates = config.eval.every and config.data.holdout
    if evaluates and config.eval.best_by not in (None, *task.holdout_metrics, *config.eval.metrics):
        raise RadiError(f"eval.best_by={config.eval.best_by} is not in eval.metrics; add it there")
    if config.eval.best_by and not METRICS[config.eval.best_by].direction:
        raise RadiError(
            f"neither more nor less {config.eval.best_by} is better; change eval.best_by"
        )
    check_trackers(config)
    return notes


def read_data(task: Task) -> TrainingData:
    config = task.config
    task.check_retrieval()
    data = setup_of(config).training_data(task)
    if config.train.export == "best" and not (config.eval.every and data.holdout and task.metrics):
        raise RadiError(
            "train.export=best needs holdout scores; set data.holdout and eval.every above 0"
        )
    return data


def plan(config: Config) -> dict[str, Any]:
    """What a run would do, with all that it lacks.

    What is under `missing` would stop the run; `missing_metrics` would only go unreported.
    """
    config = with_absolute_paths(config)
    found: dict[str, Any] = {"settings": as_dict(config), "notes": [], "missing_metrics": {}}
    found |= dict.fromkeys(("data", "hardware", "parameters", "resumes_from"))
    found |= {"parameters_exact": False, "missing": []}
    task, setup, data = task_of(config), setup_of(config), TrainingData("", {})

    @contextmanager
    def noting() -> Iterator[None]:
        try:
            yield
        except AmbiguousColumnsError:
            raise
        except RadiError as error:
            found["missing"] = list(dict.fromkeys([*found["missing"], str(error)]))

    with noting():
        found["notes"] = check_settings(task)
    with noting():
        found["hardware"] = resolve_hardware(config.train, launch=False).describe()
    with noting():
        task.check_retrieval()
    with noting():
        data = read_data(task)
        found["data"], found["notes"] = data.describe(), [*found["notes"], *data.notes]
        run_folder(config).refuse_foreign_files()
        found["resumes_from"] = resume_step(run_folder(config), config, data, tidy=False)
    if not found["data"]:
        with noting():
            # The data by itself, so that a missing corpus does not hide missing data.
            data = read_data(task_of(replace(config, retrieval=RetrievalConfig(kind="none"))))
    with noting():
        size = setup.footprint(config, data)
        found["parameters"], found["parameters_exact"] = size.parameters, size.exact
        found["notes"] += size.notes
    with noting():
        found["missing_metrics"] = _missing_metrics(task)
    return found


def check(config: Config, here: bool = True) -> dict[str, Any]:
    """Refuse a run that lacks anything; else give its size. It fetches what the run would."""
    config = with_absolute_paths(config)
    task, setup, folder = task_of(config), setup_of(config), run_folder(config)
    notes, hardware = check_settings(task), resolve_hardware(config.train, launch=here)
    data = read_data(task)
    folder.refuse_foreign_files()
    if folder.exists():
        folder.identity()
    step = resume_step(folder, config, data, tidy=False)
    if step:
        # The model that it started from may be gone.
        config = replace(config, train=replace(config.train, init=str(folder.checkpoint(step))))
    else:
        setup.check_init(config)
    for name, why in _missing_metrics(task).items():
        raise RadiError(f"{name} cannot be computed: {why}; or leave it out of eval.metrics")
    if not here and config.slurm.gpus:
        precision = "bf16" if config.train.precision == "auto" else config.train.precision
        hardware = replace(hardware, precision=precision)
    size = setup.footprint(config, data)
    memory = memory_gb(size, hardware)
    if here and hardware.on_gpu:
        room = torch.cuda.get_device_properties(0).total_memory / 1e9
        if sum(memory.values()) > room:
            warn(
                f"the estimate exceeds the GPU's {room:.0f} GB; lower train.micro_batch_size, or "
                "set train.gradient_checkpointing=true or train.strategy=fsdp"
            )
    return {
        "data": data.describe(),
        "parameters": size.parameters,
        "devices": hardware.world_size,
        "precision": hardware.precision,
        "resumes_from": step,
        "memory_gb": memory,
        "notes": [*notes, *data.notes, *size.notes],
    }


def memory_gb(size: Footprint, hardware: Hardware) -> dict[str, float]:
    """An estimate for each device, without CUDA's own gigabyte or so."""
    shards = hardware.world_size if hardware.sharded else 1
    halved = hardware.precision != "fp32"
    weights = 4 * size.parameters / shards
    if halved and not hardware.sharded:  # Autocast keeps a copy in half precision.
        weights += 2 * size.parameters
    if hardware.precision == "bf16" and not hardware.sharded and size.frozen_in_bf16():
        weights = 2 * size.parameters + (4 + 2) * size.trained
    # Gradients that accumulate under FSDP stay whole until the step.
    gradients = 4 * size.trained / (1 if hardware.accumulation > 1 else shards)
    examples = math.ceil(hardware.batch_size / (hardware.world_size * hardware.accumulation))
    activations = examples * size.activations()
    parts = {
        "weights": weights,
        "gradients": gradients,
        "optimiser and average": 12 * size.trained / shards,
        "activations": activations * _HALF_PRECISION_ACTIVATIONS if halved else activations,
    }
    return {name: count / 1e9 for name, count in parts.items()}


def _missing_metrics(task: Task) -> dict[str, str]:
    trial = task.scoring(_TRIAL.references, [_TRIAL], [Output("", generated_tokens=1, seconds=1)])
    return measure(trial, task.metrics).missing
