"""An example's constraints in a `genie`'s tokens: what it may write, and where it starts."""

from __future__ import annotations

import random
from collections.abc import Sequence
from itertools import cycle, islice
from typing import NamedTuple

from radi.data.records import Example
from radi.errors import RadiError
from radi.models.patterns import Pattern, Spelling
from radi.runs.fingerprint import derive_seed

BLANK = -1
"""In a draft: room for a new word."""
_SPARE_TOKENS = (0, 0, 0, 1)
"""For a form of a concept that takes a token more than its shortest."""
_ROOM_BESIDE_A_CONCEPT = (1, 2, 0, 2, 1, None, 2, 1)
"""For such words as "with a". None is the draft's own length."""
_ROOM_IN_A_FULL_DRAFT = (0, 0, 1, 0, 0, 0, 2, 1)
"""Never less, which would cut the draft's end off."""


class TokenConstraints(NamedTuple):
    """Tokens are the tokenizer's ids. `lengths` and `drafts` have an entry for each candidate."""

    pattern: Pattern | None
    banned: set[int]
    lengths: list[int]
    drafts: list[list[int]]

    def tokens(self) -> list[int]:
        """Those that the example's vocabulary needs."""
        on_edges = [edge.token for edge in self.pattern.edges] if self.pattern else []
        in_drafts = [token for draft in self.drafts for token in draft]
        return [token for token in dict.fromkeys(on_edges + in_drafts) if token >= 0]


def in_tokens(
    examples: Sequence[Example], spelling: Spelling, count: int, lengths: Sequence[Sequence[int]]
) -> list[TokenConstraints]:
    """`lengths` has each candidate's number of words, if the examples have a template or length."""
    found = []
    for at, example in enumerate(examples):
        asked = example.constraints
        pattern, sizes = None, []
        if lengths:
            pattern = Pattern(example, spelling)
            sizes = list(map(pattern.tokens_for, lengths[at], cycle(_SPARE_TOKENS)))
        drafts = _drafts(example, spelling, count, sizes) if asked.draft else []
        banned = spelling.banned_tokens(asked.banned_forms)
        found.append(TokenConstraints(pattern, banned, sizes or [*map(len, drafts)], drafts))
    return found


def _drafts(example: Example, spelling: Spelling, count: int, sizes: list[int]) -> list[list[int]]:
    """Each candidate opens the draft at another place, for the concepts that it lacks."""
    text = example.constraints.draft
    typed = text.rstrip(".!?").split()
    words = [spelling.of(word, first=at == 0) for at, word in enumerate(typed)]
    closing = [*spelling.full_stop, *spelling.closing]
    own = len(spelling.opening) + sum(map(len, words)) + len(closing)
    if own > spelling.longest and text not in (passage.text for passage in example.passages):
        raise RadiError(
            f"the draft '{text[:60]}' takes {own} tokens, and this model writes at most "
            f"{spelling.longest}; shorten it"
        )
    if not sizes:
        unsaid = spelling.pieces_of_unsaid(example, text)
        rooms = islice(cycle(_ROOM_BESIDE_A_CONCEPT if unsaid else _ROOM_IN_A_FULL_DRAFT), count)
        wanted = (own if room is None else own + sum(unsaid) + room for room in rooms)
        least = len(spelling.opening) + 1 + len(closing)
        sizes = [max(min(size, spelling.longest), least) for size in wanted]
    # The end first, where an added phrase most often fits.
    places = random.Random(derive_seed(0, text)).sample(range(len(words)), len(words))
    drafts = []
    for size, place in zip(sizes, cycle([len(words), len(words), *places]), strict=False):
        pieces = [*words[:place], [BLANK] * (size - own), *words[place:]]
        body = [*spelling.opening, *(token for piece in pieces for token in piece)]
        drafts.append([*body[: size - len(closing)], *closing])
    return drafts
