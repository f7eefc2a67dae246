"""Models and data sets by local folder or by name on the Hugging Face hub.

The cache comes first, so that what was downloaded once works without a network.
"""

from __future__ import annotations

import glob
import json
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from radi.data import configurations
from radi.data.files import ending
from radi.errors import RadiError, first_line
from radi.runs.cache import cache_folder
from radi.runs.fingerprint import fingerprint

SECONDS_TO_ANSWER = 8.0
DATA_FILES = [f"*.{kind}" for kind in ("parquet", "jsonl", "jsonl.gz", "json", "csv", "tsv")]

_HUB_NAME = re.compile(r"(?:\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{40}")
_FILE_ENDINGS = (".jsonl", ".json", ".csv", ".tsv", ".txt", ".parquet", ".src", ".tgt")
_CARD = "README.md"
_NOT_DATA = ("dataset_infos.json", "dataset_info.json", "dataset_dict.json")


def model_file(name: str, filename: str) -> Path:
    """One file of a model."""
    folder = _local_model(name)
    if folder:
        if not (folder / filename).is_file():
            raise RadiError(f"{name} has no {filename}; is it the right folder?")
        return folder / filename
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with _explained(name, filename):
        cached = try_to_load_from_cache(name, filename)
        if cached is None:
            _check_connection()
            cached = hf_hub_download(name, filename)
    if not isinstance(cached, str):  # The cache also remembers which files do not exist.
        raise RadiError(f"the hub model {name} has no {filename}; is it the right model?")
    return Path(cached)


def model_folder(name: str, patterns: Sequence[str], revision: str | None = None) -> Path:
    """A folder with those files of a model that match any of `patterns`, such as `*.json`.

    With a `revision`, it is that commit of the hub's model, and never a local folder.
    """
    if revision is None:
        return _local_model(name) or _snapshot(name, patterns)
    if not (_could_be_on_the_hub(name) and _COMMIT.fullmatch(revision)):
        raise RadiError(f"{name}@{revision} is not a hub name with a commit; check both")
    return _snapshot(name, patterns, revision)


def model_type(name: str) -> str:
    """The architecture that a Transformers model's config.json names."""
    try:
        return str(json.loads(model_file(name, "config.json").read_bytes())["model_type"])
    except (ValueError, KeyError, TypeError) as error:
        raise RadiError(f"{name}: its config.json names no model_type; get it again") from error


def revision_of(name: str, folder: Path) -> str | None:
    """The hub's commit that `model_folder` gave, or None for a local folder."""
    return folder.name if folder != Path(name).expanduser() else None


def dataset_path(name: str, patterns: Sequence[str]) -> Path:
    """A local file or folder as it is, or a folder with the matching files of a hub data set.

    `OWNER/NAME:CONFIGURATION` names one of its configurations.
    """
    if is_hub_dataset(name):
        repository, _, configuration = name.partition(":")
        with _explained(repository, "that data set"):
            return _dataset_folder(repository, configuration, patterns)
    path = Path(name).expanduser()
    if name and path.exists():
        return path
    raise RadiError(f"{name} does not exist; name a file, a folder, a hub data set or `sample`")


def is_hub_dataset(name: str) -> bool:
    """By its form alone; the hub is not asked."""
    repository = str(name).partition(":")[0]
    if not _could_be_on_the_hub(repository) or ending(Path(repository)) in _FILE_ENDINGS:
        return False
    return not Path(name).exists()


def is_missing_folder(name: str) -> bool:
    """Whether a model's name reads as a path, and none is there. The hub is not asked."""
    is_a_path = name.startswith("runs/") or not _could_be_on_the_hub(name)
    return is_a_path and not Path(name).expanduser().is_dir()


def _local_model(name: str) -> Path | None:
    path = Path(name).expanduser()
    if name and path.is_dir():
        return path
    if path.is_file() or not _could_be_on_the_hub(name):
        raise RadiError(f"{name} is neither a folder nor a hub name; check the path")
    return None


def _could_be_on_the_hub(name: str) -> bool:
    return bool(_HUB_NAME.fullmatch(str(name)))


def _snapshot(name: str, patterns: Sequence[str], revision: str | None = None) -> Path:
    from huggingface_hub import snapshot_download

    with _explained(name, "that model"):
        folder, listed = _cached(name, "model", revision)
        present = _matching(_files_in(folder), patterns) if folder else []
        if folder and present:
            if listed:
                is_whole = not _absent(folder, _matching(listed, patterns))
            else:  # Another program's download. A pattern without a file may be optional.
                is_whole = all(_matching(present, [pattern]) for pattern in patterns)
            if is_whole or (not listed and _why_offline()):
                return folder
        _check_connection()
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=list(patterns)))
        if not _matching(_files_in(folder), patterns):
            raise RadiError(f"the hub model {name} has none of {', '.join(patterns)}")
        return folder


def _dataset_folder(name: str, wanted: str, patterns: Sequence[str]) -> Path:
    """It downloads the files of one configuration, and none before it knows which."""
    snapshot, listed = _dataset_listing(name)
    files = [file for file in _matching(listed, patterns) if Path(file).name not in _NOT_DATA]
    if not files:
        raise RadiError(f"the hub data set {name} has none of {', '.join(patterns)}")
    usual = [] if wanted else configurations.in_usual_folders(files)
    if _CARD in listed and (not usual or _absent(snapshot, usual)):
        with suppress(ConnectionError):  # Then the folders tell what a cache without it holds.
            _complete(name, snapshot, [_CARD])
    offered = configurations.configurations(files, _card(snapshot))
    if usual and not configurations.are_rivals(offered, usual):
        _complete(name, snapshot, usual)
        return snapshot
    configuration = configurations.chosen(name, wanted, offered)
    _complete(name, snapshot, list(configuration))
    folder = configurations.own_folder(configuration, files)
    if folder:
        return snapshot / folder
    return _linked(snapshot, configurations.names_by_split(configuration))


def _dataset_listing(name: str) -> tuple[Path, list[str]]:
    """Its folder in the cache, and all its files, whether or not they are there."""
    from huggingface_hub import get_cached_repo_tree, snapshot_download

    folder, listed = _cached(name, "dataset")
    if folder and (listed or _why_offline()):
        return folder, listed or _files_in(folder)
    _check_connection()
    folder = Path(snapshot_download(name, repo_type="dataset", allow_patterns=_CARD))
    return folder, sorted(file.path for file in get_cached_repo_tree(name, repo_type="dataset"))


def _cached(name: str, kind: str, revision: str | None = None) -> tuple[Path | None, list[str]]:
    """A repository's folder in the cache, and the hub's list of its files, where it has them."""
    from huggingface_hub import errors, get_cached_repo_tree, snapshot_download

    repository: dict[str, Any] = {"repo_id": name, "repo_type": kind, "revision": revision}
    folder, listed = None, []
    with suppress(errors.LocalEntryNotFoundError, errors.CachedRepoTreeNotFoundError):
        folder = Path(snapshot_download(**repository, local_files_only=True, ignore_patterns="*"))
        listed = sorted(file.path for file in get_cached_repo_tree(**repository))
    return folder, listed


def _card(snapshot: Path) -> dict[str, Any]:
    from huggingface_hub import metadata_load
    from yaml import YAMLError

    with suppress(OSError, ValueError, YAMLError):
        return metadata_load(snapshot / _CARD) or {}
    return {}


def _absent(snapshot: Path, files: Sequence[str]) -> list[str]:
    return [file for file in files if not (snapshot / file).is_file()]


def _complete(name: str, snapshot: Path, files: Sequence[str]) -> None:
    """From the snapshot's own commit, so that a run's data stays as it was."""
    from huggingface_hub import snapshot_download

    absent = _absent(snapshot, files)
    if absent:
        _check_connection()
        exactly = list(map(glob.escape, absent))
        snapshot_download(name, repo_type="dataset", revision=snapshot.name, allow_patterns=exactly)


def _linked(snapshot: Path, names: dict[str, str]) -> Path:
    folder = cache_folder("datasets", fingerprint(str(snapshot.absolute()), names))
    folder.mkdir(parents=True, exist_ok=True)
    for file, name in names.items():
        with suppress(FileExistsError):
            (folder / name).symlink_to(snapshot.absolute() / file)
    return folder


def _files_in(folder: Path) -> list[str]:
    files = filter(Path.is_file, folder.rglob("*"))
    return sorted(file.relative_to(folder).as_posix() for file in files)


def _matching(files: Sequence[str], patterns: Sequence[str]) -> list[str]:
    from huggingface_hub.utils import filter_repo_objects

    return list(filter_repo_objects(files, allow_patterns=list(patterns)))


def _check_connection() -> None:
    reason = _why_offline()
    if reason:
        raise ConnectionError(reason)


def _why_offline() -> str | None:
    """It tells quickly, where the hub's client would retry, or wait for a silent server."""
    from huggingface_hub import constants, get_session

    if constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set"
    session = get_session()
    reason: str | None = "no connection: timed out"

    def ask() -> None:
        nonlocal reason
        try:
            session.head(constants.ENDPOINT, timeout=SECONDS_TO_ANSWER)  # Any answer will do.
            reason = None
        except Exception as error:
            reason = f"no connection: {first_line(error)}"

    # In a thread, because looking up a host's address heeds no timeout.
    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(SECONDS_TO_ANSWER)
    return reason


@contextmanager
def _explained(name: str, wanted: str) -> Iterator[None]:
    try:
        yield
    except RadiError:
        raise
    except Exception as error:  # The client's errors differ between its versions.
        responses = [getattr(one, "response", None) for one in (error, error.__cause__)]
        statuses = [f"HTTP {one.status_code}" for one in responses if one is not None]
        reason = statuses[0] if statuses else first_line(error)[:200]
        raise RadiError(
            f"{name} is no file or folder here, and the hub did not give {wanted} ({reason}); "
            "check the name, or give the path of a local copy"
        ) from error
