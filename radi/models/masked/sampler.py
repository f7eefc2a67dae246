"""The reverse process: a canvas of masks after a prompt, revealed a few positions a step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

from radi.config.model import MaskedConfig
from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.errors import RadiError
from radi.models.masked.backbone import Backbone
from radi.models.masked.strategies import Proposals, strategy_for
from radi.runs.fingerprint import derive_seed

TokenIds = Tensor | Sequence[int] | Sequence[Sequence[int]] | Sequence[Tensor]
_DREAM_LAST_TIME = 1e-3


class Unmasked(NamedTuple):
    history: Tensor
    """(steps, batch, gen_length): the canvases after each step."""
    model_calls: int
    """Passes over the batch, that of SPREAD's queries included."""


def unmask(
    backbone: Backbone,
    prompt_ids: TokenIds,
    *,
    attention_mask: Tensor | None = None,
    query_ids: TokenIds | None = None,
    seed: int = 0,
    history: bool = False,
    **settings: Any,
) -> Tensor:
    """Token ids (batch, gen_length), or with `history` those after each step, stacked.

    `prompt_ids` is one prompt, prompts of any lengths, or a padded batch with its `attention_mask`.
    `query_ids` are the questions that `spread` compares with; without them, the whole prompts.
    `settings` are the `masked` keys, such as strategy, gen_length, steps and temperature.
    """
    checked = with_settings(Config(), {"masked": settings}, "unmask").masked
    prompts = _rows(prompt_ids, attention_mask)
    queries = prompts if query_ids is None else _rows(query_ids)
    if len(queries) != len(prompts):
        raise RadiError(f"unmask: {len(queries)} queries for {len(prompts)} prompts; give one each")
    size = backbone.network.config.vocab_size
    if not all(0 <= token < size for row in (*prompts, *queries) for token in row):
        raise RadiError("unmask: a token id is outside the vocabulary; use this model's tokenizer")
    seeds = [derive_seed(seed, prompt) for prompt in prompts]
    canvases = unmask_batch(backbone, prompts, queries, seeds, checked).history
    return canvases if history else canvases[-1]


def check_canvas(settings: MaskedConfig) -> None:
    blocks_of(settings)
    if settings.min_length > settings.gen_length:
        raise RadiError(
            f"masked.min_length={settings.min_length} exceeds "
            f"masked.gen_length={settings.gen_length}; lower it"
        )


def check_decoding(kind: str, settings: MaskedConfig) -> None:
    check_canvas(settings)
    if settings.prefix_cache and kind == "encoder":
        raise RadiError("masked.prefix_cache needs LLaDA or Dream; leave it unset")


def prompt_limit(backbone: Backbone, settings: MaskedConfig) -> int:
    """The most tokens that a prompt may have. An encoder has no positions past its own."""
    context = settings.context_length or backbone.context_length
    if backbone.kind == "encoder":
        context = min(context, backbone.context_length)
    if context <= settings.gen_length:
        raise RadiError(
            f"masked.gen_length={settings.gen_length} leaves no room for a prompt in a context of "
            f"{context:,} tokens; lower it"
        )
    return context - settings.gen_length


@torch.no_grad()
def unmask_batch(
    backbone: Backbone,
    prompts: Sequence[Sequence[int]],
    queries: Sequence[Sequence[int]],
    seeds: Sequence[int],
    settings: MaskedConfig,
) -> Unmasked:
    """Each row follows from its own prompt, query and seed alone."""
    check_decoding(backbone.kind, settings)
    longest, limit = max(map(len, prompts)), prompt_limit(backbone, settings)
    if longest > limit:
        raise RadiError(f"a prompt has {longest:,} tokens, and {limit:,} fit; shorten it")
    length, device = settings.gen_length, backbone.device
    masks = [backbone.vocabulary.mask_id] * length
    token_ids, attention_mask, ends = backbone.pad([[*prompt, *masks] for prompt in prompts])
    positions = torch.arange(token_ids.shape[1], device=device) - (ends - length)[:, None]
    on_canvas = (positions >= 0) & (positions < length)
    strategy = strategy_for(backbone, queries, settings)
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    blocks = blocks_of(settings)
    history = []
    calls = 1 if settings.strategy == "spread" else 0

    for block in blocks:
        masked = (positions >= block.start) & (positions < block.stop)
        cache = transformers.DynamicCache() if settings.prefix_cache else None
        for count in reveal_counts(backbone.kind, len(block), settings.steps // len(blocks)):
            uniform = _uniform(generators, length).to(device)
            if count and masked.any():
                reading = backbone.read(token_ids, attention_mask, masked, cache=cache)
                calls += 1
                if cache is not None:
                    cache.crop(block.start - length - backbone.shift)
                rows = masked.nonzero()[:, 0]
                if settings.min_length:
                    early = (positions[masked] < settings.min_length).nonzero()
                    reading.logits[early, list(backbone.vocabulary.end_ids)] = -torch.inf
                proposals = Proposals(reading, rows, uniform[rows, positions[masked]], settings)
                chosen = _best(strategy(proposals), masked, count)
                if settings.threshold is not None:
                    chosen |= proposals.confidence >= settings.threshold
                token_ids[masked] = proposals.tokens.where(chosen, token_ids[masked])
                masked = masked.masked_scatter(masked, ~chosen)
            history.append(token_ids[on_canvas].view(-1, length))
    return Unmasked(torch.stack(history).cpu(), calls)


def _best(scores: Tensor, masked: Tensor, count: int) -> Tensor:
    """Whether each mask is among its row's `count` best. Ties go to the lower position."""
    table = torch.full(masked.shape, -torch.inf, dtype=torch.float64, device=masked.device)
    table[masked] = scores.double()
    best = table.argsort(dim=1, descending=True, stable=True)[:, :count]
    return torch.zeros_like(masked).scatter(1, best, True)[masked]


def _uniform(generators: Sequence[torch.Generator], length: int) -> Tensor:
    return torch.stack(
        [torch.rand(length, 2, dtype=torch.float64, generator=g) for g in generators]
    )


def _rows(token_ids: Any, attention_mask: Tensor | None = None) -> list[list[int]]:
    single = len(token_ids) and not torch.as_tensor(token_ids[0]).ndim
    rows = [torch.as_tensor(row) for row in ([token_ids] if single else token_ids)]
    if attention_mask is not None:
        kept = torch.atleast_2d(torch.as_tensor(attention_mask)).bool()
        rows = [row[flags] for row, flags in zip(rows, kept, strict=True)]
    if not rows or not all(map(len, rows)):
        raise RadiError("unmask: a prompt or a query is empty; give it at least one token")
    return [row.tolist() for row in rows]


def blocks_of(settings: MaskedConfig) -> list[range]:
    """The positions of each block, after refusing sizes that do not divide."""
    length, size = settings.gen_length, settings.block_length or settings.gen_length
    if length % size:
        raise RadiError(
            f"masked.gen_length={length} is no multiple of masked.block_length={size}; change one"
        )
    if settings.steps % (length // size):
        raise RadiError(
            f"masked.steps={settings.steps} is no multiple of the {length // size} blocks; "
            "change it, or masked.block_length"
        )
    return [range(start, start + size) for start in range(0, length, size)]


def reveal_counts(kind: str, masks: int, steps: int) -> list[int]:
    """For one block, by the backbone's own schedule. Encoders take LLaDA's."""
    if kind != "dream":
        each, extra = divmod(masks, steps)
        return [each + 1] * extra + [each] * (steps - extra)
    # In float32, as upstream: the floor of a product near a whole number depends on it.
    times = torch.linspace(1, _DREAM_LAST_TIME, steps + 1, dtype=torch.float32)
    counts: list[int] = []
    for step in range(steps - 1):
        counts.append(int((masks - sum(counts)) * (1 - times[step + 1] / times[step])))
    return [*counts, masks - sum(counts)]
