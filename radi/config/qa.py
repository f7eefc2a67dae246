"""The `qa` keys."""

from dataclasses import dataclass

from radi.config.fields import key
from radi.config.retrieval import DEFAULT_ENCODER


@dataclass
class QaConfig:
    instruction: str = key(
        "Answer the question briefly, from the passages.", "The first line of the prompt."
    )
    drift_encoder: str = key(
        DEFAULT_ENCODER, "The sentence encoder of the metric `drift`.", may_change=True
    )
