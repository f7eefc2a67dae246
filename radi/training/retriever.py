"""Fine-tuning a dense retriever as RACo does: concepts ask, and their references answer."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch
from lightning.pytorch import LightningDataModule

from radi.config.keys import all_keys, value_of, with_absolute_paths
from radi.config.schema import Config
from radi.console import notice
from radi.data.order import PairOrder
from radi.data.records import Example
from radi.errors import RadiError
from radi.retrieval.dense.dual import DualEncoder
from radi.retrieval.dense.towers import find_towers
from radi.retrieval.search import PassageSearch
from radi.retrieval.selection import concepts_of
from radi.runs import provenance
from radi.runs.checkpoint import read_checkpoint
from radi.runs.folder import RunFolder
from radi.runs.ranks import Ranks
from radi.text.inflections import coverage
from radi.training.fitting import exit_if_stopped, fit, opened_run
from radi.training.hardware import resolve_hardware
from radi.training.inputs import Inputs, read_inputs
from radi.training.retriever_callback import RecordRetrieverSteps
from radi.training.retriever_module import RetrieverTraining
from radi.training.tracking import check_trackers

_GENERATOR_KEYS = (
    *("model.", "sample.", "eval.", "data.caption_", "data.sentences_only"),
    *("train.init", "train.ema_decay"),
    *("train.micro_batch_size", "train.strategy", "train.gradient_checkpointing"),
    *("train.workers", "train.export"),
)


def retriever_to_train(config: Config) -> DualEncoder:
    """The encoder of step 0, after refusing keys that would have no effect on it."""
    for name, key in all_keys().items():
        unused = name.startswith(_GENERATOR_KEYS) and name != "model.dropout"
        if unused and value_of(config, name) != key.default:
            starts = name in ("train.init", "model.pretrained")
            remedy = "set retrieval.encoder instead" if starts else "leave it unset"
            raise RadiError(f"{name} has no effect on training a retriever; {remedy}")
    torch.manual_seed(config.seed)
    return DualEncoder(find_towers(config.retrieval))


def train_retriever(config: Config) -> None:
    """Train or resume, and write the encoder to the run's `model/`."""
    config = with_absolute_paths(config)
    check_trackers(config)
    hardware, inputs = resolve_hardware(config.train), read_inputs(config)
    folder, ranks = RunFolder(Path(config.run.dir).expanduser()), Ranks()
    model = retriever_to_train(config)
    module = RetrieverTraining(config, model, ranks, fp16=hardware.precision == "fp16")
    with opened_run(config, inputs, folder) as (step, recorder):
        module.step = step
        origin = {
            "hardware": hardware.describe(),
            "data": inputs.name,
            "unfiltered": not config.retrieval.filter,
            "fingerprints": inputs.fingerprints,
            "versions": provenance.versions(),
        }
        steps = RecordRetrieverSteps(module, folder, recorder, origin)
        fit(module, _Triples(module, inputs, folder), [steps], hardware, config.train.steps)
        exit_if_stopped(steps.stop_signal, module.step, ranks)
        ranks.on_first(lambda: model.save(folder.model))
    setting = shlex.quote(f"retrieval.encoder={folder.path}")
    notice(
        f"Wrote the encoder of step {module.step:,} to {folder.model}. Give retrieval.kind=dpr "
        f"{setting} to 'radi evaluate-retrieval' or 'radi train'."
    )


def with_hard_negatives(config: Config, inputs: Inputs) -> list[Example]:
    """Each training example with its top hits, less those that hold all its concepts.

    Such a hit is as good as a reference, just as DPR leaves out hits that hold the answer.
    """
    search = PassageSearch(config.retrieval, inputs.train_sentences(), inputs.blocked_references)
    found = search.attach(inputs.train, extra=config.train.extra_passages, training=True)
    return [
        replace(e, passages=tuple(p for p in e.passages if coverage(concepts_of(e), p.text) < 1))
        for e in found.examples
    ]


class _Triples(LightningDataModule):
    """Queries, positives and negatives. Every rank sees the whole batch."""

    def __init__(self, module: RetrieverTraining, inputs: Inputs, folder: RunFolder) -> None:
        super().__init__()
        self._module, self._inputs, self._folder = module, inputs, folder

    def setup(self, stage: str) -> None:
        module, config = self._module, self._module.config
        if step := module.ranks.gather(module.step)[0]:
            module.resume(read_checkpoint(self._folder.checkpoint(step)))
        module.trainer.fit_loop.epoch_loop.max_steps = config.train.steps - step
        module.ranks.first_then_rest(self._prepare)

    def train_dataloader(self) -> Iterator[list[Example]]:
        steps = range(self._module.step, self._module.config.train.steps)
        return map(self._order.examples_at, steps)

    def _prepare(self) -> None:
        config = self._module.config
        self._order = PairOrder(with_hard_negatives(config, self._inputs), config)
