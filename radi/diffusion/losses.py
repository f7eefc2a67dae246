"""Losses over a vocabulary. Logits are (..., words); `targets` and `counted` are (...)."""

from __future__ import annotations

from torch import Tensor
from torch.nn import functional as F


def cross_entropy(logits: Tensor, targets: Tensor, counted: Tensor) -> Tensor:
    """The sum over the `counted` positions."""
    losses = F.cross_entropy(logits.flatten(0, -2), targets.flatten(), reduction="none")
    return (losses * counted.flatten()).sum()


def posterior_cross_entropy(
    logits: Tensor, evidence: Tensor, targets: Tensor, counted: Tensor
) -> Tensor:
    """-sum log p(word | x_t), with p = softmax(logits + evidence), as in CDCD (arXiv 2211.15089).

    `evidence` is the log-likelihood of a position's own latent under each word. By Bayes' rule the
    best `logits` are then log p(word | the source and the other positions' latents).
    """
    return cross_entropy(logits + evidence, targets, counted)
