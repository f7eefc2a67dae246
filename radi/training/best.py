"""The best checkpoint, read from the log's holdout rows, and which checkpoints stay."""

from __future__ import annotations

from radi.config.evaluation import QUALITY_METRICS
from radi.config.schema import Config
from radi.runs.folder import RunFolder, RunLog

_RANKING = (*QUALITY_METRICS, "f1")


def best_step(folder: RunFolder, config: Config) -> int | None:
    """The saved step with the highest `eval.best_by`, of those scored as the latest was."""
    saved, rows = folder.saved_steps(), RunLog(folder.log).rows("holdout")
    computed = [metric for row in reversed(rows) for metric in row["scores"] if metric in _RANKING]
    metric = next((m for m in (config.eval.best_by, "cider", *computed) if m in computed), None)
    rows = [row for row in rows if metric in row["scores"]]
    scores = {
        row["step"]: row["scores"][metric]
        for row in rows
        if row["step"] in saved and all(row[key] == rows[-1][key] for key in ("protocol", "count"))
    }
    return max(scores, key=lambda step: (scores[step], step), default=None)


def prune(folder: RunFolder, config: Config) -> None:
    """Keep the newest checkpoints and the best."""
    best = best_step(folder, config)
    if best is not None:
        folder.mark_best(best)
    for step in folder.saved_steps()[: -config.train.keep_checkpoints]:
        if step != best:
            folder.checkpoint(step).unlink()


def step_to_export(folder: RunFolder, config: Config) -> int:
    best = best_step(folder, config) if config.train.export == "best" else None
    return best or config.train.steps
