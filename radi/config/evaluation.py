"""The `eval` keys, and the names of the scoring protocols."""

from dataclasses import dataclass

from radi.config.fields import Extensible, key
from radi.registry import METRICS

E2E_PROTOCOL = "e2e"
PROTOCOLS = ("commongen", "coco", "nlg-eval", E2E_PROTOCOL)

QA_PROTOCOL = "qa"
QA_METRICS = (
    *("precision", "recall", "f1", "exact_match", "drift", "copy_rate", "redundancy"),
    *("rouge1", "rouge_l", "answer_length", "seconds", "tokens_per_second"),
)


def default_metrics(protocol: str) -> list[str]:
    """For scoring given predictions, whose speed is unknown."""
    if protocol == QA_PROTOCOL:
        return [metric for metric in QA_METRICS if metric not in ("seconds", "tokens_per_second")]
    if protocol == E2E_PROTOCOL:
        return ["bleu4", "nist", "meteor", "rouge_l", "cider", "slot_errors", "exact_names"]
    return ["bleu4", "rouge_l", "meteor", "cider", "spice", "coverage"]


@dataclass
class EvalConfig(Extensible):
    every: int = key(1000, "Steps between evaluations of the holdout; 0 for none.", minimum=0)
    metrics: list[str] = key(
        ["bleu4", "rouge_l", "cider", "coverage"],
        "The metrics, of those that the task has. For `qa`, the default stands for all of its own.",
        choices=METRICS,
    )
    best_by: str | None = key(
        None,
        "The holdout metric that decides the best checkpoint. "
        "Unset or missing: `cider`, else the first metric in which more is better.",
        choices=METRICS,
    )
    protocol: str = key("commongen", "The scoring protocol; `qa` has its own.", choices=PROTOCOLS)
    prediction_column: str | None = key(
        None, "`radi score` and `radi compare` only: the column or field with the predictions."
    )
    limit: int | None = key(None, "Evaluate only the first N examples.", minimum=1)
    split: str = key("dev", "The split of the final evaluation.", choices=("dev", "test"))
    weights: str = key("ema", "Averaged or raw weights.", choices=("ema", "raw"))
    oracle: bool = key(
        False, "Also report best-of-N against the references, as a figure labelled oracle."
    )
    devices: int = key(
        1,
        "GPUs, or else CPU processes, for `radi evaluate`. Training evaluates on its own.",
        minimum=1,
        may_change=True,
    )
    trace: int = key(12, "Examples whose denoising is kept, for the report.", minimum=0)
