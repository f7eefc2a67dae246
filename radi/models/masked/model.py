"""The masked diffusion loss: part of the answer's canvas is masked, and the prompt never is."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from transformers.modeling_layers import GradientCheckpointingLayer

from radi.config.model import MaskedConfig
from radi.data.records import Example
from radi.models.base import Batch, Loss
from radi.models.masked.backbone import Backbone, pad_rows
from radi.models.masked.loader import is_adapter
from radi.models.masked.storage import FAMILY

Prompter = Callable[[Example], tuple[list[int], int, bool]]
"""Gives an example's token ids, how many passages they hold, and whether any was dropped."""


class AnswerCollator:
    def __init__(self, backbone: Backbone, prompter: Prompter, settings: MaskedConfig) -> None:
        self._vocabulary, self._kind = backbone.vocabulary, backbone.kind
        self._prompter, self._settings = prompter, settings

    def fits(self, answer: str) -> bool:
        return 0 < len(self._vocabulary.answer(answer)) <= self._settings.gen_length

    def padded_length(self, example: Example) -> int:
        return len(self._prompter(example)[0])

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        masked = self._draw_masks(len(examples), seed)
        weights = masked / masked.sum(dim=1, keepdim=True) / len(examples)
        return [self._batch(examples[part], weights[part]) for part in parts]

    def _draw_masks(self, count: int, seed: int) -> Tensor:
        """A number of masks, then their places.

        With a uniform number, their mean loss estimates the same bound as masking each token at a
        rate t and weighting by 1/t, with less variance.
        """
        rng, length = np.random.default_rng(seed), self._settings.gen_length
        rates = (1 - rng.random(count)) ** (1 / self._settings.tuning.mask_skew)
        masks = [rng.permutation(length) < math.ceil(rate * length) for rate in rates]
        return torch.from_numpy(np.stack(masks))

    def _batch(self, examples: Sequence[Example], weights: Tensor) -> Batch:
        vocabulary, length = self._vocabulary, self._settings.gen_length
        prompts, passages_read, truncated = zip(*map(self._prompter, examples), strict=True)
        answers = [vocabulary.filled(vocabulary.answer(e.references[0]), length) for e in examples]
        rows = [[*prompt, *answer] for prompt, answer in zip(prompts, answers, strict=True)]
        token_ids, attention_mask, ends = pad_rows(rows, vocabulary.pad_id, self._kind)
        columns = ends[:, None] - length + torch.arange(length)
        masked = torch.zeros_like(attention_mask).scatter(1, columns, weights > 0)
        return {
            "token_ids": token_ids.masked_fill(masked, vocabulary.mask_id),
            "attention_mask": attention_mask,
            "masked": masked,
            "targets": token_ids[masked],
            "weights": weights[weights > 0],
            "passages_read": torch.tensor(passages_read),
            "truncated": torch.tensor(truncated),
        }


class MaskedModel(nn.Module):
    """A backbone in training. `forward` is the loss."""

    family = FAMILY

    def __init__(self, backbone: Backbone, dropout: float) -> None:
        super().__init__()
        self.backbone, self.network = backbone, backbone.network
        for part in self.modules():
            if isinstance(part, nn.Dropout):
                part.p = dropout

    def forward(self, batch: Batch) -> Loss:
        targets = batch["targets"]
        logits = self.backbone.read(
            batch["token_ids"], batch["attention_mask"], batch["masked"]
        ).logits
        losses = nn.functional.cross_entropy(logits, targets, reduction="none") * batch["weights"]
        ends = torch.isin(targets, targets.new_tensor(self.backbone.vocabulary.end_ids))
        return Loss(losses.sum(), {"answer": losses[~ends].sum(), "end": losses[ends].sum()})

    def blocks(self) -> list[nn.Module]:
        return [part for part in self.modules() if isinstance(part, GradientCheckpointingLayer)]

    def stored_weights(self) -> dict[str, Tensor]:
        """The adapters if there are any, else all weights, with tied ones once."""
        every = {name for name, _ in self.named_parameters(remove_duplicate=False)}
        repeated = every - dict(self.named_parameters()).keys()
        weights = {name: value for name, value in self.state_dict().items() if name not in repeated}
        return {name: value for name, value in weights.items() if is_adapter(name)} or weights

    def training_state(self) -> dict[str, Tensor]:
        return {}
