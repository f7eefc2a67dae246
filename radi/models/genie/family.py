"""The `genie` family: Gaussian diffusion of word embeddings, conditioned on an encoded source.

A network brings its weights, a collator, `forward`, and a `Reverse` that calls it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

import torch
from tokenizers import Tokenizer
from torch import Tensor

from radi.config.model import ModelConfig
from radi.config.schema import SampleConfig
from radi.data.constraints import NAMES
from radi.data.records import Example
from radi.diffusion.losses import DiffusionLoss
from radi.diffusion.schedule import DiscreteSchedule
from radi.errors import RadiError
from radi.models.base import Batch
from radi.models.continuous.model import Callback, Candidate, DiffusionModel
from radi.models.genie.reverse import Reverse
from radi.registry import LOSSES, SCHEDULES


@dataclass(frozen=True, kw_only=True)
class Process:
    """Stored with every model, so a new field needs a default that keeps the old behaviour."""

    source_length: int
    target_length: int
    dropout: float = 0.0
    passages_apart: bool = False
    noise_draws: int = 1
    diffusion_steps: int = 2000
    clamp: bool = True
    schedule: str = "sqrt"
    loss: str | None = None
    options: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The keys of a plugin's schedule and loss."""


def process_of(config: ModelConfig) -> dict[str, Any]:
    """The settings that are not architecture, and so may change for fine-tuning."""
    own = ("source_length", "target_length", "dropout", "passages_apart", "options")
    of_genie = ("noise_draws", "diffusion_steps", "clamp", "schedule", "loss")
    process = {name: getattr(config, name) for name in own}
    return process | {name: getattr(config.genie, name) for name in of_genie}


class Genie(DiffusionModel):
    name = "genie"
    follows = NAMES
    reverse: ClassVar[type[Reverse]]
    settings: Any

    def __init__(self, settings: Process, tokenizer: Tokenizer, usual_loss: str) -> None:
        super().__init__()
        self.settings, self.tokenizer = settings, tokenizer
        schedule = SCHEDULES[settings.schedule](settings)
        self.schedule = DiscreteSchedule(schedule, settings.diffusion_steps)
        self.loss: DiffusionLoss = LOSSES[settings.loss or usual_loss](settings)

    @property
    def target_length(self) -> int:
        return self.settings.target_length

    def describe(self) -> dict[str, Any]:
        return asdict(self.settings)

    def check_sampling(self, settings: SampleConfig) -> None:
        if settings.steps > self.schedule.steps:
            raise RadiError(
                f"sample.steps={settings.steps} does not fit this model's schedule; "
                f"set it between 1 and {self.schedule.steps}"
            )

    def sample(
        self,
        examples: Sequence[Example],
        batch: Batch,
        settings: SampleConfig,
        seeds: Sequence[int],
        traced: bool = False,
        callback: Callback | None = None,
    ) -> list[list[Candidate]]:
        return self.reverse(self, batch, settings).run(examples, seeds, traced, callback)

    def denoise(
        self,
        x_t: Tensor,
        t: Tensor | int,
        source: Sequence[Example] | Tensor,
        source_mask: Tensor | None = None,
    ) -> Tensor:
        """The unclamped x0 for latents (rows, positions, dim) at integer steps `t` (rows,).

        `source` has an example for each row. GENIE's own architecture also takes token ids.
        """
        if isinstance(source, Tensor):
            raise RadiError("this model's source is more than token ids; give radi.Example objects")
        steps = torch.as_tensor(t).expand(len(x_t)).tolist()
        collator, settings = self.collator(), SampleConfig(steps=1, clamp=False)
        estimates = []
        for row, step, example in zip(x_t.split(1), steps, source, strict=True):
            batch = self.on_device(collator.sampling_batch([example], 1))
            reverse = self.reverse(self, batch | {"positions": x_t.shape[1]}, settings)
            estimates.append(reverse.estimate(row, self.schedule.level(step)))
        return torch.cat(estimates)
