"""A data set divided into what may be learned from, a holdout, and the other splits."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, combinations
from typing import NamedTuple
from zlib import crc32

from radi.config.data import DataConfig
from radi.console import notice
from radi.data.datasets import load_split
from radi.data.records import Example, reference_count
from radi.errors import RadiError
from radi.runs.fingerprint import fingerprint
from radi.text.words import normalise, source_key, written_as_a_sentence

_SHARE_OF_DEV = {3: 0.5, 4: 0.25, 5: 0.25}
_MOST_CONCEPTS_FOR_TRIPLES = 10
_SENTENCES_WANTED = 2


class Splits(NamedTuple):
    train: list[Example]
    holdout: list[Example]
    others: dict[str, list[Example]]
    """Dev and test, where the data has them."""

    @property
    def unseen(self) -> list[Example]:
        return [*self.holdout, *self.others.get("dev", ()), *self.others.get("test", ())]

    @property
    def blocked_references(self) -> list[str]:
        """The references that retrieval must not return."""
        return [sentence for example in self.unseen for sentence in example.references]


def read_split(data: DataConfig, split: str) -> list[Example]:
    return load_split(
        data.path, split, source_column=data.source_column, target_column=data.target_column
    )


def sentences_of(examples: Iterable[Example]) -> list[str]:
    """The different references, in order."""
    return list(dict.fromkeys(text.strip() for example in examples for text in example.references))


def without_pairs_of(
    others: Mapping[str, Sequence[Example]], train: list[Example], path: str
) -> list[Example]:
    """`train` less the pairs of a source and a target that the other splits have too."""
    for split, examples in others.items():
        kept = _without_pairs(train, examples)
        if not kept:
            raise RadiError(
                f"{path}: every training pair is also in {split}; give {split} other examples"
            )
        lost = reference_count(train) - reference_count(kept)
        if lost:
            notice(f"{lost:,} training pair(s) are also in {split}, and are left out.")
        train = kept
    return train


def _without_pairs(train: Sequence[Example], others: Sequence[Example]) -> list[Example]:
    taken: dict[object, set[str]] = defaultdict(set)
    for example in others:
        taken[_source_of(example)].update(map(normalise, example.references))
    kept = []
    for example in train:
        targets = taken.get(_source_of(example))
        references = tuple(
            r for r in example.references if not targets or normalise(r) not in targets
        )
        if references == example.references:
            kept.append(example)
        elif references:
            kept.append(replace(example, references=references))
    return kept


def _source_of(example: Example) -> object:
    return frozenset(example.concepts) or source_key(example.text).lower()


def split_holdout(train: Sequence[Example], count: int) -> tuple[list[Example], list[Example]]:
    """Return (rest, holdout), both in the order of `train` and the same for every seed.

    The rest shares no concept triple, free-text source or reference with the holdout. Sets with
    proper sentences for references go first, as dev has those; then sets that overlap few others.
    """
    if count == 0:
        return list(train), []
    sources = [_source_keys(example) for example in train]
    targets = [[normalise(reference) for reference in example.references] for example in train]
    keys = [{*source, *target} for source, target in zip(sources, targets, strict=True)]
    holders = Counter(chain.from_iterable(keys))
    overlaps = [sum(map(holders.__getitem__, own)) - len(own) for own in keys]
    chosen = sorted(_by_preference(train, overlaps)[:count])
    taken = {key for at in chosen for key in keys[at]}

    rest = []
    for example, source, target in zip(train, sources, targets, strict=True):
        if not taken.isdisjoint(source):
            continue
        if taken.isdisjoint(target):
            rest.append(example)
            continue
        pairs = zip(example.references, target, strict=True)
        kept = tuple(reference for reference, key in pairs if key not in taken)
        if kept:
            rest.append(replace(example, references=kept))
    _check_rest(len(rest), len(train), count, "examples")
    return rest, [train[at] for at in chosen]


def split_questions(
    questions: Sequence[Example], count: int
) -> tuple[list[Example], list[Example]]:
    """Return (rest, holdout), the same for every seed. They share no context and no question."""
    holdout = sorted(questions, key=lambda question: fingerprint(_context(question)))[:count]
    taken = {key for question in holdout for key in (_context(question), question.text)}
    rest = [one for one in questions if _context(one) not in taken and one.text not in taken]
    _check_rest(len(rest), len(questions), count, "questions")
    return rest, holdout


def _context(question: Example) -> str:
    return question.passages[0].text if question.passages else question.text


def _check_rest(rest: int, total: int, holdout: int, unit: str) -> None:
    if not rest or rest < total / 2:
        raise RadiError(
            f"data.holdout={holdout} would leave {rest:,} of the {total:,} training {unit}, under "
            f"half; lower it, to data.holdout={min(total // 10, holdout // 2)} for example"
        )


def _source_keys(example: Example) -> list[tuple[str, ...]]:
    concepts = tuple(sorted(set(example.concepts)))
    if 3 < len(concepts) <= _MOST_CONCEPTS_FOR_TRIPLES:
        return list(combinations(concepts, 3))
    return [concepts or (normalise(example.text),)]


def _by_preference(train: Sequence[Example], overlaps: Sequence[int]) -> list[int]:
    """All positions, ordered so that every prefix mixes the set sizes as dev does."""
    by_size = defaultdict(list)
    for at, example in enumerate(train):
        digest = crc32(" ".join([*sorted(example.concepts), example.text]).encode())
        sentences = min(sum(map(written_as_a_sentence, example.references)), _SENTENCES_WANTED)
        by_size[len(example.concepts)].append((-sentences, overlaps[at], digest, at))
    turns = []
    for size, members in by_size.items():
        share = _SHARE_OF_DEV.get(size, len(members) / len(train))
        for rank, (*_, at) in enumerate(sorted(members)):
            # A rare size keeps half of its sets for training.
            turns.append((rank + 1 > len(members) / 2, (rank + 0.5) / share, size, at))
    return [at for *_, at in sorted(turns)]
