"""What each protocol does to a sentence before the scorers see it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS

from radi.config.evaluation import E2E_PROTOCOL, QA_PROTOCOL
from radi.errors import RadiError
from radi.metrics.java import bundled, run_java
from radi.progress import track

WITH_JAVA = ("coco", E2E_PROTOCOL)
# Each of these ends a line for some Java scorer, which shifts all later sentences.
_LINE_SEPARATOR = re.compile(r"\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


def tokenise(
    protocol: str, predictions: Sequence[str], references: Sequence[Sequence[str]]
) -> tuple[list[str], list[list[str]]]:
    """Predictions and references, each as tokens joined by spaces."""
    sentences = [*predictions, *(reference for group in references for reference in group)]
    tokenised = iter(_TOKENISERS[protocol]([_one_line(sentence) for sentence in sentences]))
    return (
        [next(tokenised) for _ in predictions],
        [[next(tokenised) for _ in group] for group in references],
    )


def _one_line(sentence: str) -> str:
    return _LINE_SEPARATOR.sub(" ", sentence).encode(errors="replace").decode()


@cache
def _spacy_tokenizer() -> Any:
    import spacy

    return spacy.blank("en").tokenizer


def _commongen(sentences: Sequence[str]) -> list[str]:
    documents = _spacy_tokenizer().pipe(track(sentences, "Tokenising"))
    return [" ".join(token.text for token in document).rstrip() for document in documents]


def _coco(sentences: Sequence[str]) -> list[str]:
    program = "the coco protocol's tokenizer"
    jar = bundled("tokenizer/stanford-corenlp-3.4.1.jar")
    main = ["edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"]
    # The closing line shows that no sentence was split or swallowed.
    output = run_java(program, ["-cp", jar, *main], "\n".join([*sentences, "end"])).stdout
    *lines, closing = output.decode(errors="replace").rstrip().split("\n")
    if len(lines) != len(sentences) or closing != "end":
        raise RadiError(
            f"{program} made {len(lines)} lines of {len(sentences)}; use another protocol"
        )
    return [
        " ".join(token for token in line.rstrip().split(" ") if token not in PUNCTUATIONS)
        for line in lines
    ]


def _nlg_eval(sentences: Sequence[str]) -> list[str]:
    return [sentence.strip() for sentence in sentences]


_TOKENISERS: dict[str, Callable[[Sequence[str]], list[str]]] = {
    "commongen": _commongen,
    "coco": _coco,
    E2E_PROTOCOL: _coco,  # BLEU and NIST split the texts themselves.
    "nlg-eval": _nlg_eval,
    QA_PROTOCOL: _nlg_eval,
}
