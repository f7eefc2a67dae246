"""A run's checkpoints: the one to resume from, the best, and those that stay."""

from __future__ import annotations

from typing import NamedTuple

from radi.config.keys import differences, keys_beside, value_of, with_absolute_paths
from radi.config.model import SHORTEST
from radi.config.retrieval import FILE
from radi.config.schema import Config
from radi.console import warn
from radi.errors import RadiError
from radi.evaluation.contents import changed, models_learned_from
from radi.metrics.base import metric_class
from radi.runs.checkpoint import TornCheckpointError, read_checkpoint
from radi.runs.folder import RunFolder, RunLog
from radi.store import StoredModel, from_checkpoint
from radi.tasks.base import TrainingData

_FREE_SECTIONS = ("run.", "eval.", "sample.", "tracking.", "slurm.")
_COMPARED_BY_CONTENT = {
    "data.path": "data",
    "data.train_path": "data",
    "retrieval.corpus": "corpus",
    "retrieval.index": "corpus",
    "retrieval.hits": "corpus",
}


def resume_step(folder: RunFolder, config: Config, data: TrainingData, tidy: bool = True) -> int:
    """The step of the newest whole checkpoint, or 0. With `tidy`, torn ones are set aside."""
    for step in reversed(folder.saved_steps()):
        path = folder.checkpoint(step)
        try:
            checkpoint = read_checkpoint(path, verify=True)
        except TornCheckpointError:
            warn(f"{path} is truncated or damaged; falling back to the checkpoint before it")
            if tidy:
                path.replace(path.with_suffix(".torn"))
            continue
        _refuse_changes(folder, from_checkpoint(checkpoint, "raw", path), config, data)
        if step > config.train.steps:
            raise RadiError(
                f"{folder.path}: is at step {step}, past train.steps={config.train.steps}; "
                "raise train.steps, or choose another run.dir"
            )
        return step
    if folder.model.exists():
        raise RadiError(
            f"{folder.path}: has a model but no checkpoint to resume; choose another run.dir, "
            f"with train.init={folder.model} to go on from it"
        )
    return 0


class Best(NamedTuple):
    step: int
    metric: str
    score: float


def best_checkpoint(folder: RunFolder, config: Config) -> Best | None:
    """The saved step with the best `eval.best_by`, of those scored as the latest was."""
    saved, rows = folder.saved_steps(), RunLog(folder.log).rows("holdout")
    computed = [metric for row in reversed(rows) for metric in row["scores"]]
    usual = ["cider", *(metric for metric in computed if metric_class(metric).direction > 0)]
    if (metric := next((m for m in (config.eval.best_by, *usual) if m in computed), None)) is None:
        return None
    rows = [row for row in rows if metric in row["scores"]]
    scores = {
        row["step"]: metric_class(metric).direction * row["scores"][metric]
        for row in rows
        if row["step"] in saved and all(row[key] == rows[-1][key] for key in ("protocol", "count"))
    }
    if (best := max(scores, key=lambda step: (scores[step], step), default=None)) is None:
        return None
    return Best(best, metric, scores[best] * metric_class(metric).direction)


def prune(folder: RunFolder, config: Config) -> None:
    """Keep the newest checkpoints and the best."""
    if best := best_checkpoint(folder, config):
        folder.mark_best(best.step)
    for step in folder.saved_steps()[: -config.train.keep_checkpoints]:
        if not (best and step == best.step):
            folder.checkpoint(step).unlink()


def _refuse_changes(
    folder: RunFolder, stored: StoredModel, config: Config, data: TrainingData
) -> None:
    earlier = with_absolute_paths(
        stored.config
    )  # Some runs hold an encoder's path as it was typed.
    changes = [
        f"{name}={value}, not {value_of(config, name)}"
        for name, value in differences(earlier, config).items()
        if not name.startswith((*_FREE_SECTIONS, *_COMPARED_BY_CONTENT))
        and not keys_beside(name)[name].may_change
        and (name.removeprefix("model.") not in SHORTEST or value_of(config, name))
    ]
    changes = changes or [
        f"other contents of {name} ({value_of(earlier, name)})"
        for name in (
            "data.train_path" if earlier.data.train_path else "data.path",
            "retrieval.hits" if earlier.retrieval.kind == FILE else "retrieval.corpus",
        )
        if stored.origin["fingerprints"][kind := _COMPARED_BY_CONTENT[name]]
        != data.fingerprints[kind]
    ]
    then = RunLog(folder.log).fingerprints()
    changes = changes or [
        f"other contents of its {role}" for role in changed(then, models_learned_from(config.train))
    ]
    if changes:
        raise RadiError(
            f"{folder.path}: was trained with {', and '.join(changes)}; "
            "keep that to resume it, or choose another run.dir"
        )
