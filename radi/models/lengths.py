"""The lengths that the data needs, and what of it a model will cut or cannot write."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from heapq import nlargest
from itertools import cycle, islice
from typing import TYPE_CHECKING, Any

from radi.config.model import SHORTEST, ModelConfig
from radi.config.schema import Config
from radi.data.records import MOST_LOST, Example, Passage
from radi.errors import RadiError
from radi.models.alphabet import Alphabet
from radi.models.generator import source_characters
from radi.runs.folder import run_folder

if TYPE_CHECKING:
    from radi.models.base import Collator
    from radi.models.training_setup import TrainingSetup
    from radi.tasks.training_data import TrainingData

_LONGEST_UNASKED = {"source_length": 512, "target_length": 256}
_SPARE = {"source_length": 128, "target_length": 0}
"""Tokens for later sources and passages, which may be longer than any in training."""
_WHAT = {"source_length": "sources with their passages", "target_length": "targets"}
_EXAMPLES, _LONGEST_EXAMPLES = 1000, 50


def with_lengths(setup: TrainingSetup, config: Config, examples: Sequence[Example]) -> Config:
    """`config` with a number for each length that is 0."""
    unset = [name for name in SHORTEST if not getattr(config.model, name)]
    if not unset:
        return config
    # The tokenizer comes with the model, and does not depend on the lengths.
    short = _with_model(config, SHORTEST)
    collator = setup.initial_model(short, examples).training_collator(short, examples[:1])
    needed = _needed(collator, _sample(config, examples))
    if not needed:
        return _with_model(config, {name: getattr(ModelConfig, name) for name in unset})
    extremes = _needed(collator, _longest(config, examples))
    lengths, faults, remedies = {}, [], []
    for name in unset:
        longest = max(*needed[name], *extremes[name])
        lengths[name] = min(max(longest + _SPARE[name], SHORTEST[name]), _LONGEST_UNASKED[name])
        share = _share_above(needed[name], lengths[name])
        if share > MOST_LOST:
            faults.append(f"{share:.0%} of the {_WHAT[name]} have over {lengths[name]} tokens")
            remedies.append(f"model.{name}={longest}")
    if faults:
        raise RadiError(
            f"{config.data.path}: {' and '.join(faults)}, and would be cut; "
            f"set {' '.join(remedies)} to keep them whole, or less to cut them"
        )
    return _with_model(config, lengths)


def _with_model(config: Config, changes: dict[str, Any]) -> Config:
    return replace(config, model=replace(config.model, **changes))


def length_notes(
    collator: Collator, config: Config, data: TrainingData, examples: Sequence[Example]
) -> list[str]:
    """On the little that a new run cuts or changes. More than that is refused."""
    if data.is_users_own and not run_folder(config).saved_steps():
        later = [replace(example, references=()) for example in (*data.holdout, *data.final)]
        Alphabet(collator.written).check([*data.train, *later], config.model.verbatim)
    notes = []
    for name, needed in _needed(collator, _sample(config, examples)).items():
        length = getattr(config.model, name)
        share = _share_above(needed, length)
        if share:
            whole = max(*needed, *_needed(collator, _longest(config, examples))[name])
            data.refuse_loss(
                config, f"model.{name}", share, f"cuts {{}} of the {_WHAT[name]}", whole
            )
            notes.append(
                f"About {share:.1%} of the {_WHAT[name]} will be cut to {length} tokens; "
                f"raise model.{name} to {whole} to keep them whole."
            )
        elif config.model.verbatim:
            notes.append(f"0% of the {_WHAT[name]} will be cut, with model.{name}={length}.")
    return notes


def with_stand_in_passages(config: Config, examples: Sequence[Example]) -> list[Example]:
    """Training targets in place of hits, for an estimate that needs no index."""
    count = config.retrieval.top_k if config.retrieval.enabled else 0
    texts = cycle(Passage("", example.references[0]) for example in examples if example.references)
    return [replace(example, passages=tuple(islice(texts, count))) for example in examples]


def _sample(config: Config, examples: Sequence[Example]) -> list[Example]:
    pairs = _pairs(config, examples[:: max(len(examples) // _EXAMPLES, 1)])
    return pairs[:: max(len(pairs) // _EXAMPLES, 1)]


def _longest(config: Config, examples: Sequence[Example]) -> list[Example]:
    pairs = _pairs(config, examples)
    targets = nlargest(_LONGEST_EXAMPLES, pairs, lambda one: len(one.references[0]))
    return targets + nlargest(_LONGEST_EXAMPLES, pairs, source_characters)


def _pairs(config: Config, examples: Sequence[Example]) -> list[Example]:
    return [
        replace(example, references=(target,), passages=example.passages[: config.retrieval.top_k])
        for example in examples
        for target in example.references
    ]


def _needed(collator: Collator, pairs: Sequence[Example]) -> dict[str, tuple[int, ...]]:
    rows = filter(None, map(collator.lengths, pairs))
    return dict(zip(SHORTEST, zip(*rows, strict=True), strict=False))


def _share_above(lengths: Sequence[int], limit: int) -> float:
    return sum(length > limit for length in lengths) / len(lengths)
