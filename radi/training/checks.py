"""What can be found wrong with a run before it starts."""

from __future__ import annotations

from radi.config.schema import Config, family_fits_task
from radi.errors import RadiError
from radi.training.inputs import pretrains
from radi.training.masked.starting import first_architecture
from radi.training.tracking import check_trackers


def check_settings(config: Config) -> None:
    """Refuse keys that contradict each other."""
    if not family_fits_task(config):
        raise RadiError(
            "training takes data.task=qa and model.family=masked only together; "
            "set both, or start from the recipe spread-cpu"
        )
    if config.model.family == "masked":
        first_architecture(config)
    evaluates = config.eval.every and config.data.holdout and not pretrains(config)
    if evaluates and config.eval.best_by not in (None, *config.eval.metrics):
        raise RadiError(f"eval.best_by={config.eval.best_by} is not in eval.metrics; add it there")
    if config.train.export == "best" and not (evaluates and config.eval.metrics):
        raise RadiError(
            "train.export=best needs holdout scores; set data.holdout and eval.every above 0"
        )
    check_trackers(config)


def advice(config: Config) -> list[str]:
    """What a run can do without, though its user may not mean it to."""
    if config.model.family == "masked":
        return []
    retrieval, notes = config.retrieval, []
    if retrieval.kind != "none" and not (retrieval.corpus or retrieval.index):
        notes.append("retrieval.corpus is unset, so only the training sentences are searched.")
    model = config.model
    from_bert = model.family == "genie" and model.pretrained and not model.genie.pretrained
    if from_bert and not (config.train.init or pretrains(config)):
        notes.append("train.init is unset, so GENIE's pre-trained weights are not used.")
    return notes
