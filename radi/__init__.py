"""Train, fine-tune and evaluate retrieval-augmented diffusion language models."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from radi.errors import RadiError

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from radi.generation.loaded import DiffusionGenerator

__all__ = ["RadiError", "__version__", "load"]
__version__ = "0.1.0"


def load(
    model: str | Path, settings: Mapping[str, Any] | None = None, *, device: str | None = None
) -> DiffusionGenerator:
    """Load a run folder, a checkpoint, an exported folder or a hub model, in evaluation mode.

    `settings` are config keys, such as `{"sample.steps": 8}`. The device is a GPU if there is one.
    """
    from radi.generation.loaded import load_generator

    return load_generator(model, settings or {}, device=device)
