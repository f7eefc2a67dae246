"""A validation split cut from train, whose concept combinations are unseen as dev's are."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, combinations
from zlib import crc32

from radi.data.records import Example
from radi.errors import RadiError
from radi.text.normalise import normalise
from radi.text.words import written_as_a_sentence

_SHARE_OF_DEV = {3: 0.5, 4: 0.25, 5: 0.25}
_MOST_CONCEPTS_FOR_TRIPLES = 10
_SENTENCES_WANTED = 2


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
        elif kept := [
            r for r, key in zip(example.references, target, strict=True) if key not in taken
        ]:
            rest.append(replace(example, references=tuple(kept)))
    if not rest or len(rest) < len(train) / 2:
        raise RadiError(
            f"data.holdout={count} would leave {len(rest):,} of the {len(train):,} training "
            f"examples, under half; lower it, to data.holdout={min(len(train) // 10, count // 2)} "
            "for example"
        )
    return rest, [train[at] for at in chosen]


def _source_keys(example: Example) -> list[tuple[str, ...]]:
    concepts = tuple(sorted(set(example.concepts)))
    if 3 < len(concepts) <= _MOST_CONCEPTS_FOR_TRIPLES:
        return list(combinations(concepts, 3))
    return [concepts or (normalise(example.text),)]


def _by_preference(train: Sequence[Example], overlaps: Sequence[int]) -> list[int]:
    """All positions, ordered so that every prefix mixes the set sizes as dev does."""
    by_size = defaultdict(list)
    for at, example in enumerate(train):
        lot = crc32(" ".join([*sorted(example.concepts), example.text]).encode())
        sentences = min(sum(map(written_as_a_sentence, example.references)), _SENTENCES_WANTED)
        by_size[len(example.concepts)].append((-sentences, overlaps[at], lot, at))
    turns = []
    for size, members in by_size.items():
        share = _SHARE_OF_DEV.get(size, len(members) / len(train))
        for rank, (*_, at) in enumerate(sorted(members)):
            # A rare size keeps half of its sets for training.
            turns.append((rank + 1 > len(members) / 2, (rank + 0.5) / share, size, at))
    return [at for *_, at in sorted(turns)]
