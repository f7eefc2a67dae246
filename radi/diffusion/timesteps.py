"""Times: those that training visits, and a wave's. No draw makes the host wait for the device."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import pad

_HISTORY = 10
_UNIFORM_SHARE = 0.001


class UniformTimesteps:
    """Every step is as likely as any other."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def probabilities(self, device: torch.device | str = "cpu") -> Tensor:
        return torch.full((self.steps,), 1 / self.steps, dtype=torch.float64, device=device)

    def draw(self, uniform: Tensor) -> tuple[Tensor, Tensor]:
        """A step t for each number in [0, 1], and the weight 1 / (T p_t) that unbiases its loss."""
        probabilities = self.probabilities(uniform.device)
        t = torch.searchsorted(probabilities.cumsum(0)[:-1], uniform, right=True)
        return t, 1 / (self.steps * probabilities[t])

    def observe(self, t: Tensor, losses: Tensor) -> None:
        """Take note of the unweighted loss of each row, oldest first."""

    def state(self) -> dict[str, Tensor]:
        return {}

    def load_state(self, state: dict[str, Tensor]) -> None:
        """The reverse of `state`."""


class LossAwareTimesteps(UniformTimesteps):
    """p_t follows the root mean square of step t's last ten losses, once all steps have ten."""

    def __init__(self, steps: int) -> None:
        super().__init__(steps)
        self._losses = torch.zeros(steps, _HISTORY, dtype=torch.float64, device="cpu")
        self._counts = torch.zeros(steps, dtype=torch.long, device="cpu")

    def probabilities(self, device: torch.device | str = "cpu") -> Tensor:
        self._move(device)
        size = self._losses.square().mean(dim=1).sqrt()
        aware = (1 - _UNIFORM_SHARE) * size / size.sum() + _UNIFORM_SHARE / self.steps
        ready = (self._counts.min() >= _HISTORY) & self._losses.any()
        return torch.where(ready, aware, super().probabilities(device))

    def observe(self, t: Tensor, losses: Tensor) -> None:
        self._move(t.device)
        # One overflow in half precision would otherwise spoil every later draw.
        finite = losses.isfinite()
        same = (t[:, None] == t) & finite
        earlier, later = same.tril(-1).sum(dim=1), same.triu(1).sum(dim=1)
        slots = t * _HISTORY + (self._counts[t] + earlier) % _HISTORY
        # What is not kept goes to a spare slot at the end.
        slots = slots.where(finite & (later < _HISTORY), self._losses.numel())
        history = pad(self._losses.flatten(), (0, 1)).scatter(0, slots, losses.double())
        self._losses = history[:-1].view_as(self._losses)
        self._counts = self._counts.index_add(0, t, finite.long())

    def state(self) -> dict[str, Tensor]:
        return {"timestep_losses": self._losses.clone(), "timestep_counts": self._counts.clone()}

    def load_state(self, state: dict[str, Tensor]) -> None:
        self._losses = state["timestep_losses"].clone()
        self._counts = state["timestep_counts"].clone()

    def _move(self, device: torch.device | str) -> None:
        self._losses, self._counts = self._losses.to(device), self._counts.to(device)


def stratified_times(uniform: Tensor, draws: int, first: float, last: float) -> Tensor:
    """(draws, n) times from n numbers in [0, 1]: one in each equal part from `first` to `last`."""
    shares = (torch.arange(draws)[:, None] + uniform) / draws
    return (first + (last - first) * shares).float()


def wave_times(length: int, steps: int, width: int) -> Tensor:
    """t[n, i] = clip(1 + (i - n * speed) / width, 0, 1), as (steps + 1, length).

    As in AR-Diffusion (arXiv 2305.09515), each position has its own time, and the left leads. The
    speed, (length - 1 + width) / steps, makes the first row all 1 and the last all 0. The wider the
    wave, the closer all are to one shared time.
    """
    # In integers, so that a time is exactly 0 or 1 where it should be.
    front = torch.arange(steps + 1)[:, None] * (length - 1 + width)
    return (((torch.arange(length) + width) * steps - front) / (width * steps)).clamp(0, 1)
