"""What `import radi` offers. Each function imports its heavy libraries after checking its input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radi.errors import file_errors_explained

if TYPE_CHECKING:
    from radi.config.schema import Config
    from radi.pipeline import Pipeline
    from radi.store import StoredModel

Settings = Mapping[str, Any] | None
"""Config keys, dotted or nested, such as `{"sample.steps": 8}`."""


@file_errors_explained()
def train(recipe: str | Path, settings: Settings = None) -> Path:
    """Train or resume a shipped recipe or a YAML file, and return the run's folder."""
    from radi.config.recipes import load_config, with_settings
    from radi.training.launcher import check_run, train_in_python

    config = with_settings(load_config(str(recipe)), settings or {}, "settings")
    check_run(config, settings or {})
    train_in_python(config)
    return Path(config.run.dir).expanduser()


@file_errors_explained()
def evaluate(
    model: str | Path,
    settings: Settings = None,
    *,
    out: str | Path | None = None,
    recipe: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Generate for a split and score it. The result is what `metrics.json` in `out` holds."""
    stored, config = _to_evaluate(model, settings, recipe)

    from radi.evaluation import evaluator, processes
    from radi.pipeline import Pipeline

    folder = Path(out).expanduser() if out else None
    if config.eval.devices > 1:
        return processes.evaluate_on_devices(stored, config, folder, overwrite)
    return evaluator.evaluate(Pipeline(stored, config), folder, overwrite=overwrite).report


@file_errors_explained()
def evaluate_checkpoints(
    run: str | Path,
    settings: Settings = None,
    *,
    checkpoints: str | Sequence[int] = "all",
    out: str | Path | None = None,
    recipe: str | Path | None = None,
    overwrite: bool = False,
) -> list[dict[str, Any]]:
    """`evaluate` for each of a run's checkpoints, in order of their steps. It resumes."""
    from radi.models.lookup import checkpoints_of

    paths = checkpoints_of(run, checkpoints)
    stored, config = _to_evaluate(paths[-1], settings, recipe)

    from radi.evaluation import checkpoints as each
    from radi.evaluation import processes
    from radi.runs.ranks import Ranks

    folder = Path(out).expanduser() if out else None
    if config.eval.devices > 1:
        return processes.evaluate_on_devices(stored, config, folder, overwrite, paths)
    return each.evaluate_checkpoints(paths, config, folder, Ranks(), overwrite)


def _to_evaluate(
    model: str | Path, settings: Settings, recipe: str | Path | None
) -> tuple[StoredModel, Config]:
    from radi.models.lookup import model_and_settings

    stored, config = model_and_settings(
        model, settings or {}, "evaluate", str(recipe) if recipe else None
    )

    from radi.metrics.scores import warn_of_missing_metrics
    from radi.tasks.base import task_of

    task = task_of(config)
    warn_of_missing_metrics(task.metrics, task.protocol)
    return stored, config


@file_errors_explained()
def score(
    predictions: Sequence[str] | Mapping[Any, Any] | str | Path,
    references: Sequence[Sequence[str] | str] | Mapping[Any, Any] | str | Path,
    settings: Settings = None,
    *,
    metrics: Sequence[str] | None = None,
    protocol: str = "commongen",
    split: str | None = None,
) -> dict[str, Any]:
    """Score sentences, or a file of them, against each one's references, or a data set's."""
    from radi.config.evaluation import default_metrics
    from radi.config.keys import flatten
    from radi.config.recipes import with_settings
    from radi.config.schema import Config
    from radi.evaluation.files import (
        aligned_by_id,
        named_references,
        reference_set,
        score_file,
        scoring_keys,
    )
    from radi.models.keys import warn_of_unread

    given = flatten(settings or {})
    read = scoring_keys(given, protocol)
    warn_of_unread({name: "scoring" for name in given if name not in read})
    outputs, targets = aligned_by_id(predictions, references)
    if isinstance(targets, str | Path):
        targets = named_references([str(targets)])
    return score_file(
        Path(outputs) if isinstance(outputs, str) else outputs,
        *reference_set(targets, split, with_settings(Config(), given, "settings"), protocol),
        [metrics] if isinstance(metrics, str) else metrics or default_metrics(protocol),
    )


@file_errors_explained()
def load(model: str | Path, settings: Settings = None, *, device: str | None = None) -> Pipeline:
    """Load a run folder, a checkpoint, an exported folder or a hub model, in evaluation mode.

    The device is a GPU if there is one.
    """
    from radi.pipeline import open_pipeline

    return open_pipeline(model, settings or {}, device=device)
