"""Which two models a dense retriever uses, and how each is applied."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from radi.config.retrieval import DEFAULT_ENCODER, POOLINGS, RetrievalConfig
from radi.errors import RadiError
from radi.retrieval.dense import nv_embed
from radi.retrieval.dense.layout import (
    PAIR_FILE,
    PAIR_VERSION,
    download,
    model_fingerprint,
    read_layout,
    trained_model,
)

if TYPE_CHECKING:
    from radi.retrieval.dense.encoder import Encoder


class TextEncoder(Protocol):
    def encode(self, texts: Sequence[str]) -> np.ndarray: ...

    def to(self, device: Any, /) -> TextEncoder: ...


class Tower(NamedTuple):
    """One side of a dual encoder. `name` is a hub name or an absolute path."""

    name: str
    pooling: str
    prefix: str
    fingerprint: str = ""
    precision: str = "fp32"

    @property
    def identity(self) -> tuple[str, ...]:
        """All that decides a vector; where the model lies does not."""
        exact = self.fingerprint, self.pooling, self.prefix
        return exact if self.precision == "fp32" else (*exact, self.precision)

    def open(self) -> TextEncoder:
        """The model, for encoding alone."""
        if self.pooling == nv_embed.POOLING:
            return nv_embed.NvEmbed(self.name, self.prefix, self.precision)
        return self.load()

    def load(self) -> Encoder:
        """The model, in a form that can also be trained."""
        from radi.retrieval.dense.encoder import Encoder

        if self.pooling == nv_embed.POOLING:
            raise RadiError(f"radi cannot fine-tune {self.name}; choose another retrieval.encoder")
        return Encoder(download(self.name), self.pooling, self.prefix, self.precision)


class Towers(NamedTuple):
    passage: Tower
    query: Tower


def find_towers(config: RetrievalConfig, recorded: Towers | None = None) -> Towers:
    """The encoders that `config` names. An index's `recorded` ones fill in what it leaves unset."""
    fine_tuned = _fine_tuned(config.encoder) if config.encoder else None
    usual = fine_tuned or recorded
    passage = query = config.encoder or (recorded.passage.name if recorded else DEFAULT_ENCODER)
    if fine_tuned:
        passage, query = fine_tuned.passage.name, fine_tuned.query.name
    elif recorded and recorded.query.name != recorded.passage.name:
        query = recorded.query.name
    query = config.query_encoder or query
    precision = config.precision or (recorded.passage.precision if recorded else "fp32")
    of_passages = _tower(
        passage, "passage", config.pooling, config.passage_prefix, usual and usual.passage
    )
    return Towers(
        of_passages._replace(precision=precision),
        _tower(query, "query", config.pooling, config.query_prefix, usual and usual.query),
    )


def _tower(
    name: str, side: str, pooling: str | None, prefix: str | None, usual: Tower | None
) -> Tower:
    if name == nv_embed.HUB_NAME:  # Before gigabytes are downloaded.
        nv_embed.require_consent(name)
    folder = download(name)
    path = str(folder.absolute()) if Path(name).expanduser().is_dir() else name
    if nv_embed.is_nv_embed(folder):
        nv_embed.require_consent(name)
        if pooling:
            raise RadiError(f"{name} has its own pooling; leave retrieval.pooling unset")
        if prefix is None:
            prefix = usual.prefix if usual else nv_embed.PREFIXES[side]
        return Tower(path, nv_embed.POOLING, prefix, model_fingerprint(folder))
    layout = read_layout(folder)
    if layout.dpr_class and (layout.dpr_class == "DPRQuestionEncoder") != (side == "query"):
        raise RadiError(
            f"{name} is a {layout.dpr_class} and cannot encode a {side}; give DPR's context "
            "encoder as retrieval.encoder and its question encoder as retrieval.query_encoder"
        )
    if layout.dpr_class and pooling not in (None, "cls"):
        raise RadiError(f"{name} has DPR's own pooling; leave retrieval.pooling unset")
    pooling = pooling or (usual.pooling if usual else layout.pooling)
    if not pooling:
        raise RadiError(
            f"{name} does not say how it pools its tokens; set retrieval.pooling (--pooling) "
            f"to what it was trained with: {', '.join(POOLINGS)}"
        )
    if prefix is None:
        prompts = {"passage": layout.prompts.get("document", ""), **layout.prompts}
        prefix = usual.prefix if usual else prompts.get(side, "")
    return Tower(path, pooling, prefix, model_fingerprint(folder))


def _fine_tuned(name: str) -> Towers | None:
    """The pair that `radi train dpr` wrote, given its run folder or that run's `model/`."""
    trained = trained_model(name, PAIR_FILE, PAIR_VERSION)
    if not trained:
        return None
    folder, saved = trained
    try:
        sides = (saved[side] for side in Towers._fields)
        return Towers(*(Tower(str(folder / s["folder"]), s["pooling"], s["prefix"]) for s in sides))
    except (KeyError, TypeError) as error:
        raise RadiError(f"{folder / PAIR_FILE} is damaged; get it again") from error


class LazyEncoder:
    """For `drift`: nothing is fetched or loaded until there is a text to encode."""

    def __init__(self, name: str) -> None:
        self.name = name

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return _load(self.name).encode(texts)


@lru_cache(maxsize=1)
def _load(name: str) -> TextEncoder:
    """On the CPU, so that it never competes with the model under test for a GPU's memory."""
    return find_towers(RetrievalConfig(encoder=name)).passage.open()
