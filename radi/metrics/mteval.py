"""BLEU and NIST as the E2E challenge's Python script has them, after NIST's mteval-v13a."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from operator import or_

import numpy as np

from radi.data.records import Example
from radi.metrics.base import Measurement, Sentences
from radi.metrics.overlap import pool_bleu
from radi.progress import track
from radi.text.words import ngrams

_NIST_ORDER = 5
_BREVITY = math.log(0.5) / math.log(1.5) ** 2
"""NIST halves the score of outputs that have two thirds of the references' length."""
_MARKUP = {
    "<skipped>": "",
    "-\n": "",
    "\n": " ",
    "&quot;": '"',
    "&amp;": "&",
    "&lt;": "<",
    "&gt;": ">",
}
# In this order, since a match uses up the character beside its mark.
_SPLITS = (
    (re.compile(r"""([!"#$%&()*+/:;<=>?@\[\\\]^_`{|}~])"""), r" \1 "),
    (re.compile(r"([^0-9])([.,])"), r"\1 \2 "),
    (re.compile(r"([.,])([^0-9])"), r" \1 \2"),
    (re.compile(r"(?<=[0-9])-"), " - "),
)

_NGrams = Counter[tuple[str, ...]]


def bleu(predictions: Sentences, examples: Sequence[Example], order: int) -> Measurement:
    rows = []
    for words, references, matches in _matched(predictions, examples, order):
        closest = min(map(len, references), key=lambda size: (abs(size - len(words)), size))
        correct = [
            sum(n for gram, n in matches.items() if len(gram) == at + 1) for at in range(order)
        ]
        rows.append([len(words), closest, *correct, *(len(words) - at for at in range(order))])
    return Measurement(np.array(rows, dtype=float), partial(pool_bleu, order=order))


def nist(predictions: Sentences, examples: Sequence[Example]) -> Measurement:
    """An n-gram's information comes from all the references, also in a resample."""
    matched, seen = list(_matched(predictions, examples, _NIST_ORDER)), _NGrams()
    for reference in (reference for _, references, _ in matched for reference in references):
        seen.update(_ngrams(reference, _NIST_ORDER))
        seen[()] += len(reference)
    rows = np.zeros((len(matched), 2 * _NIST_ORDER + 1))
    for row, (words, references, matches) in zip(rows, matched, strict=True):
        for gram, count in matches.items():
            row[len(gram) - 1] += count * math.log2(seen[gram[:-1]] / seen[gram])
        row[_NIST_ORDER:-1] = len(words) - np.arange(_NIST_ORDER)
        row[-1] = sum(map(len, references)) / len(references)
    return Measurement(rows, _pool_nist)


def _pool_nist(sums: np.ndarray) -> np.ndarray:
    information, guessed = sums[..., :_NIST_ORDER], sums[..., _NIST_ORDER:-1]
    length_ratio = np.minimum(guessed[..., 0] / sums[..., -1], 1)
    means = information / np.where(guessed == 0, 1, guessed)
    return means.sum(axis=-1) * np.exp(_BREVITY * np.log(length_ratio) ** 2)


def _matched(
    predictions: Sentences, examples: Sequence[Example], order: int
) -> Iterator[tuple[list[str], list[list[str]], _NGrams]]:
    for prediction, example in zip(track(predictions, "Matching n-grams"), examples, strict=True):
        words, references = _words(prediction), list(map(_words, example.references))
        allowed = reduce(or_, (_ngrams(reference, order) for reference in references))
        yield words, references, _ngrams(words, order) & allowed


def _ngrams(words: list[str], order: int) -> _NGrams:
    sizes = range(1, order + 1)
    return Counter(gram for n in sizes for gram in ngrams(words, n))


def _words(text: str) -> list[str]:
    """An empty text counts as one word, as in the script."""
    for markup, meaning in _MARKUP.items():
        text = text.replace(markup, meaning)
    text = f" {text} "
    for pattern, spaced in _SPLITS:
        text = pattern.sub(spaced, text)
    return text.lower().split() or [""]
