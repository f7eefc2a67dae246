"""A run's checkpoints: the one to resume from, the best, and those that stay."""

from __future__ import annotations

from typing import NamedTuple

from radi.config.keys import differences, keys_beside, value_of, values_of, with_absolute_paths
from radi.config.model import SHORTEST
from radi.config.retrieval import FILE
from radi.config.schema import Config
from radi.console import warn
from radi.errors import RadiError
from radi.evaluation.contents import changed, models_learned_from
from radi.metrics.base import metric_class
from radi.models.keys import settings_read
from radi.runs.checkpoint import TornCheckpointError, read_checkpoint
from radi.runs.folder import RunFolder, RunLog
from radi.store import StoredModel, from_checkpoint
from radi.tasks.training_data import TrainingData

_FREE_SECTIONS = ("run.", "eval.", "sample.", "tracking.", "slurm.")
_COMPARED_BY_CONTENT = (
    *("data.path", "data.train_path"),
    *("retrieval.corpus", "retrieval.index", "retrieval.hits"),
)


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
    metric = next((one for one in (config.eval.best_by, *usual) if one in computed), None)
    if metric is None:
        return None
    rows = [row for row in rows if metric in row["scores"]]
    scores = {
        row["step"]: metric_class(metric).direction * row["scores"][metric]
        for row in rows
        if row["step"] in saved and all(row[key] == rows[-1][key] for key in ("protocol", "count"))
    }
    if not scores:
        return None
    best = max(scores, key=lambda step: (scores[step], step))
    return Best(best, metric, scores[best] * metric_class(metric).direction)


def prune(folder: RunFolder, config: Config) -> None:
    """Keep the newest checkpoints and the best."""
    best = best_checkpoint(folder, config)
    if best:
        folder.mark_best(best.step)
    for step in folder.saved_steps()[: -config.train.keep_checkpoints]:
        if not (best and step == best.step):
            folder.checkpoint(step).unlink()


def _refuse_changes(
    folder: RunFolder, stored: StoredModel, config: Config, data: TrainingData
) -> None:
    earlier = with_absolute_paths(stored.config)  # It may hold a path as it was typed.
    changes = _changed_settings(earlier, config)
    if not changes:
        changes = _changed_inputs(earlier, stored.origin["fingerprints"], data)
    if not changes:
        roles = changed(RunLog(folder.log).fingerprints(), models_learned_from(config.train))
        changes = [f"other contents of its {role}" for role in roles]
    if changes:
        raise RadiError(
            f"{folder.path}: was trained with {', and '.join(changes)}; "
            "keep that to resume it, or choose another run.dir"
        )


def _changed_settings(earlier: Config, config: Config) -> list[str]:
    read = settings_read(values_of(earlier), earlier) | settings_read(values_of(config), config)
    return [
        f"{name}={value}, not {value_of(config, name)}"
        for name, value in differences(earlier, config).items()
        if name in read
        and not name.startswith((*_FREE_SECTIONS, *_COMPARED_BY_CONTENT))
        and not keys_beside(name)[name].may_change
        # A length of 0 stands for the one that the run took from its data.
        and (name.removeprefix("model.") not in SHORTEST or value_of(config, name))
    ]


def _changed_inputs(earlier: Config, then: dict[str, str], data: TrainingData) -> list[str]:
    keys = {
        "data": "data.train_path" if earlier.data.train_path else "data.path",
        "corpus": "retrieval.hits" if earlier.retrieval.kind == FILE else "retrieval.corpus",
    }
    return [
        f"other contents of {name} ({value_of(earlier, name)})"
        for kind, name in keys.items()
        if then[kind] != data.fingerprints[kind]
    ]
