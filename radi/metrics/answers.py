"""The scores of one answer."""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence

from radi.data.records import Passage

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_ROUGE_WORD = re.compile(r"[a-z0-9]+")

_Words = Sequence[str]


def answer_words(text: str) -> list[str]:
    """The words as SQuAD's scorer sees them: lower case, no punctuation, no articles."""
    return _ARTICLE.sub(" ", text.lower().translate(_PUNCTUATION)).split()


def answer_scores(prediction: str, references: Sequence[str]) -> dict[str, float]:
    """Each score from 0 to 1, against the reference that suits it best; none without references.

    `f1` and `exact_match` are those of SQuAD 1.1. `rouge1` and `rouge_l` are the F-measures of
    Google's rouge-score, without stemming.
    """
    each = [_against(prediction, reference) for reference in references]
    return {name: max(one[name] for one in each) for name in each[0]} if each else {}


def copy_rate(prediction: str, passages: Iterable[Passage]) -> float:
    """The share of the words, repeats included, that occur in the passages."""
    words = answer_words(prediction)
    known = {word for passage in passages for word in answer_words(passage.text)}
    return sum(word in known for word in words) / len(words) if words else 0.0


def holds_answer(passages: Iterable[Passage], references: Sequence[str]) -> bool:
    """Whether some passage has the words of some reference in a row."""
    answers = [f" {' '.join(words)} " for words in map(answer_words, references) if words]
    texts = (f" {' '.join(answer_words(passage.text))} " for passage in passages)
    return any(answer in text for text in texts for answer in answers)


def redundancy(prediction: str) -> float:
    """The share of the words that repeat an earlier one."""
    words = answer_words(prediction)
    return 1 - len(set(words)) / len(words) if words else 0.0


def _against(prediction: str, reference: str) -> dict[str, float]:
    ours, theirs = answer_words(prediction), answer_words(reference)
    shared = _shared(ours, theirs)
    first, second = (_ROUGE_WORD.findall(text.lower()) for text in (prediction, reference))
    return {
        "precision": shared / len(ours) if shared else 0.0,
        "recall": shared / len(theirs) if shared else 0.0,
        "f1": _f_measure(shared, ours, theirs),
        "exact_match": float(ours == theirs),
        "rouge1": _f_measure(_shared(first, second), first, second),
        "rouge_l": _f_measure(_longest_common_subsequence(first, second), first, second),
    }


def _shared(first: _Words, second: _Words) -> int:
    return (Counter(first) & Counter(second)).total()


def _f_measure(shared: int, first: _Words, second: _Words) -> float:
    return 2 * shared / (len(first) + len(second)) if shared else 0.0


def _longest_common_subsequence(first: _Words, second: _Words) -> int:
    """Twice as fast as pycocoevalcap's, which counts for long answers."""
    above = [0] * (len(second) + 1)
    for word in first:
        row = [0]
        for at, other in enumerate(second):
            row.append(above[at] + 1 if word == other else max(row[at], above[at + 1]))
        above = row
    return above[-1]
