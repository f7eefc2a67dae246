"""The `model.genie` keys."""

from dataclasses import dataclass

from radi.config.fields import key


@dataclass
class GenieConfig:
    prediction: str = key("x0", "What the denoiser predicts.", choices=("x0", "noise"))
