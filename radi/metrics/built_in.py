"""radi's own metrics, and those that it takes from the official scorers."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from radi.config.evaluation import E2E_PROTOCOL, PROTOCOLS, QA_PROTOCOL
from radi.data.records import Example
from radi.errors import RadiError
from radi.metrics import answers, meteor, mteval, overlap, slots, spice
from radi.metrics.base import Measurement, Metric, Scoring, mean_of
from radi.metrics.corenlp import installed_jars
from radi.metrics.drift import drifts
from radi.metrics.java import java_command
from radi.metrics.protocols import WITH_JAVA
from radi.text.inflections import coverage

_answer_scores = lru_cache(1 << 16)(answers.answer_scores)  # Six metrics share them.


class _Tokenised(Metric):
    protocols: tuple[str, ...] = PROTOCOLS

    def check(self, protocol: str) -> None:
        if self.slow or protocol in WITH_JAVA:
            java_command()


class Bleu4(_Tokenised):
    title, order = "BLEU-4", 4

    def check(self, protocol: str) -> None:
        if protocol != E2E_PROTOCOL:
            super().check(protocol)

    def measure(self, scoring: Scoring) -> Measurement:
        if scoring.protocol == E2E_PROTOCOL:
            return mteval.bleu(scoring.predictions, scoring.examples, self.order)
        return overlap.bleu(*scoring.tokenised, self.order)


class Bleu1(Bleu4):
    title, order = "BLEU-1", 1


class Bleu2(Bleu4):
    title, order = "BLEU-2", 2


class Bleu3(Bleu4):
    title, order = "BLEU-3", 3


class _OfE2E(Metric):
    protocols: tuple[str, ...] = (E2E_PROTOCOL,)


class Nist(_OfE2E):
    title, scale = "NIST", 1

    def measure(self, scoring: Scoring) -> Measurement:
        return mteval.nist(scoring.predictions, scoring.examples)


class SlotErrors(_OfE2E):
    title, direction, needs_references = "Slot errors", -1, False

    def measure(self, scoring: Scoring) -> Measurement:
        return slots.slot_errors(scoring.predictions, scoring.examples)


class ExactNames(_OfE2E):
    title, needs_references = "Exact names", False

    def measure(self, scoring: Scoring) -> Measurement:
        return slots.exact_names(scoring.predictions, scoring.examples)


class Meteor(_Tokenised):
    title, slow = "METEOR", True

    def measure(self, scoring: Scoring) -> Measurement:
        return meteor.meteor(*scoring.tokenised)


class Cider(_Tokenised):
    title, scale = "CIDEr", 10

    def measure(self, scoring: Scoring) -> Measurement:
        return overlap.cider(*scoring.tokenised)


class NgramRecall(_Tokenised):
    title = "N-gram recall"

    def measure(self, scoring: Scoring) -> Measurement:
        return overlap.ngram_recall(*scoring.tokenised)


class Spice(_Tokenised):
    title, slow = "SPICE", True

    def check(self, protocol: str) -> None:
        super().check(protocol)
        installed_jars()

    def measure(self, scoring: Scoring) -> Measurement:
        return spice.spice(*scoring.tokenised)


class Coverage(Metric):
    title, protocols = "Coverage", PROTOCOLS

    def measure(self, scoring: Scoring) -> Measurement:
        bare = sum(not example.concepts for example in scoring.examples)
        if bare:
            raise RadiError(f"{bare} of {len(scoring.examples)} examples have no concepts to cover")
        return super().measure(scoring)

    def score(self, prediction: str, example: Example) -> float:
        return coverage(example.concepts, prediction)


class ConstraintsMet(Metric):
    """Of the examples with a template, a length or banned words, those that meet all of theirs."""

    title, protocols, needs_references = "Constraints met", PROTOCOLS, False

    def measure(self, scoring: Scoring) -> Measurement:
        asked = [example.constraints for example in scoring.examples]
        if not any(one.checkable for one in asked):
            raise RadiError("no example has a template, a length or banned words")
        pairs = zip(asked, scoring.predictions, strict=True)
        counts = [(one.checkable and one.met_by(text), one.checkable) for one, text in pairs]
        return Measurement(np.array(counts, float), lambda n: n[..., 0] / np.maximum(n[..., 1], 1))


class _OfAnswers(Metric):
    protocols: tuple[str, ...] = (QA_PROTOCOL,)

    def score(self, prediction: str, example: Example) -> float:
        return _answer_scores(prediction, tuple(example.references))[self.name]


class Precision(_OfAnswers):
    title = "Precision"


class Recall(_OfAnswers):
    title = "Recall"


class F1(_OfAnswers):
    title = "F1"


class ExactMatch(_OfAnswers):
    title = "Exact match"


class Rouge1(_OfAnswers):
    title = "ROUGE-1"


class RougeL(_Tokenised, _OfAnswers):
    """Answers have rouge-score's definition, and sentences that of COCO's scorer."""

    title, protocols = "ROUGE-L", Metric.protocols

    def measure(self, scoring: Scoring) -> Measurement:
        if scoring.protocol == QA_PROTOCOL:
            return super().measure(scoring)
        return overlap.rouge_l(*scoring.tokenised)


class Drift(Metric):
    title, direction, needs_references = "Drift", -1, False

    def measure(self, scoring: Scoring) -> Measurement:
        return mean_of(drifts(scoring.predictions, scoring.encoder))


class CopyRate(Metric):
    title, direction, needs_references = "Copy rate", 0, False

    def measure(self, scoring: Scoring) -> Measurement:
        if not any(example.passages for example in scoring.examples):
            raise RadiError("there are no passages to copy from")
        return super().measure(scoring)

    def score(self, prediction: str, example: Example) -> float:
        return answers.copy_rate(prediction, example.passages)


class Redundancy(_OfAnswers):
    title, direction, needs_references = "Redundancy", -1, False

    def score(self, prediction: str, example: Example) -> float:
        return answers.redundancy(prediction)


class AnswerLength(_OfAnswers):
    title, scale, direction, needs_references = "Words", 1, 0, False

    def score(self, prediction: str, example: Example) -> float:
        return len(prediction.split())


class Seconds(_OfAnswers):
    title, scale, direction, needs_references = "Seconds", 1, -1, False

    def measure(self, scoring: Scoring) -> Measurement:
        if not scoring.outputs:
            raise RadiError("the answers were not timed")
        return mean_of([output.seconds or 0 for output in scoring.outputs])


class TokensPerSecond(_OfAnswers):
    title, scale, needs_references = "Tokens/s", 1, False

    def measure(self, scoring: Scoring) -> Measurement:
        outputs = scoring.outputs
        if not outputs or any(o.generated_tokens is None or not o.seconds for o in outputs):
            raise RadiError("the system does not count its tokens")
        return mean_of([(o.generated_tokens or 0) / (o.seconds or 1) for o in outputs])
