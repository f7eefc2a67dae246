"""Response semantic drift: how far each sentence of an output is from the one before it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any, Protocol

import numpy as np

from radi.errors import RadiError, first_line

_MAY_BREAK = re.compile(r"[.!?\n\u3002\uff01\uff1f]\s*\S")
_LETTER = re.compile(r"[^\W\d_]")


class SentenceEncoder(Protocol):
    name: str

    def encode(self, texts: Sequence[str]) -> np.ndarray: ...


def sentences_of(text: str) -> list[str]:
    """A line's end also ends a sentence. A piece without a letter, such as "1.", is none."""
    text = text.encode(errors="replace").decode()
    pieces = [text]
    if _MAY_BREAK.search(text):  # Most short answers need no spaCy, which is slow to import.
        lines = _sentencizer().pipe(text.splitlines())
        pieces = [sentence.text for line in lines for sentence in line.sents]
    return [piece.strip() for piece in pieces if _LETTER.search(piece)]


def drifts(outputs: Sequence[str], encoder: SentenceEncoder | None) -> list[float]:
    """Each output's mean cosine distance between neighbouring sentences; 0 below two sentences."""
    split = [sentences_of(output) for output in outputs]
    texts = list(dict.fromkeys(text for group in split if len(group) > 1 for text in group))
    vector_of = dict(zip(texts, _unit_vectors(texts, encoder), strict=True)) if texts else {}

    def drift(group: list[str]) -> float:
        vectors = np.array([vector_of[text] for text in group])
        return max(float(np.mean(1 - np.sum(vectors[:-1] * vectors[1:], axis=1))), 0.0)

    return [drift(group) if len(group) > 1 else 0.0 for group in split]


def describe_drift(outputs: Sequence[str], encoder: SentenceEncoder | None) -> dict[str, Any]:
    """The `drift` section of a report."""
    single = sum(len(sentences_of(output)) < 2 for output in outputs)
    return {
        "encoder": encoder.name if encoder else None,
        "splitter": f"line ends, then the English sentencizer of spaCy {version('spacy')}",
        "single_sentence_share": single / max(len(outputs), 1),
    }


def drift_notes(section: dict[str, Any]) -> list[str]:
    share = section["single_sentence_share"]
    if share <= 0.5:
        return []
    return [
        f"Drift means little here: {share:.1%} of the outputs have under two sentences, "
        "and each of those counts as 0."
    ]


def _unit_vectors(texts: Sequence[str], encoder: SentenceEncoder | None) -> np.ndarray:
    if encoder is None:
        raise RadiError("drift needs a sentence encoder; score the predictions with 'radi score'")
    try:
        vectors = np.asarray(encoder.encode(texts), np.float64)
    except (RadiError, RuntimeError) as error:
        raise RadiError(f"the drift encoder cannot be used: {first_line(error)}") from error
    if not np.isfinite(vectors).all():
        raise RadiError(f"{encoder.name} gave vectors that are not finite; choose another encoder")
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


@cache
def _sentencizer() -> Any:
    import spacy

    pipeline = spacy.blank("en")
    pipeline.add_pipe("sentencizer")
    pipeline.max_length = 1 << 30  # The limit guards a parser's memory, and there is none.
    return pipeline
