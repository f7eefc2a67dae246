"""The `qa` keys."""

from dataclasses import dataclass

from radi.config.fields import key


@dataclass
class QaConfig:
    instruction: str = key(
        "Answer the question briefly, from the passages.", "The first line of the prompt."
    )
