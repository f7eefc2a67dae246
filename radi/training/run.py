"""A training run from start to end: check, fit, export, evaluate."""

from __future__ import annotations

import logging
import signal
import warnings
from contextlib import ExitStack, closing
from pathlib import Path

from lightning.pytorch import Trainer

from radi.config.loading import to_yaml
from radi.config.schema import Config
from radi.console import is_first_process, notice
from radi.generation.evaluating import Evaluation, evaluate
from radi.generation.loaded import DiffusionGenerator
from radi.generation.locating import open_model
from radi.models.storage import save_model
from radi.runs.atomic import write_text
from radi.runs.folder import RunFolder
from radi.runs.ranks import Ranks
from radi.training.best import best_step
from radi.training.callbacks.holdout import EvaluateHoldout
from radi.training.callbacks.progress import LogProgress
from radi.training.callbacks.saving import SaveCheckpoints
from radi.training.checks import advice, check_settings, with_absolute_paths
from radi.training.data_module import RetrievalDataModule
from radi.training.hardware import Placement, place, tune_process
from radi.training.inputs import Inputs, read_inputs
from radi.training.module import DiffusionTraining
from radi.training.signals import handlers_restored, ranks_ending_together
from radi.training.starting import resume_step
from radi.training.tracking import Recorder


def train(config: Config) -> Evaluation | None:
    """Train or resume. The first process gets the final evaluation, if the data has a split for it.

    A stop by a signal raises SystemExit, with 128 plus the signal's number, once it has saved.
    """
    config = with_absolute_paths(config)
    check_settings(config)
    placement, inputs = place(config.train), read_inputs(config)
    folder, ranks = RunFolder(Path(config.run.dir).expanduser()), Ranks()
    step = 0
    with ExitStack() as stack:
        if is_first_process():
            if config.train.init and not folder.saved_steps():
                open_model(config.train.init)
            stack.enter_context(folder.claimed())
            step = resume_step(folder, config, inputs)
            write_text(folder.config, to_yaml(config))
            notice(f"Run folder: {folder.path}. Data: {inputs.describe()}.")
            for note in advice(config):
                notice(note)
        recorder = stack.enter_context(closing(Recorder(config, folder)))
        trainer = _fit(config, inputs, placement, ranks, folder, recorder, step)
        ranks.on_first(lambda: _export(config, folder))
        if inputs.final_split is None:
            return None
        stored = open_model(folder.path, config.eval.weights)
        generator = DiffusionGenerator(stored, config, trainer.strategy.root_device)
        evaluation = evaluate(generator, folder.evaluations / inputs.final_split, ranks)
        if not ranks.is_first:
            return None
        row = {key: evaluation.report[key] for key in ("protocol", "count", "scores", "missing")}
        row["unfiltered"] = generator.unfiltered
        recorder.record(inputs.final_split, config.train.steps, row)
        return evaluation


def _fit(
    config: Config,
    inputs: Inputs,
    placement: Placement,
    ranks: Ranks,
    folder: RunFolder,
    recorder: Recorder,
    step: int,
) -> Trainer:
    _quiet_lightning()
    tune_process(placement)
    data = RetrievalDataModule(config, inputs, placement, ranks)
    module = DiffusionTraining(config, data, placement, ranks, folder, step)
    trainer = Trainer(
        **placement.trainer_arguments(),
        # In this order: a checkpoint follows its log row, and precedes its slow evaluation.
        callbacks=[
            LogProgress(module, recorder, inputs),
            SaveCheckpoints(module),
            EvaluateHoldout(module, recorder, data),
        ],
        max_steps=config.train.steps,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
    )
    with handlers_restored(), ranks_ending_together():
        trainer.fit(module, data)
    if number := max(ranks.gather(module.stop_request.number)):
        notice(
            f"Stopped by {signal.Signals(number).name}. Saved step {module.step:,}; "
            "the same command resumes."
        )
        ranks.fail(SystemExit(128 + number))
    return trainer


def _export(config: Config, folder: RunFolder) -> None:
    best = best_step(folder, config) if config.train.export == "best" else None
    step = best or config.train.steps
    stored = open_model(folder.checkpoint(step), "ema")
    stored.config = config
    stored.origin["trained_to"] = config.train.steps
    save_model(folder.model, stored)
    notice(f"Wrote the averaged weights of step {step:,} to {folder.model}")


def _quiet_lightning() -> None:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module=r"lightning\.")
