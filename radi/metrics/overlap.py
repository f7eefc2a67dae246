"""BLEU, ROUGE-L and CIDEr from pycocoevalcap's scorers, n-gram recall, and diversity."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from statistics import fmean

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.cider.cider_scorer import CiderScorer
from pycocoevalcap.rouge.rouge import Rouge

from radi.metrics.base import Measurement, References, Sentences, mean_of
from radi.progress import track
from radi.text.words import ngram_counts, ngrams, normalise

# The official scorer's guards against dividing by zero; they show in the scores of tiny corpora.
_TINY, _SMALL = 1e-15, 1e-9


def bleu(predictions: Sentences, references: References, order: int) -> Measurement:
    """Corpus BLEU with the closest reference length."""
    rows = []
    for prediction, group in zip(track(predictions, "Scoring BLEU"), references, strict=True):
        counts = cook_test(prediction, cook_refs(group, n=order), eff="closest", n=order)
        rows.append([counts["testlen"], counts["reflen"], *counts["correct"], *counts["guess"]])
    return Measurement(np.array(rows, dtype=float), partial(pool_bleu, order=order))


def pool_bleu(sums: np.ndarray, order: int) -> np.ndarray:
    correct, guessed = sums[..., 2 : 2 + order], np.maximum(sums[..., 2 + order :], 0)
    precision = ((correct + _TINY) / (guessed + _SMALL)).prod(axis=-1) ** (1 / order)
    length_ratio = (sums[..., 0] + _TINY) / (sums[..., 1] + _SMALL)
    return precision * np.exp(np.minimum(1 - 1 / length_ratio, 0))


def rouge_l(predictions: Sentences, references: References) -> Measurement:
    scorer = Rouge()
    pairs = zip(track(predictions, "Scoring ROUGE-L"), references, strict=True)
    return mean_of([scorer.calc_score([prediction], group) for prediction, group in pairs])


def cider(predictions: Sentences, references: References) -> Measurement:
    """CIDEr, with document frequencies from all of `references`."""
    if not any(reference.split() for group in references for reference in group):
        return mean_of([0.0] * len(predictions))
    scorer = CiderScorer()
    for prediction, group in zip(track(predictions, "Counting for CIDEr"), references, strict=True):
        scorer.cook_append(prediction, group)
    scorer.compute_doc_freq()
    scorer.ctest = track(scorer.ctest, "Scoring CIDEr")
    return mean_of(scorer.compute_cider())


def ngram_recall(predictions: Sentences, references: References) -> Measurement:
    """The share of a reference's n-grams in the prediction: the mean over n and references."""

    def recall(prediction: str, group: Sequence[str]) -> float:
        ours = ngram_counts(prediction.split())
        return fmean(
            (found & wanted).total() / max(wanted.total(), 1)
            for reference in group
            for found, wanted in zip(ours, ngram_counts(reference.split()), strict=True)
        )

    return mean_of(list(map(recall, track(predictions, "Scoring n-gram recall"), references)))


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
        **{f"distinct{n}": 100 * fmean(_distinct(group, n) for group in groups) for n in (1, 2, 4)},
        "self_bleu4": 100 * bleu(each, others, 4).value,
    }


def _distinct(sentences: Sequence[str], order: int) -> float:
    grams = [gram for sentence in sentences for gram in ngrams(sentence.split(), order)]
    return len(set(grams)) / max(len(grams), 1)
