"""What every kind of training does around Lightning's loop: own the folder, fit, stop cleanly."""

from __future__ import annotations

import logging
import signal
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from lightning.pytorch import Callback, LightningDataModule, LightningModule, Trainer

from radi.config.recipes import to_yaml
from radi.config.schema import Config
from radi.console import is_first_process, notice
from radi.runs.atomic import write_text
from radi.runs.folder import RunFolder
from radi.runs.ranks import Ranks
from radi.training.hardware import Hardware, tuned_for_training
from radi.training.inputs import Inputs
from radi.training.signals import handlers_restored, ranks_ending_together
from radi.training.starting import resume_step
from radi.training.tracking import Recorder


@contextmanager
def opened_run(config: Config, inputs: Inputs, folder: RunFolder) -> Iterator[tuple[int, Recorder]]:
    """The step to resume from, which only the first process knows, and the run's log."""
    step = 0
    with ExitStack() as stack:
        if is_first_process():
            stack.enter_context(folder.claimed())
            step = resume_step(folder, config, inputs)
            write_text(folder.config, to_yaml(config))
            notice(f"Run folder: {folder.path}. Data: {inputs.describe()}.")
        yield step, stack.enter_context(closing(Recorder(config, folder)))


def fit(
    module: LightningModule,
    data: LightningDataModule,
    callbacks: list[Callback],
    hardware: Hardware,
    steps: int,
) -> Trainer:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module=r"lightning\.")
    trainer = Trainer(
        **hardware.trainer_arguments(),
        callbacks=callbacks,
        max_steps=steps,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
    )
    with tuned_for_training(hardware), handlers_restored(), ranks_ending_together():
        trainer.fit(module, data)
    return trainer


def exit_if_stopped(signal_number: int, saved_step: int, ranks: Ranks) -> None:
    """End all ranks with 128 plus the number of the signal that any of them got."""
    if number := max(ranks.gather(signal_number)):
        name = signal.Signals(number).name
        notice(f"Stopped by {name}. Saved step {saved_step:,}; the same command resumes.")
        ranks.fail(SystemExit(128 + number))


def record_final(recorder: Recorder, report: Mapping[str, Any], step: int, **more: Any) -> None:
    row = {key: report[key] for key in ("protocol", "count", "scores", "missing")}
    recorder.record(report["split"], step, row | more)
