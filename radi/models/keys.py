"""The keys that each model reads, so that changing any other is never taken for an ablation.

They stand apart from the families because those share most of them, and so that a command can
check its keys without importing torch.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from radi.config.keys import all_keys, differences, plugin_of
from radi.config.recipes import with_settings
from radi.config.retrieval import DENSE_KEYS, DENSE_KINDS, FILE, RetrievalConfig
from radi.config.schema import Config
from radi.console import warn
from radi.errors import RadiError
from radi.models.baselines import COPY, is_baseline
from radi.registry import RETRIEVERS, TASKS
from radi.store import StoredModel

Keys = tuple[str, ...]
"""Names and prefixes."""


def _within(section: str, names: str) -> Keys:
    return tuple(f"{section}.{name}" for name in names.split())


_COPYING = _within("eval", "protocol oracle")
_PROMPTING = (*_COPYING, "llm.", "qa.instruction")
_TRAINED_TO_WRITE = (
    *_COPYING,
    *_within("model", "source_length target_length verbatim passages_apart dropout"),
    *_within("sample", "candidates extra_word_penalty temperature batch_size precision length"),
    *_within("data", "sentences_only caption_files caption_examples limit"),
    *_within("train", "teacher teacher_coverage fewest_passages"),
)
_DIFFUSION = (*_TRAINED_TO_WRITE, *_within("sample", "steps sampler guidance compile"))
_ANY_GENIE = (
    *_DIFFUSION,
    *_within("model.genie", "pretrained prediction objective diffusion_steps noise_draws clamp"),
    *_within("model.genie", "embedding_width schedule loss"),
    *_within("sample", "clamp draft strength"),
)
_GENIE_SIZES = _within(
    "model.genie", "width heads encoder_feed_forward encoder_layers decoder_layers"
)
_FROM_A_BACKBONE = (
    *_ANY_GENIE,
    *_within("model.genie", "frozen_layers common_tokens"),
    "sample.exploration",
)
_FROM_AN_ENCODER_DECODER = (*_FROM_A_BACKBONE, "sample.wave")
_FROM_A_MASKED_LM = (
    *_FROM_A_BACKBONE,
    *_within("model.genie", "lora_rank draft_share evidence_weight"),
    "sample.coverage_weight",
)
_PRETRAINED_GENIE = (*_FROM_AN_ENCODER_DECODER, *_FROM_A_MASKED_LM)
_RANKING = ("data.limit", "model.dropout", "eval.protocol")
_READ_BY = {
    "genie": (*_ANY_GENIE, *_GENIE_SIZES, "model.pretrained", "model.genie.timestep_sampler"),
    "pointer": (
        *_DIFFUSION,
        *_within("model", "pretrained pointer."),
        *_within("sample", "block_words exploration"),
    ),
    "seq2seq": (
        *_TRAINED_TO_WRITE,
        *_within("model", "pretrained seq2seq."),
        *_within("sample", "beams draft"),
    ),
    "masked": (
        *_within("model", "pretrained dropout"),
        *("masked.", "qa.instruction", "data.train_path", "train.fewest_passages"),
    ),
    "dpr": (
        *(*_RANKING, *DENSE_KEYS, "retrieval.temperature"),
        *_within("train", "teacher fewest_passages"),
    ),
    "ranker": (
        *(*_RANKING, "model.pretrained"),
        *_within("data", "sentences_only caption_files caption_examples"),
    ),
    COPY: _COPYING,
    "llm": _PROMPTING,
    "endpoint": _PROMPTING,
}
"""A key that no family lists is read by all. A plugin's family counts as `_DIFFUSION`."""
_OF_MODELS = tuple(set(_PRETRAINED_GENIE).union(*_READ_BY.values()).difference(DENSE_KEYS))

_SCORING = (
    *_within("data", "path task source_column target_column"),
    *_within("eval", "metrics protocol limit split oracle trace devices"),
    "qa.",
)
_UNMASKING = tuple(
    name for name in all_keys() if name.startswith("masked.") and ".tuning." not in name
)
_GENERATING = ("seed", "retrieval.", "sample.", "eval.weights")
ONCE_TRAINED = (*_GENERATING, *_SCORING, *_UNMASKING)
"""The keys that can take effect on some trained model."""

_FIXED_BY_INIT = (
    *_GENIE_SIZES,
    *_within("model.pointer", "width heads feed_forward encoder_layers decoder_layers"),
    *("model.pretrained", "model.pointer.pretrained_layers"),
    *_within("model.genie", "pretrained embedding_width lora_rank"),
)
_NOT_FOR_DPR = (
    *("model.", "sample.", "data.caption_", "data.sentences_only"),
    *_within("eval", "split oracle trace"),
    *_within("train", "init micro_batch_size strategy gradient_checkpointing"),
)
_OPERATIONAL = (*_within("llm", "concurrency retries timeout"), "retrieval.devices", "eval.devices")
_NOT_IN_EVALUATION = (
    *_within("eval", "every best_by prediction_column"),
    *_within("data", "sentences_only caption_files caption_examples limit"),
    "masked.tuning.",
)


def ends_in_scores(config: Config) -> bool:
    return config.model.family not in ("dpr", "ranker")


def writes_sentences(config: Config) -> bool:
    return ends_in_scores(config) and config.model.family != "masked"


def settings_read(
    settings: Mapping[str, Any], config: Config, stored: StoredModel | None = None
) -> dict[str, Any]:
    """The dotted `settings` that decide a run with `config`, or its evaluation of `stored`.

    Defaults are left out too, so that adding or retiring another key changes nothing here.
    """
    keys = all_keys()
    changed = {n: v for n, v in settings.items() if n not in keys or v != keys[n].default}
    ignored: Keys = _OPERATIONAL
    # A plugin may read any key, and `train.init` may be of any family.
    if stored and _is_built_in(stored.family, config):
        ignored += (*_NOT_IN_EVALUATION, *unread_by(stored, config, changed))
    elif not (stored or config.train.init) and _is_built_in(config.model.family, config):
        ignored += (*unread_in_training(config, changed),)
    return {name: value for name, value in changed.items() if not _is_in(name, ignored)}


def _is_built_in(family: str, config: Config) -> bool:
    return (
        family in _READ_BY
        and config.data.task in TASKS.built_in
        and config.retrieval.kind in RETRIEVERS.built_in
    )


def check_family(config: Config) -> None:
    """Refuse a task, or a key, that the family cannot be trained with."""
    family = config.model.family
    if family == "dpr":
        if config.data.task == "text":  # The family refuses that task, which sets such keys itself.
            return
        for name in differences(config, Config()):
            if name.startswith(_NOT_FOR_DPR) and name not in ("model.dropout", "model.family"):
                starts = name in ("train.init", "model.pretrained")
                remedy = "set retrieval.encoder instead" if starts else "leave it unset"
                raise RadiError(f"{name} has no effect on training a retriever; {remedy}")
    elif family in _READ_BY and (family == "masked") != (config.data.task == "qa"):
        raise RadiError(
            "training takes data.task=qa and model.family=masked only together; "
            "set both, or start from the recipe spread-cpu"
        )


def usable_keys(stored: StoredModel, purpose: str) -> Keys:
    """Those that a stored model takes when it is to `generate`, `evaluate` or `export`."""
    if stored.family == "masked":
        decoding = ("masked.",) if purpose == "export" else _UNMASKING
        return ("seed", "retrieval.", "eval.weights", *decoding, *_SCORING)
    if stored.bare:
        return ("seed", "retrieval.", "llm.", "data.holdout", *_SCORING)
    return _GENERATING if purpose == "generate" else (*_GENERATING, *_SCORING)


def is_usable(name: str, allowed: Keys) -> bool:
    of_scoring = plugin_of(name) and name.startswith(("data.", "eval."))
    return ("eval.metrics" if of_scoring else name).startswith(allowed)


def refuse_idle_keys(settings: Mapping[str, Any], allowed: Keys) -> None:
    with_settings(Config(), settings, "settings")
    idle = [name for name in settings if not is_usable(name, allowed)]
    if idle:
        names = ", ".join(key + "*" if key.endswith(".") else key for key in allowed)
        raise RadiError(f"{idle[0]} has no effect on a trained model here; you can set {names}")


def unread_in_training(config: Config, given: Collection[str]) -> dict[str, str]:
    """Those of the `given` keys that a run with `config` ignores, each with what ignores it."""
    family = config.model.family
    reads, reader = _READ_BY.get(family, _DIFFUSION), f"this {family} model"
    idle = {"eval.devices": "training, which evaluates on train.devices,"}
    if config.train.init:
        idle |= dict.fromkeys(_FIXED_BY_INIT, "a run with train.init")
        if family in ("genie", "pointer"):  # The model that it starts from may be of the other.
            reads = (*_READ_BY["genie"], *_PRETRAINED_GENIE, *_READ_BY["pointer"])
    elif family == "genie" and config.model.genie.pretrained:
        reads, reader = _PRETRAINED_GENIE, "a genie with model.genie.pretrained"
    if config.train.teacher and is_baseline(config.train.teacher):
        reads = (*reads, "llm.")
    unread = _unread(reads, reader, config, given)
    return unread | {name: idle[name] for name in given if name in idle}


def unread_by(stored: StoredModel, config: Config, given: Collection[str]) -> dict[str, str]:
    """The same, for a model that is only evaluated."""
    reads = _READ_BY.get(stored.family, _DIFFUSION)
    if stored.family == "genie" and "pretrained" in stored.description:
        reads = _FROM_A_MASKED_LM if "network" in stored.description else _FROM_AN_ENCODER_DECODER
    reader = stored.name if stored.bare else f"this {stored.family} model"
    return _unread(reads, reader, config, given)


def _unread(reads: Keys, reader: str, config: Config, given: Collection[str]) -> dict[str, str]:
    not_searched, unread = _unread_in_retrieval(config.retrieval), {}
    for name in given:
        plugin = plugin_of(name)
        if plugin and not plugin.is_used_by(config):
            unread[name] = f"a run without the {plugin.registry.kind} {plugin.name}"
        elif name == "sample.extra_word_penalty" and config.sample.candidates == 1:
            unread[name] = "a run with sample.candidates=1"
        elif _is_in(name, reads):
            continue
        elif _is_in(name, _OF_MODELS):
            unread[name] = reader
        elif name in not_searched:
            unread[name] = not_searched[name]
    return unread


def _unread_in_retrieval(retrieval: RetrievalConfig) -> dict[str, str]:
    if not retrieval.enabled:
        names = (*DENSE_KEYS, *_within("retrieval", "index hits reranker candidates"))
        return dict.fromkeys(names, "a run without retrieval")
    names = _within("retrieval", "index include_train" if retrieval.kind == FILE else "hits")
    if retrieval.kind not in DENSE_KINDS:
        names += DENSE_KEYS
    unread = dict.fromkeys(names, f"retrieval.kind={retrieval.kind}")
    if retrieval.reranker:
        unread.pop("retrieval.precision", None)
    else:
        unread["retrieval.candidates"] = "a run without a reranker"
    return unread


def warn_of_unread(unread: Mapping[str, str]) -> None:
    for name, reader in unread.items():
        warn(f"{name} has no effect, as {reader} does not read it")


def _is_in(name: str, keys: Keys) -> bool:
    return any(name.startswith(key) if key.endswith(".") else name == key for key in keys)
