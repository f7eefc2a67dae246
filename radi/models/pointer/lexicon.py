"""Whole words: how common each is, its word pieces, and its fixed code.

Any word has pieces and a code, so that one never seen in training can still be copied.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from radi.models.continuous.tokenizer import UNK
from radi.runs.fingerprint import derive_seed
from radi.text.words import FUNCTION_WORDS, GLUE, split_verbatim, split_words

END = "</s>"
"""Closes every sentence. No text splits into it."""
CODE_WIDTH = 64
CODE_NORM = 8.0
_MAY_REPEAT = FUNCTION_WORDS | {END}
_UNSEEN_COUNT = 0.2
_MOST_WORDS = 50_000
_MOST_REMEMBERED = 200_000


def count_words(sentences: Iterable[str], verbatim: bool = False) -> dict[str, int]:
    """Words and their counts, commonest first."""
    split = split_verbatim if verbatim else split_words
    counts = Counter(word for sentence in sentences for word in (*split(sentence), END))
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_MOST_WORDS])


class Lexicon:
    def __init__(self, counts: dict[str, int], tokenizer: Tokenizer) -> None:
        self.counts = counts
        self._tokenizer = tokenizer
        self._unknown = tokenizer.token_to_id(UNK) or 0
        self._total = max(sum(counts.values()), 1)
        self._ids = {word: index for index, word in enumerate(counts, start=1)}
        self._spelled: dict[str, tuple[list[int], np.ndarray]] = {}

    def tensors(self, words: Sequence[str]) -> dict[str, Any]:
        """What the network needs to know about each of `words`. Id 0 is any unseen word."""
        pieces, codes = zip(*map(self._spell, words), strict=True)
        counts = np.array([self.counts.get(word, _UNSEEN_COUNT) for word in words], np.float32)
        return {
            "word_ids": torch.tensor([self._ids.get(word, 0) for word in words]),
            "pieces": torch.tensor([piece for spelling in pieces for piece in spelling]),
            "piece_offsets": torch.tensor([0, *map(len, pieces[:-1])]).cumsum(0),
            "codes": torch.from_numpy(np.stack(codes)),
            "unigram": torch.from_numpy(counts / np.float32(self._total)),
            "is_function_word": torch.tensor([word.lower() in _MAY_REPEAT for word in words]),
        }

    def _spell(self, word: str) -> tuple[list[int], np.ndarray]:
        if word not in self._spelled:
            if len(self._spelled) >= _MOST_REMEMBERED:
                self._spelled.clear()
            pieces = self._tokenizer.encode(word.strip(GLUE)).ids or [self._unknown]
            self._spelled[word] = pieces, _code(word)
        return self._spelled[word]


def _code(word: str) -> np.ndarray:
    # Signs from a hash, not draws from a generator: a stored model needs these codes for ever.
    seeds = [derive_seed("code", word, half) & 0xFFFFFFFF for half in range(CODE_WIDTH // 32)]
    bits = np.unpackbits(np.array(seeds, dtype="<u4").view(np.uint8))
    return (2 * bits.astype(np.float32) - 1) * (CODE_NORM / CODE_WIDTH**0.5)
