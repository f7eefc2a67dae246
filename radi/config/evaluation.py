"""The names of metrics and scoring protocols."""

QUALITY_METRICS = (
    *(f"bleu{order}" for order in range(1, 5)),
    *("rouge_l", "meteor", "cider", "spice", "coverage"),
)
"""Higher is better, so these can choose a checkpoint."""
METRICS = (*QUALITY_METRICS, "drift", "copy_rate")
PROTOCOLS = ("commongen", "coco", "nlg-eval")

QA_PROTOCOL = "qa"
QA_METRICS = (
    *("precision", "recall", "f1", "exact_match", "drift", "copy_rate", "redundancy"),
    *("rouge1", "rouge_l", "answer_length", "seconds", "tokens_per_second"),
)


def default_metrics(protocol: str) -> list[str]:
    """For scoring given predictions, whose speed is unknown."""
    if protocol == QA_PROTOCOL:
        return [metric for metric in QA_METRICS if metric not in ("seconds", "tokens_per_second")]
    return ["bleu4", "rouge_l", "meteor", "cider", "spice", "coverage"]
