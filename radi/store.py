"""The one store: a run, a checkpoint, a model folder or a hub model as a `StoredModel`."""

from __future__ import annotations

import gzip
import io
import json
import re
import shutil
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radi.bundle import BUNDLE, BUNDLED, within
from radi.config.keys import as_dict
from radi.config.migration import migrated_config, migrated_weights
from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.console import notice, warn
from radi.data.hub import model_folder
from radi.errors import RadiError, first_line
from radi.reading import MAX_EXPANSION, unpacks_too_far
from radi.registry import MODELS
from radi.runs.atomic import atomic_folder, renewed_folder
from radi.runs.checksums import check_weights, checksums_of
from radi.runs.folder import RunFolder

if TYPE_CHECKING:
    from torch import Tensor

    from radi.models.base import Device, Model
    from radi.models.storage import Storage
    from radi.runs.checkpoint import Checkpoint

FORMAT_VERSION = 1
CHANGES_VERSION = 2
"""Of a folder whose weights are changes to those of a hub model."""
CONFIG, SENTENCES = "config.json", "sentences.json.gz"
WEIGHTS, CARD = "model.safetensors", "README.md"
_CHEAP_TO_VERIFY = 4 << 30
_FILE_MANAGERS_OWN = {".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass
class StoredModel:
    """All of a model but its weights, which are read only when it is loaded."""

    family: str
    config: Config
    description: dict[str, Any] = field(default_factory=dict)
    """What the family needs to build its network again."""
    origin: dict[str, Any] = field(default_factory=dict)
    """Step, kind of weights, versions and fingerprints."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The family's own, such as a tokenizer."""
    train_sentences: list[str] = field(default_factory=list)
    """Part of the corpus, so that the model retrieves as it did in training."""
    blocked_references: list[str] = field(default_factory=list)
    """Holdout and dev references, kept only to leave their copies out of the hits."""
    read_weights: Callable[[], dict[str, Tensor]] = dict
    weights_file: Path | None = None
    name: str = ""
    """The MODEL argument that it was opened by."""
    version: int = FORMAT_VERSION
    bare: bool = False
    """Not trained by radi: a pre-trained backbone or a baseline, with default settings."""

    @property
    def storage(self) -> Storage:
        return MODELS[self.family].storage

    def load(self, device: Device = "cpu", config: Config | None = None) -> Model:
        """In evaluation mode. Every weight must fit."""
        try:
            return self.storage.load(self, config or self.config, device).eval()
        except (ValueError, KeyError, TypeError, OSError, RuntimeError) as error:
            raise _damaged(self.name, error) from error

    def small_files(self, checksums: Mapping[str, str] | None = None) -> dict[str, bytes]:
        """A model folder less its weights. Checkpoints embed the same files."""
        description = {
            "format_version": self.version,
            "family": self.family,
            "origin": self.origin,
            "config": as_dict(self.config),
            "model": self.description,
            **({"checksums": checksums} if checksums else {}),
        }
        files = {CONFIG: json.dumps(description, indent=2).encode(), **self.files}
        if SENTENCES in self.storage.file_names:
            sentences = {"train": self.train_sentences, "guarded": self.blocked_references}
            files[SENTENCES] = gzip.compress(json.dumps(sentences).encode(), 4, mtime=0)
        return files


def open_model(name: str | Path, weights: str | None = None) -> StoredModel:
    """With `ema` or `raw` weights. Without a choice: the averaged ones, or those of a folder."""
    path = Path(name).expanduser()
    run = run_of(path)
    if run and path == run.model and not (path / CONFIG).exists():
        path = run.path  # Its family exports in a layout of its own.
    if path.is_file():
        stored = _open_checkpoint(path, weights)
    elif RunFolder(path).exists():
        stored = _open_run(RunFolder(path), weights)
    else:
        check_model(name)
        stored = _open_folder(str(name))
        held = stored.origin.get("weights", weights)
        if weights not in (None, held):
            raise RadiError(
                f"{name}: holds only the {held} weights; for eval.weights={weights}, "
                "name the run folder or a checkpoint"
            )
    return replace(stored, name=str(name))


def check_model(name: str | Path) -> None:
    """Refuse a wrong path before the seconds that importing torch takes."""
    path = Path(name).expanduser()
    if path.exists():
        return
    if path.suffix == ".ckpt":
        raise RadiError(f"{name}: no such checkpoint; check the path")
    if str(name).startswith("runs/"):
        raise RadiError(f"{name}: no such run; check the path")
    model_folder(str(name), [CONFIG])


def run_of(name: str | Path) -> RunFolder | None:
    """The run that a MODEL is, or is a part of."""
    path = Path(name).expanduser()
    paths = (path, path.parent, path.parent.parent) if path.exists() else ()
    return next((run for run in map(RunFolder, paths) if run.exists()), None)


def from_checkpoint(checkpoint: Checkpoint, weights: str | None, path: Path) -> StoredModel:
    stored = _from_files(checkpoint.files, path)
    weights = weights or "ema"
    stored.origin |= {"step": checkpoint.step, "weights": weights}
    stored.read_weights = lambda: checkpoint.raw | (checkpoint.ema if weights == "ema" else {})
    return stored


def new_model_in(folder: Path, family: str, overwrite: bool) -> AbstractContextManager[Path]:
    """The place to write a model to, which then becomes `folder`. The user's files there stay."""
    ours = {CONFIG, WEIGHTS, BUNDLE, *MODELS[family].storage.file_names}
    return renewed_folder(folder, ours, overwrite)


def check_destination(folder: Path) -> None:
    """Refuse an `--out` that holds something else than a model."""
    described = folder / CONFIG
    is_a_model = described.is_file() and b'"format_version"' in described.read_bytes()
    present = {path.name for path in folder.glob("*")} - _FILE_MANAGERS_OWN
    if folder.is_file() or (present and not is_a_model):
        raise RadiError(f"{folder}: holds other files; name a new or empty folder")


def write_folder(
    folder: Path, stored: StoredModel, weights: Mapping[str, Tensor], card: str | None = None
) -> None:
    import safetensors.torch

    with atomic_folder(folder) as partial:
        try:
            tensors = {name: value.cpu().contiguous() for name, value in weights.items()}
            safetensors.torch.save_file(tensors, partial / WEIGHTS)
        except safetensors.SafetensorError as error:
            number = re.search(r"os error (\d+)", str(error))
            raise OSError(number and int(number[1]), first_line(error)) from error
        files = stored.small_files(checksums_of(partial))
        if card is not None:
            files[CARD] = card.encode()
        for name, content in files.items():
            (partial / name).write_bytes(content)
        shutil.copymode(partial / CONFIG, partial / WEIGHTS)


def parsed(
    files: Mapping[str, bytes], name: str, parse: Callable[[bytes], Any], path: object
) -> Any:
    if name not in files:
        raise _lacks(path, name)
    try:
        return parse(files[name])
    except (ValueError, EOFError, OSError, zlib.error, RecursionError) as error:
        raise RadiError(
            f"{path}: its {name} is truncated or damaged ({first_line(error)}); "
            "copy or export the model again"
        ) from error


def _open_checkpoint(path: Path, weights: str | None) -> StoredModel:
    from radi.runs.checkpoint import read_checkpoint

    checkpoint = read_checkpoint(path, verify=path.stat().st_size < _CHEAP_TO_VERIFY)
    return replace(from_checkpoint(checkpoint, weights, path), weights_file=path)


def _open_run(run: RunFolder, weights: str | None) -> StoredModel:
    """The exported model; or, while the run is unfinished, its newest whole checkpoint."""
    from radi.runs.checkpoint import TornCheckpointError

    run.identity()
    steps = run.saved_steps()
    if (run.model / CONFIG).is_file():
        stored = _open_folder(str(run.model))
        if not steps or steps[-1] <= stored.origin["trained_to"]:
            if weights != "raw":
                return stored
            return open_model(run.checkpoint(stored.origin["step"]), "raw")
    for step in reversed(steps):
        try:
            stored = _open_checkpoint(run.checkpoint(step), weights)
        except TornCheckpointError:
            warn(f"{run.checkpoint(step)} is truncated or damaged; trying the one before")
            continue
        if step < stored.config.train.steps or not run.model.exists():
            notice(f"{run.path} has not finished; using its checkpoint of step {step:,}.")
        return stored
    raise RadiError(f"{run.path}: has no checkpoint yet; wait for one, or train again")


def _open_folder(name: str) -> StoredModel:
    def read(*names: str) -> tuple[Path, dict[str, bytes]]:
        folder = model_folder(name, names)
        present = (file for file in names if file != WEIGHTS and (folder / file).is_file())
        return folder, {file: (folder / file).read_bytes() for file in present}

    description = parsed(read(CONFIG)[1], CONFIG, json.loads, name)
    if isinstance(description, dict) and "format_version" not in description:
        config = MODELS["masked"].storage.defaults_for(name, description)
        if config is None:
            raise _lacks(name, "radi model")
        return StoredModel("masked", config, description, bare=True)
    folder, files = read(CONFIG, WEIGHTS, *_family(description, name).storage.file_names)
    read_weights = partial(_read_weights, folder / WEIGHTS, description)
    stored = _from_files(files, name)
    if BUNDLED in str(description["config"].get("retrieval")):
        stored.config = within(model_folder(name, [f"{BUNDLE}/*"]), stored.config)
    return replace(stored, read_weights=read_weights, weights_file=folder / WEIGHTS)


def _family(description: Any, path: object) -> type[Model]:
    """After refusing a description that this radi cannot follow."""
    try:
        version, settings = description["format_version"], description["config"]
        if version not in (FORMAT_VERSION, CHANGES_VERSION):
            raise RadiError(
                f"{path}: has model format {version}, newer than this radi; upgrade radi"
            )
        # radi stores settings resolved. A reference could copy a secret out of the environment.
        if not isinstance(settings, dict) or "${" in str(settings):
            raise RadiError(
                f"{path}: its settings in {CONFIG} are not plain values; export it again"
            )
        with _plugins_named(description):
            return MODELS[description["family"]]
    except (KeyError, TypeError) as error:
        raise _damaged(path, error) from error


def _from_files(files: Mapping[str, bytes], path: object) -> StoredModel:
    description = parsed(files, CONFIG, json.loads, path)
    family = _family(description, path)
    with _plugins_named(description):
        settings = migrated_config(description["config"], str(path))
        config = with_settings(Config(), settings, str(path))
    try:
        stored = StoredModel(
            family.name, config, description.get("model", {}), description["origin"]
        )
        if SENTENCES in family.storage.file_names:
            sentences = parsed(files, SENTENCES, _unzipped_json, path)
            stored.train_sentences = sentences["train"]
            stored.blocked_references = sentences["guarded"]
    except (KeyError, TypeError) as error:
        raise _damaged(path, error) from error
    names = (name for name in family.storage.file_names if name != SENTENCES)
    own = {name: files[name] for name in names if name in files}
    return replace(stored, files=own, name=str(path), version=description["format_version"])


@contextmanager
def _plugins_named(description: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except RadiError as error:
        packages = description.get("origin", {}).get("plugins")
        if packages:
            raise RadiError(
                f"{error}. It was trained with the plugins {', '.join(packages)}"
            ) from error
        raise


def _read_weights(path: Path, description: dict[str, Any]) -> dict[str, Tensor]:
    import safetensors.torch

    if not path.is_file():
        raise _lacks(path.parent, WEIGHTS)
    try:
        weights = safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise RadiError(
            f"{path}: is truncated or damaged ({first_line(error)}); copy it again"
        ) from error
    check_weights(path.with_name(CONFIG), description.get("checksums"))
    return migrated_weights(description["family"], weights)


def _unzipped_json(packed: bytes) -> Any:
    with gzip.open(io.BytesIO(packed)) as file:
        content = bytearray()
        while block := file.read(1 << 20):
            content += block
            if unpacks_too_far(len(packed), len(content)):
                raise ValueError(f"it unpacks to over {MAX_EXPANSION} times its size")
    return json.loads(content)


def _lacks(path: object, name: str) -> RadiError:
    return RadiError(
        f"{path}: has no {name}; name a run folder, a .ckpt file, a folder written by "
        "'radi export' or 'radi import-genie', or a masked language model"
    )


def _damaged(path: object, error: Exception) -> RadiError:
    return RadiError(
        f"{path}: is not a whole radi model ({first_line(error)}); copy or export it again"
    )
