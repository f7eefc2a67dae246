"""The one driver: check, fit, export, evaluate."""

from __future__ import annotations

import gc
import logging
import signal
import warnings
from contextlib import ExitStack, closing
from dataclasses import replace

import torch
from lightning.pytorch import Trainer

from radi.config.keys import with_absolute_paths
from radi.config.recipes import to_yaml
from radi.config.schema import Config
from radi.console import is_first_process, notice
from radi.evaluation.evaluator import Evaluation, Evaluator
from radi.metrics.scores import warn_of_missing_metrics
from radi.models.training_setup import setup_of
from radi.pipeline import Pipeline
from radi.runs.atomic import write_text
from radi.runs.folder import RunFolder, run_folder
from radi.runs.ranks import Ranks
from radi.store import new_model_in, open_model
from radi.tasks.base import task_of
from radi.training.callbacks import LogProgress, SaveCheckpoints
from radi.training.checkpoints import best_checkpoint, resume_step
from radi.training.hardware import resolve_hardware, tuned_for_training
from radi.training.holdout import EvaluateHoldout
from radi.training.module import Training
from radi.training.preflight import check_settings, read_data
from radi.training.signals import handlers_restored, ranks_ending_together
from radi.training.tracking import Recorder


def train(config: Config) -> Evaluation | None:
    """Train or resume. The first process gets the final evaluation, if the data has a split for it.

    A stop by a signal raises SystemExit, with 128 plus the signal's number, once it has saved.
    """
    config = with_absolute_paths(config)
    folder, ranks, task = run_folder(config), Ranks(), task_of(config)
    notes, hardware, data = check_settings(task), resolve_hardware(config.train), read_data(task)
    with ExitStack() as stack:
        step = 0
        if is_first_process():
            if not folder.saved_steps():
                setup_of(config).check_init(config)
            stack.enter_context(folder.claimed())
            step = resume_step(folder, config, data)
            write_text(folder.config, to_yaml(config))
            notice(f"Run folder: {folder.path}. Data: {data.describe()}.")
        recorder = stack.enter_context(closing(Recorder(config, folder)))
        for note in (*notes, *data.notes):
            notice(note)
        if data.final_split:
            warn_of_missing_metrics(task.metrics, task.protocol)
        stack.enter_context(ranks.watched())
        device = _fit(Training(task, data, hardware, ranks, folder, step), recorder)
        gc.collect()  # The trained weights and the optimiser make room.
        ranks.on_first(lambda: _export(config, folder))
        if data.final_split is None:
            return None
        pipeline = Pipeline(open_model(folder.path, config.eval.weights), config, device)
        usual = folder.evaluations / data.final_split
        evaluation = Evaluator(pipeline, ranks).evaluate(pipeline, lambda to: to.of_training(usual))
        if not ranks.is_first:
            return None
        row = {key: evaluation.report[key] for key in ("protocol", "count", "scores", "missing")}
        recorder.record(
            data.final_split, config.train.steps, row | {"unfiltered": pipeline.unfiltered}
        )
        return evaluation


def _fit(module: Training, recorder: Recorder) -> torch.device:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module=r"lightning\.")
    trainer = Trainer(
        **module.hardware.trainer_arguments(),
        # In this order: a checkpoint follows its log row, and precedes its slow evaluation.
        callbacks=[
            kind(module, recorder) for kind in (LogProgress, SaveCheckpoints, EvaluateHoldout)
        ],
        max_epochs=1,  # The loader yields the steps that are left.
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
    )
    # Lightning would reset every signal to what Python last saw. That takes away the handler of
    # SIGSEGV, without which Lucene's JVM crashes. `handlers_restored` puts back those it changes.
    trainer._signal_connector.teardown = lambda: None  # type: ignore[method-assign]
    with tuned_for_training(module.hardware), handlers_restored(), ranks_ending_together():
        trainer.fit(module)
    number = max(module.ranks.gather(module.stop_request.number))
    if number:
        name = signal.Signals(number).name
        notice(f"Stopped by {name}. Saved step {module.step:,}; the same command resumes.")
        module.ranks.fail(SystemExit(128 + number))
    return trainer.strategy.root_device


def _export(config: Config, folder: RunFolder) -> None:
    best = best_checkpoint(folder, config)
    step = best.step if best and config.train.export == "best" else config.train.steps
    stored = open_model(folder.checkpoint(step), "ema")
    stored.config = replace(config, model=stored.config.model)  # With the lengths that it got.
    stored.origin["trained_to"] = config.train.steps
    with new_model_in(folder.model, stored.family, overwrite=True) as place:
        stored.storage.save(stored, place, card=None, compact=False)
    notice(f"Wrote the weights of step {stored.origin['step']:,} to {folder.model}")
    if best:
        notice(
            f"The best step is {best.step:,}, with {best.metric} {best.score:.2f} on the holdout: "
            f"{folder.checkpoint(best.step)}"
        )
