"""Train, fine-tune and evaluate retrieval-augmented diffusion language models."""

from radi.api import evaluate, load, score, train
from radi.errors import RadiError

__all__ = ["RadiError", "__version__", "evaluate", "load", "score", "train"]
__version__ = "0.1.0"
