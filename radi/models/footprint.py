"""What a model takes of a device's memory, found before it trains.

It is calculated, as no trial run could measure it: `--slurm` asks on a login node, which has no
GPU and may have too little memory for the model.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from radi.config.schema import Config
from radi.data.records import Example, Passage
from radi.models.lengths import length_notes

if TYPE_CHECKING:
    from radi.models.base import Model
    from radi.tasks.training_data import TrainingData


class Footprint(NamedTuple):
    parameters: int
    trained: int
    exact: bool
    """A vocabulary may yet take in the passages that are retrieved."""
    activations: Callable[[], int]
    """The bytes that one example keeps for the backward pass, in float32."""
    notes: Sequence[str] = ()
    """About the data that does not fit the model's lengths."""
    frozen_in_bf16: Callable[[], bool] = lambda: False
    """Whether all `parameters` can stay in bf16 under adapters. Asking may download them."""


def footprint_of(
    model: Model, config: Config, data: TrainingData, examples: Sequence[Example]
) -> Footprint:
    model.check_sampling(config.sample)
    weights = list(model.parameters())
    notes: Sequence[str] = ()
    if examples:
        notes = length_notes(model.training_collator(config, examples[:1]), config, data, examples)
    return Footprint(
        parameters=sum(weight.numel() for weight in weights),
        trained=sum(weight.numel() for weight in weights if weight.requires_grad),
        exact=False,
        activations=partial(
            _kept_for_backward, model, config, _filling_the_source(config, examples)
        ),
        notes=notes,
    )


def _filling_the_source(config: Config, examples: Sequence[Example]) -> Example:
    room, count = config.model.source_length, config.retrieval.top_k
    if not examples:
        return Example(text="a " * room, references=("a " * config.model.target_length,))
    words = room if config.model.passages_apart else room // (count + 1) - 1
    passages = [Passage("", "a " * words)] * count if config.retrieval.kind != "none" else []
    return replace(examples[0], references=examples[0].references[:1], passages=tuple(passages))


def _kept_for_backward(model: Model, config: Config, example: Example) -> int:
    """The difference between two examples and one, which leaves out the weights."""
    collator = model.training_collator(config, [example])
    if config.train.gradient_checkpointing:
        for block in model.blocks():
            block.forward = partial(checkpoint, block.forward, use_reentrant=False)

    def kept(count: int) -> int:
        storages = {}

        def note(saved: Tensor) -> Tensor:
            storages[saved.untyped_storage().data_ptr()] = saved.untyped_storage()
            return saved

        (batch,) = collator.training_batches([example] * count, 0, [slice(None)])
        with torch.autograd.graph.saved_tensors_hooks(note, lambda saved: saved):
            model.eval()(batch)
        return sum(storage.nbytes() for storage in storages.values())

    return kept(2) - kept(1)
