"""What a denoiser is trained to lower. Positions are (...), latents (..., dim), logits (..., V)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor
from torch.nn import functional as F

from radi.diffusion.rounding import distance_bias, estimate_x0, row_scores
from radi.diffusion.schedule import Level
from radi.registry import Configured


@dataclass
class Draw:
    """Noised targets, and what the denoiser made of them: `logits`, and the `estimate` of x0.

    A network gives one of those two, and the other is computed if a loss reads it.
    """

    targets: Tensor
    """Rows of `table`."""
    table: Tensor
    x0: Tensor
    x_t: Tensor
    level: Level
    output: Tensor
    output_is_logits: bool

    @cached_property
    def logits(self) -> Tensor:
        """Of the posterior; or for an estimate, minus half its squared distance to each row."""
        if self.output_is_logits:
            return self.output
        return row_scores(self.output, self.table, distance_bias(self.table))

    @cached_property
    def estimate(self) -> Tensor:
        return estimate_x0(self.output, self.table, False) if self.output_is_logits else self.output


class DiffusionLoss(Configured):
    def losses(self, draw: Draw) -> Tensor:
        """A loss for each position, in the shape of `draw.targets`. radi takes their mean."""
        raise NotImplementedError


class CrossEntropy(DiffusionLoss):
    """-log p(word | x_t), as in CDCD (arXiv 2211.15089).

    The posterior is softmax(network's logits + evidence), where the evidence is the log-likelihood
    of a position's own latent under each word. By Bayes' rule the network's best logits are then
    log p(word | the source and the other positions' latents).
    """

    def losses(self, draw: Draw) -> Tensor:
        return cross_entropy(draw.logits, draw.targets)


class MSE(DiffusionLoss):
    """The mean of (estimate - x0)^2: the first of GENIE's three terms (arXiv 2212.11685)."""

    def losses(self, draw: Draw) -> Tensor:
        return (draw.estimate - draw.x0).square().mean(-1)


class NoiseMSE(DiffusionLoss):
    """The squared error of the noise that the estimate implies: SNR * (estimate - x0)^2."""

    def losses(self, draw: Draw) -> Tensor:
        return (draw.level.snr * (draw.estimate - draw.x0).square()).mean(-1)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    losses = F.cross_entropy(logits.flatten(0, -2), targets.flatten(), reduction="none")
    return losses.view(targets.shape)


def rounding_loss(x0: Tensor, targets: Tensor, table: Tensor, bias: Tensor) -> Tensor:
    """GENIE's second term, -log softmax(x0 . table + bias)[target], which keeps rows apart."""
    return cross_entropy(row_scores(x0, table, bias), targets)


def prior_loss(x0: Tensor, last: Level) -> Tensor:
    """GENIE's third term, the mean of (alpha_T x0)^2, which keeps the last step pure noise."""
    return last.alpha**2 * x0.square().mean(-1)
