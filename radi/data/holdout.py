"""A validation split cut from train, as new to a model as dev is."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import combinations

from radi.data.records import Example
from radi.errors import RadiError
from radi.text.normalise import normalise


def split_holdout(train: Sequence[Example], count: int) -> tuple[list[Example], list[Example]]:
    if count > len(train) / 2:
        raise RadiError(f"data.holdout={count} is over half of the {len(train)} training examples")
    order = sorted(
        range(len(train)), key=lambda at: hashlib.sha1(train[at].query.encode()).digest()
    )
    held = [train[at] for at in sorted(order[:count])]
    texts = {normalise(r) for example in held for r in example.references}
    return [e for e in train if not any(normalise(r) in texts for r in e.references)], held
