"""What `import radi` offers. Each function imports its heavy libraries after checking its input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radi.errors import file_errors_explained

if TYPE_CHECKING:
    from radi.generation.answerer import Answerer
    from radi.generation.loaded import DiffusionGenerator

Settings = Mapping[str, Any] | None
"""Config keys, dotted or nested, such as `{"sample.steps": 8}`."""


@file_errors_explained()
def train(recipe: str | Path, settings: Settings = None) -> Path:
    """Train or resume a shipped recipe or a YAML file, and return the run's folder."""
    from radi.config.recipes import load_config, with_settings
    from radi.training.launch import check_run, train_in_python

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
) -> dict[str, Any]:
    """Generate for a split and score it. The result is what `metrics.json` in `out` holds."""
    from radi.generation.preflight import check_model

    check_model(model, settings or {})
    from radi.generation.any_model import evaluate_model

    folder, name = Path(out).expanduser() if out else None, str(recipe) if recipe else None
    return evaluate_model(str(model), settings or {}, name, folder).report


@file_errors_explained()
def score(
    predictions: Sequence[str] | str | Path,
    references: Sequence[Sequence[str] | str] | str | Path,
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
    from radi.config.unread import unread_in_scoring, warn_of_unread
    from radi.evaluation.files import score_file
    from radi.evaluation.references import reference_set
    from radi.retrieval.dense.towers import LazyEncoder

    config = with_settings(Config(), settings or {}, "settings")
    warn_of_unread(flatten(settings or {}), unread_in_scoring(protocol))
    return score_file(
        Path(predictions) if isinstance(predictions, str) else predictions,
        reference_set(references, split, protocol, config),
        metrics=[metrics] if isinstance(metrics, str) else metrics or default_metrics(protocol),
        protocol=protocol,
        encoder=LazyEncoder(config.qa.drift_encoder),
    )


@file_errors_explained()
def load(
    model: str | Path, settings: Settings = None, *, device: str | None = None
) -> DiffusionGenerator | Answerer:
    """Load a run folder, a checkpoint, an exported folder or a hub model, in evaluation mode.

    The device is a GPU if there is one.
    """
    from radi.generation.preflight import check_model

    check_model(model, settings or {})
    from radi.generation.answerer import Answerer
    from radi.generation.loaded import load_generator
    from radi.generation.masked import is_masked_model
    from radi.generation.systems import open_masked

    if is_masked_model(model):
        return Answerer(open_masked(str(model), settings or {}, None, device))
    return load_generator(model, settings or {}, device=device)
