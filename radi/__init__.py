"""Train, fine-tune and evaluate retrieval-augmented diffusion language models."""

from pkgutil import resolve_name
from typing import Any

from radi.api import evaluate, evaluate_checkpoints, load, score, train
from radi.errors import RadiError
from radi.registry import register

__all__ = [
    "RadiError",
    "__version__",
    "evaluate",
    "evaluate_checkpoints",
    "load",
    "register",
    "score",
    "train",
]
__version__ = "0.1.0"

_FOR_PLUGINS = {
    "Task": "tasks.base",
    **dict.fromkeys(("Retriever", "Query"), "retrieval.base"),
    "Metric": "metrics.base",
    "Generator": "models.generator",
    "Sampler": "diffusion.samplers",
    "Schedule": "diffusion.schedule",
    "Guidance": "diffusion.guidance",
    "DiffusionLoss": "diffusion.losses",
    **dict.fromkeys(("Model", "Loss"), "models.base"),
    **dict.fromkeys(("Example", "Passage", "Output"), "data.records"),
}


def __getattr__(name: str) -> Any:
    """Imported on demand, as some bring in torch."""
    if name not in _FOR_PLUGINS:
        raise AttributeError(f"module 'radi' has no attribute '{name}'")
    return resolve_name(f"radi.{_FOR_PLUGINS[name]}:{name}")
