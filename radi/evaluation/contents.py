"""The contents behind a result's paths, which tell when it is no longer true. No weights load."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from radi.config.training import TrainConfig
from radi.data.records import Example
from radi.models.baselines import LOCAL, is_baseline
from radi.retrieval.search import hits_fingerprint, models_in_use
from radi.runs.checksums import checksums_of, remembered_fingerprint
from radi.runs.fingerprint import fingerprint
from radi.runs.folder import RunFolder
from radi.store import StoredModel
from radi.tasks.base import Task


def contents_of(task: Task, stored: StoredModel | None, whole: Sequence[Example]) -> dict[str, str]:
    """A digest of each input that is in use. A hub model that radi did not train has none."""
    retrieval, split = task.config.retrieval, task.config.eval.split
    examples = [
        (e.query, e.references, [p.text for p in e.passages], *e.constraints.given().items())
        for e in whole
    ]
    found = {"data": fingerprint(examples), "corpus": task.texts_fingerprint(split)}
    encoders = "".join(map(_of_path, models_in_use(retrieval)))
    found["retriever"] = encoders + hits_fingerprint(retrieval)
    if stored and stored.weights_file:
        found["model"] = remembered_fingerprint(stored.weights_file)
    elif stored:
        found["model"] = _of_path(stored.name.removeprefix(LOCAL))
        train = task.baseline_splits.train if is_baseline(stored.name) else []
        if train:
            found["training data"] = fingerprint([(one.query, one.references) for one in train])
    return {name: digest for name, digest in found.items() if digest}


def models_learned_from(train: TrainConfig) -> dict[str, str]:
    """A digest of `train.init` and of `train.teacher`, where they are local."""
    named = {"starting model": train.init, "teacher": train.teacher}
    found = {role: _of_path(name.removeprefix(LOCAL)) for role, name in named.items() if name}
    return {role: digest for role, digest in found.items() if digest}


def changed(then: object, now: Mapping[str, str]) -> list[str]:
    """The inputs whose contents differ. One that was not recorded counts as the same."""
    recorded = then if isinstance(then, Mapping) else {}
    return [name for name, digest in now.items() if recorded.get(name, digest) != digest]


def _of_path(name: str) -> str:
    path = Path(name).expanduser()
    if path.is_file():
        return remembered_fingerprint(path)
    folder = RunFolder(path).model if RunFolder(path).exists() else path
    if not folder.is_dir():
        return ""
    pickled = checksums_of(folder, [file.name for file in folder.glob("pytorch_model*.bin")])
    return fingerprint([*(checksums_of(folder) | pickled).values()])
