"""The keys that still take effect once a model is trained, as names and prefixes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from radi.config.keys import all_keys
from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.errors import RadiError

_SCORING = (
    *(f"data.{name}" for name in ("path", "task", "source_column", "target_column")),
    *(f"eval.{name}" for name in ("metrics", "protocol", "limit", "split", "oracle", "trace")),
    "qa.",
)
_UNMASKING = tuple(
    name for name in all_keys() if name.startswith("masked.") and ".tuning." not in name
)

FOR_GENERATING = ("seed", "retrieval.", "sample.", "eval.weights")
FOR_EVALUATING = (*FOR_GENERATING, *_SCORING)
FOR_MASKED = ("seed", "retrieval.", "eval.weights", *_UNMASKING, *_SCORING)
FOR_PROMPTING = ("seed", "retrieval.", "llm.", "data.holdout", *_SCORING)
FOR_ANY_TRAINED = (*FOR_EVALUATING, *_UNMASKING)


def usable(allowed: tuple[str, ...]) -> list[str]:
    return [name for name in all_keys() if name.startswith(allowed)]


def refuse_idle_keys(settings: Mapping[str, Any], allowed: tuple[str, ...]) -> None:
    with_settings(Config(), settings, "settings")
    if idle := [key for key in settings if not key.startswith(allowed)]:
        names = ", ".join(key + "*" if key.endswith(".") else key for key in allowed)
        raise RadiError(f"{idle[0]} has no effect on a trained model here; you can set {names}")
