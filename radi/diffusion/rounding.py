"""From latents (..., dim) back to the rows of an embedding table (words, dim).

Scores are computed in float32 or better, also under autocast: half precision confuses close rows.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, normalize

from radi.diffusion.schedule import Level

_SCORES_AT_ONCE = 1 << 25


def full_precision(values: Tensor) -> Tensor:
    """Half precision becomes float32, and float64 stays."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def row_scores(latents: Tensor, table: Tensor, bias: Tensor) -> Tensor:
    """latent . row + bias, as (..., words)."""
    with torch.autocast(latents.device.type, enabled=False):
        return linear(full_precision(latents), full_precision(table), full_precision(bias))


def best_rows(latents: Tensor, table: Tensor, bias: Tensor) -> Tensor:
    """The index of each latent's highest score, in bounded memory."""
    chunks = latents.flatten(0, -2).split(max(_SCORES_AT_ONCE // len(table), 1))
    best = [row_scores(chunk, table, bias).argmax(dim=-1) for chunk in chunks]
    return torch.cat(best).view(latents.shape[:-1])


def distance_bias(table: Tensor) -> Tensor:
    """-|row|^2 / 2: the bias with which the best row is the nearest one."""
    return full_precision(table).square().sum(dim=-1) / -2


def evidence(x_t: Tensor, level: Level, table: Tensor) -> Tensor:
    """log q(x_t | row) plus a constant: (alpha x_t . row - alpha^2 |row|^2 / 2) / sigma^2."""
    products = row_scores(x_t / level.alpha, table, distance_bias(table))
    return level.snr * products


def whitened_embeddings(vectors: Tensor, dim: int, squared_norm: float) -> Tensor:
    """The first `dim` whitened principal components of `vectors`' directions, at one norm."""
    directions = normalize(vectors.double(), dim=1)
    directions = directions - directions.mean(0)
    variances, axes = torch.linalg.eigh(directions.T @ directions)
    variances, axes = variances[-dim:], axes[:, -dim:]
    axes = axes * axes.sum(0).sign()  # An eigenvector's sign differs between libraries.
    components = directions @ axes / variances.clamp(min=1e-9).sqrt()
    return (normalize(components, dim=1) * squared_norm**0.5).float()


def random_embeddings(words: int, dim: int, squared_norm: float) -> Tensor:
    """Nearly orthogonal rows of one norm. `RandomState` gives the same in every NumPy."""
    directions = torch.from_numpy(np.random.RandomState(0).standard_normal((words, dim)))
    return (normalize(directions, dim=1) * squared_norm**0.5).float()


def estimate_x0(posterior_logits: Tensor, table: Tensor, clamp: bool) -> Tensor:
    """E[x0 | x_t] = softmax(logits) @ table; with `clamp`, the likeliest row itself."""
    if clamp:
        return table[posterior_logits.argmax(-1)]
    with torch.autocast(table.device.type, enabled=False):
        return full_precision(posterior_logits).softmax(-1) @ table
