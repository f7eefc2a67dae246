"""Train, fine-tune and evaluate retrieval-augmented diffusion language models."""

__version__ = "0.1.0"
