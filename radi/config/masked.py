"""The `masked` keys."""

from dataclasses import dataclass

from radi.config.fields import key

STRATEGIES = ("random", "low-confidence", "maskgit-plus", "entropy", "spread")


@dataclass
class MaskedConfig:
    strategy: str = key("spread", "Which masks a step reveals.", choices=STRATEGIES)
