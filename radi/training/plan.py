"""What a run would do, found without training and without writing to its folder."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import nn

from radi.config.keys import with_absolute_paths
from radi.config.retrieval import RetrievalConfig
from radi.config.schema import Config
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.metrics.engine import measure
from radi.models.masked.loader import parameter_count
from radi.retrieval.search import check_retrieval
from radi.runs.folder import RunFolder
from radi.training.checks import advice, check_settings
from radi.training.hardware import resolve_hardware
from radi.training.inputs import Inputs, read_inputs
from radi.training.masked.starting import first_architecture
from radi.training.retriever import retriever_to_train
from radi.training.starting import first_model, resume_step

_TRIAL = Example(("dog",), ("A dog runs.",), passages=(Passage("", "A dog."),))


def plan(config: Config) -> dict[str, Any]:
    """The resolved settings, the size of data and model, and what is missing.

    What is under `missing` would stop the run; `missing_metrics` would only go unreported.
    """
    config = with_absolute_paths(config)
    found: dict[str, Any] = {"settings": dataclasses.asdict(config)}
    found |= dict.fromkeys(("data", "hardware", "parameters", "resumes_from"))
    missing: list[str] = []
    inputs = Inputs("", {})
    with _noting(missing):
        check_settings(config)
    with _noting(missing):
        found["hardware"] = resolve_hardware(config.train, launch=False).describe()
    with _noting(missing):
        check_retrieval(config.retrieval)
    with _noting(missing):
        # The data by itself, so that a missing corpus does not hide missing data.
        inputs = read_inputs(dataclasses.replace(config, retrieval=RetrievalConfig(kind="none")))
        inputs = read_inputs(config)
        found["data"] = inputs.describe()
        folder = RunFolder(Path(config.run.dir).expanduser())
        folder.refuse_foreign_files()
        found["resumes_from"] = resume_step(folder, config, inputs, tidy=False)
    with _noting(missing):
        found["parameters"] = _parameters(config, inputs)
    # A vocabulary built from the data also takes in the passages, which are not retrieved here.
    masked = config.model.family == "masked"
    starts = (config.model.pretrained, config.model.genie.pretrained, config.train.init)
    given = config.model.family == "genie" and any(starts)
    found["parameters_exact"] = config.retrieval.fine_tune or masked or given
    metrics = [] if masked else config.eval.metrics
    trial = measure(_TRIAL.references, [_TRIAL], metrics, config.eval.protocol)
    found["notes"] = advice(config)
    return found | {"missing": list(dict.fromkeys(missing)), "missing_metrics": trial.missing}


def _parameters(config: Config, inputs: Inputs) -> int:
    if config.model.family == "masked":
        return parameter_count(first_architecture(config))
    return sum(weight.numel() for weight in _model(config, inputs).parameters())


def _model(config: Config, inputs: Inputs) -> nn.Module:
    if config.retrieval.fine_tune:
        return retriever_to_train(config)
    model = first_model(config, inputs, inputs.train).model
    model.check_sampling(config.sample)
    return model


@contextmanager
def _noting(missing: list[str]) -> Iterator[None]:
    try:
        yield
    except RadiError as error:
        missing.append(str(error))
