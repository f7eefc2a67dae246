"""How much the candidates of one example differ from each other."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from radi.evaluation.overlap import bleu
from radi.text.normalise import normalise


def diversity(candidates: Sequence[Sequence[str]]) -> dict[str, float]:
    """Distinct-n and self-BLEU, x100, over the examples with several candidates.

    Distinct-n is the share of different n-grams among an example's candidates, averaged.
    Self-BLEU is corpus BLEU-4 of each candidate against the others of its example.
    """
    groups = [[normalise(text) for text in group] for group in candidates if len(group) > 1]
    if not groups:
        return {}
    each = [text for group in groups for text in group]
    others = [group[:at] + group[at + 1 :] for group in groups for at in range(len(group))]
    return {
        "distinct1": 100 * fmean(_distinct(group, 1) for group in groups),
        "distinct2": 100 * fmean(_distinct(group, 2) for group in groups),
        "self_bleu4": 100 * bleu(each, others, 4).value,
    }


def _distinct(sentences: Sequence[str], order: int) -> float:
    ngrams = [
        tuple(words[start : start + order])
        for words in map(str.split, sentences)
        for start in range(len(words) - order + 1)
    ]
    return len(set(ngrams)) / max(len(ngrams), 1)
