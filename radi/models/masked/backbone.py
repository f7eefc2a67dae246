"""A network that fills masks, asked only about the positions that matter."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from radi.models.masked.vocabulary import Vocabulary


class Padded(NamedTuple):
    token_ids: Tensor
    attention_mask: Tensor
    """False for padding."""
    ends: Tensor
    """The column after each row's last token."""


class Reading(NamedTuple):
    """A row for each position asked about, in row-major order."""

    logits: Tensor
    states: Tensor


def pad_rows(rows: Sequence[Sequence[int]], pad_id: int, kind: str) -> Padded:
    """Encoders number their own positions, and so are padded on the right.

    The others are padded on the left, where all canvases start in one column, as a cache needs.
    """
    lengths = torch.tensor([len(row) for row in rows])
    width = int(lengths.max())
    columns = torch.arange(width)
    ends = lengths if kind == "encoder" else torch.full_like(lengths, width)
    attention_mask = (columns >= (ends - lengths)[:, None]) & (columns < ends[:, None])
    token_ids = torch.full(attention_mask.shape, pad_id)
    token_ids[attention_mask] = torch.tensor([token for row in rows for token in row])
    return Padded(token_ids, attention_mask, ends)


@dataclass
class Backbone:
    network: Any
    vocabulary: Vocabulary
    kind: str
    """`llada`, `dream` or `encoder`."""
    context_length: int
    settings: dict[str, Any]
    """The config.json that it was built from."""

    @property
    def device(self) -> torch.device:
        return self.network.get_input_embeddings().weight.device

    @property
    def shift(self) -> int:
        """How many positions before a token its prediction stands."""
        return 1 if self.kind == "dream" else 0

    def pad(self, rows: Sequence[Sequence[int]]) -> Padded:
        padded = pad_rows(rows, self.vocabulary.pad_id, self.kind)
        return Padded(*(tensor.to(self.device) for tensor in padded))

    def states(self, token_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """The last hidden states, after the final norm: (batch, length, width)."""
        output = self.network.base_model(**self._inputs(token_ids, attention_mask, None))
        return output.last_hidden_state.to(self.device)

    def read(
        self, token_ids: Tensor, attention_mask: Tensor, wanted: Tensor, *, cache: Any = None
    ) -> Reading:
        """The predictions for the `wanted` positions. The output layer sees no others.

        The columns that a `cache` holds are not encoded again, and the rest are added to it.
        """
        skipped = cache.get_seq_length() if cache is not None else 0
        rows, columns = wanted[:, skipped:].nonzero(as_tuple=True)
        predicting = (columns - self.shift).clamp(min=0)
        states = []

        def keep_wanted(module: Any, inputs: Any, output: Any) -> None:
            hidden = output.last_hidden_state
            chosen = hidden[rows.to(hidden.device), predicting.to(hidden.device)]
            states.append(chosen)
            output["last_hidden_state"] = chosen[None]

        # Each architecture has its own head, but all of them read the base model's output.
        with self.network.base_model.register_forward_hook(keep_wanted):
            logits = self.network(**self._inputs(token_ids, attention_mask, cache)).logits[0]
        return Reading(logits.to(self.device).float(), states[0].to(self.device).float())

    def _inputs(self, token_ids: Tensor, attention_mask: Tensor, cache: Any) -> dict[str, Any]:
        if self.kind == "encoder":
            return {"input_ids": token_ids, "attention_mask": attention_mask.long()}
        skipped = cache.get_seq_length() if cache is not None else 0
        inputs = {
            "input_ids": token_ids[:, skipped:],
            "attention_mask": attention_mask.long(),
            "position_ids": (attention_mask.cumsum(dim=1) - 1).clamp(min=0)[:, skipped:],
            "use_cache": cache is not None,
        }
        if cache is not None:
            # Transformers renamed this argument within version 5.
            known = inspect.signature(type(self.network).forward).parameters
            inputs["cache" if "cache" in known else "past_key_values"] = cache
        return inputs
