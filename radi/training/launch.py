"""The kind of training that a config asks for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from radi.config.schema import Config

if TYPE_CHECKING:
    from radi.generation.evaluating import Evaluation


def train_any(config: Config) -> Evaluation | None:
    """Train a retriever, a masked backbone or a generator. Each brings in its own libraries."""
    if config.retrieval.fine_tune:
        from radi.training.retriever import train_retriever

        train_retriever(config)
        return None
    if config.model.family == "masked":
        from radi.training.masked.run import train_masked

        return train_masked(config)
    from radi.training.run import train

    return train(config)
