"""Reports on given predictions, from the metric engine."""

from radi.config.evaluation import QA_METRICS, EvalConfig
from radi.config.schema import Config
from radi.data.records import Output
from radi.metrics.base import Scoring
from radi.metrics.outputs import output_sections
from radi.metrics.scores import measure, score_report
from radi.registry import TASKS


def score(predictions, examples, *, metrics, protocol="commongen", encoder=None, **labels):
    scoring = Scoring(predictions, examples, protocol, encoder)
    return score_report(scoring, measure(scoring, metrics), **labels)


def assess(predictions, candidates, examples, *, filtered, removed_hits, oracle=False, **options):
    """With the sections that an evaluation of sentences adds."""
    groups = candidates or [()] * len(predictions)
    outputs = [Output(text, candidates=own) for text, own in zip(predictions, groups, strict=True)]
    report = score(predictions, examples, **options) | ({} if filtered else {"unfiltered": True})
    config = EvalConfig(oracle=oracle)
    scoring = Scoring(predictions, examples, report["protocol"], None, outputs, config)
    return report | output_sections(report, scoring, filtered, removed_hits)


def score_answers(answers, questions, encoder, outputs=(), data=""):
    """The report, and each metric's value for each question."""
    scoring = Scoring(answers, questions, "qa", encoder, outputs)
    measured = measure(scoring, QA_METRICS)
    report = {"task": "qa"} | score_report(scoring, measured, data=data)
    scoring.outputs = ()
    report |= TASKS["qa"](Config()).sections(report, scoring, measured, 0)
    return report, {name: one.by_example() for name, one in measured.measurements.items()}
