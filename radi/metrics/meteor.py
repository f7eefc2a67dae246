"""METEOR 1.5: the official program's statistics for each sentence, pooled by its formula."""

from __future__ import annotations

import numpy as np

from radi.metrics.base import Measurement, References, Sentences
from radi.metrics.java import JavaServer, bundled

# The parameters of `-l en`; the stages are exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])
# The columns of a reply. Pairs are (prediction, reference).
_LENGTHS, _FUNCTION_WORDS, _MATCHES = slice(0, 2), slice(2, 4), slice(4, 20)
_CHUNKS, _MATCHED_WORDS = 20, slice(21, 23)
_SEPARATOR = "|||"

_server = JavaServer("METEOR")


def meteor(predictions: Sentences, references: References) -> Measurement:
    jar = bundled("meteor/meteor-1.5.jar")
    replies = _server.ask(
        ["-Xmx2G", "-jar", jar, "-", "-", "-stdio", "-l", "en", "-norm"],
        [_request(*pair) for pair in zip(predictions, references, strict=True)],
    )
    statistics = np.array([reply.split() for reply in replies], dtype=float)
    # A sentence that matches whole and in order is not fragmented.
    whole = (statistics[:, _MATCHED_WORDS] == statistics[:, _LENGTHS]).all(axis=1)
    statistics[whole & (statistics[:, _CHUNKS] == 1), _CHUNKS] = 0
    return Measurement(statistics, _pool)


def _request(prediction: str, references: Sentences) -> str:
    fields = [text.replace(_SEPARATOR, "") for text in ("SCORE", *references, prediction)]
    return f" {_SEPARATOR} ".join(fields)


def _pool(sums: np.ndarray) -> np.ndarray:
    word_weights = np.array([_DELTA, 1 - _DELTA])  # Content words, function words.
    matches = sums[..., _MATCHES].reshape(*sums.shape[:-1], 4, 2, 2)
    matched = np.einsum("...swp,s,w->...p", matches, _STAGE_WEIGHTS, word_weights)
    function_words = sums[..., _FUNCTION_WORDS]
    lengths = _DELTA * (sums[..., _LENGTHS] - function_words) + (1 - _DELTA) * function_words
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = np.moveaxis(matched / lengths, -1, 0)
        f_mean = precision * recall / (_ALPHA * precision + (1 - _ALPHA) * recall)
        fragmentation = sums[..., _CHUNKS] / sums[..., _MATCHED_WORDS].mean(axis=-1)
        return np.nan_to_num(f_mean * (1 - _GAMMA * fragmentation**_BETA))
