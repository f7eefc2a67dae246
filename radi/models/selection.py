"""Choosing among candidates by likelihood and minimum Bayes risk. No reference is read."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from radi.data.records import Example
from radi.text.inflections import concept_forms, coverage, repeated_content_words
from radi.text.words import FUNCTION_WORDS, NGrams, ngram_counts, normalised_words

_REPEAT_PENALTY = 0.2


def ranked(
    candidates: Sequence[str],
    example: Example,
    passages: Sequence[str],
    log_likelihoods: Sequence[float] = (),
    likelihood_weight: float = 2.0,
    extra_word_penalty: float = 0.0,
) -> list[str]:
    """The different candidates, best first; an empty one only if there is no other.

    The best meets the constraints, is likely, agrees with the passages or the others, uses the
    concepts, adds little to them, and repeats itself least. The earlier one wins a tie.
    """
    written = [candidate for candidate in candidates if candidate]
    if len(set(written)) <= 1:
        return written[:1] or [""]
    likelihood = dict(zip(candidates, log_likelihoods, strict=False))
    grams = [ngram_counts(normalised_words(text)) for text in (*written, *passages)]
    concepts, asked = example.concepts, example.constraints
    given = concept_forms(concepts)

    def score(at: int) -> float:
        # Hypotheses of one search share their beginnings, so their agreement says nothing.
        others = grams[len(written) :] if likelihood else grams[:at] + grams[at + 1 :]
        agreement = sum(_overlap(grams[at], other) for other in others) / max(len(others), 1)
        return (
            agreement
            + likelihood_weight * likelihood.get(written[at], 0.0)
            + coverage(concepts, written[at])
            - _REPEAT_PENALTY * (repeated_content_words(written[at]) + _stutters(written[at]))
            - extra_word_penalty * _extra_words(given, written[at])
        )

    order = sorted(range(len(written)), key=score, reverse=True)
    order.sort(key=lambda at: not asked.met_by(written[at]))
    return list(dict.fromkeys(written[at] for at in order))


def _extra_words(given: set[str], text: str) -> int:
    """Content words beyond the `given` forms. A task without concepts has none."""
    words = normalised_words(text) if given else []
    return sum(word not in given and word not in FUNCTION_WORDS for word in words)


def _stutters(text: str) -> int:
    """Function words said twice in a row, as in "the the"."""
    words = normalised_words(text)
    return sum(word == after and word in FUNCTION_WORDS for word, after in pairwise(words))


def _overlap(first: NGrams, second: NGrams) -> float:
    """The mean F1 of the 1- to 4-grams."""
    scores = [
        2 * (ours & theirs).total() / max(ours.total() + theirs.total(), 1)
        for ours, theirs in zip(first, second, strict=True)
    ]
    return sum(scores) / len(scores)
