"""The keys that each component reads, so that changing any other is never taken for an ablation."""

from __future__ import annotations

from collections.abc import Iterable

from radi.config.evaluation import QA_PROTOCOL
from radi.config.keys import all_keys
from radi.config.retrieval import DENSE_KEYS, DENSE_KINDS
from radi.config.schema import Config
from radi.console import warn

Keys = tuple[str, ...]
"""Names and prefixes."""


def _within(section: str, names: str) -> Keys:
    return tuple(f"{section}.{name}" for name in names.split())


COPYING = (
    *_within("data", "source_column target_column"),
    *_within("eval", "metrics protocol oracle"),
)
PROMPTING = (*COPYING, "llm.", "qa.instruction")
_DIFFUSION = (
    *COPYING,
    *_within("model", "source_length target_length passages_apart dropout"),
    *_within("sample", "steps candidates sampler temperature length batch_size precision compile"),
    *_within("data", "sentences_only caption_files caption_examples"),
)
_ANY_GENIE = (
    *_DIFFUSION,
    *_within("model.genie", "pretrained prediction objective diffusion_steps noise_draws clamp"),
    *("model.genie.embedding_width", "sample.clamp"),
)
_GENIE_SIZES = _within(
    "model.genie", "width heads encoder_feed_forward encoder_layers decoder_layers"
)
GENIE = (*_ANY_GENIE, *_GENIE_SIZES, "model.pretrained", "model.genie.timestep_sampler")
PRETRAINED_GENIE = (
    *_ANY_GENIE,
    *_within("model.genie", "frozen_layers common_tokens"),
    *_within("sample", "wave exploration"),
)
POINTER = (
    *_DIFFUSION,
    *("model.pretrained", "model.pointer.", "sample.block_words", "sample.exploration"),
)
MASKED = ("model.pretrained", "model.dropout", "masked.", "qa.instruction", "data.train_path")
_RETRIEVER = (
    *("model.dropout", "retrieval.temperature", "data.source_column", "data.target_column"),
    *DENSE_KEYS,
)
_FAMILIES = {"genie": GENIE, "pointer": POINTER, "masked": MASKED}

_FIXED_BY_INIT = (
    *_GENIE_SIZES,
    *_within("model.pointer", "width heads feed_forward encoder_layers decoder_layers"),
    *("model.pretrained", "model.pointer.pretrained_layers"),
    *_within("model.genie", "pretrained embedding_width"),
)
_OF_MODELS = (*GENIE, *PRETRAINED_GENIE, *POINTER, *MASKED, "retrieval.temperature", "llm.")
_OF_SEARCHING = (*DENSE_KEYS, *_within("retrieval", "index reranker select candidates"))


def unread_in_training(config: Config) -> dict[str, str]:
    """Each key that a run with `config` ignores, with what it is that ignores it."""
    family = config.model.family
    if config.retrieval.fine_tune:
        return _keys(_OF_MODELS, "training a retriever", but=_RETRIEVER)
    if not config.train.init:
        if family == "genie" and config.model.genie.pretrained:
            return unread_by(PRETRAINED_GENIE, "a genie with model.genie.pretrained", config)
        return unread_by(_FAMILIES[family], f"this {family} model", config)
    # The model that it starts from may be of another family than the recipe names.
    possible = MASKED if family == "masked" else (*GENIE, *PRETRAINED_GENIE, *POINTER)
    fixed = _keys(_FIXED_BY_INIT, "a run with train.init")
    return unread_by(possible, f"this {family} model", config) | fixed


def unread_by(reads: Keys, model: str, config: Config) -> dict[str, str]:
    """The keys of other models than one that `reads` these, and of other retrievers."""
    retrieval, unread = config.retrieval, _keys(_OF_MODELS, model, but=reads)
    if retrieval.kind == "none" or not retrieval.top_k:
        return unread | _keys(_OF_SEARCHING, "a run without retrieval")
    if retrieval.kind not in DENSE_KINDS:
        unread |= _keys(DENSE_KEYS, f"retrieval.kind={retrieval.kind}")
    if not retrieval.reranker and retrieval.select == "rank":
        unread["retrieval.candidates"] = "retrieval.select=rank without a reranker"
    return unread


def read_in_scoring(protocol: str) -> Keys:
    columns = _within("data", "source_column target_column")
    return (*(("eval.limit",) if protocol == QA_PROTOCOL else columns), "qa.drift_encoder")


def unread_in_scoring(protocol: str) -> dict[str, str]:
    return _keys(tuple(all_keys()), "scoring", but=read_in_scoring(protocol))


def warn_of_unread(given: Iterable[str], unread: dict[str, str]) -> None:
    for name in given:
        if name in unread:
            warn(f"{name} has no effect, as {unread[name]} does not read it")


def _keys(among: Keys, reader: str, but: Keys = ()) -> dict[str, str]:
    return {name: reader for name in all_keys() if _is_in(name, among) and not _is_in(name, but)}


def _is_in(name: str, keys: Keys) -> bool:
    return any(name.startswith(key) if key.endswith(".") else name == key for key in keys)
