"""What an index folder holds. `index.json` is written last, so a folder that has it is whole."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from radi.data.files import parse_json
from radi.errors import RadiError
from radi.reading import read_text
from radi.retrieval.analyser import ANALYSER, FIRST_ANALYSER
from radi.retrieval.dense.towers import Tower, Towers
from radi.runs.checksums import first_changed
from radi.runs.fingerprint import file_fingerprint, fingerprint

VERSION = 1
MANIFEST = "index.json"
UNFINISHED = "building.json"


@dataclass(frozen=True)
class Plan:
    """All that decides an index's hits. `corpus` is a fingerprint, `sources` the files' names."""

    kind: str
    corpus: str
    sources: list[str]
    analyser: str | None = None
    towers: Towers | None = None
    memory_gb: float | None = None

    @property
    def identity(self) -> str:
        towers = self.towers and [tower.identity for tower in self.towers]
        parts = (self.kind, self.corpus, self.sources, self.analyser, towers, self.memory_gb)
        return fingerprint(VERSION, *parts)

    @property
    def cache_name(self) -> str:
        """One name for both of BM25's analysers: an index of either serves, and is kept."""
        plan = replace(self, analyser=FIRST_ANALYSER) if self.analyser == ANALYSER else self
        return plan.identity

    def to_json(self) -> dict[str, Any]:
        towers = self.towers and {s: t._asdict() for s, t in self.towers._asdict().items()}
        return {"version": VERSION, **asdict(self), "towers": towers}


@dataclass(frozen=True)
class Index:
    """A whole index. A `foreign` one was built by Pyserini, which records no corpus."""

    folder: Path
    plan: Plan
    passages: int = 0
    sizes: dict[str, int] = field(default_factory=dict)
    foreign: bool = False
    checksums: dict[str, str] = field(default_factory=dict)


def read_index(folder: Path) -> Index:
    """The index in `folder`, after a check that none of its files is missing or has changed."""
    if (folder / MANIFEST).is_file():
        index = read_record(folder / MANIFEST)
        _check_files(index)
        return index
    if (folder / UNFINISHED).is_file():
        raise RadiError(f"the index {folder} is unfinished; run its `radi index` command again")
    commits = sorted(folder.glob("segments_*"))  # Lucene's.
    if commits:
        digest = fingerprint([file_fingerprint(commit) for commit in commits])
        return Index(folder, Plan("lucene", digest, [folder.absolute().name]), foreign=True)
    problem = "is not an index" if folder.exists() else "does not exist"
    raise RadiError(f"{folder} {problem}; build an index with: radi index CORPUS --out DIR")


def _check_files(index: Index) -> None:
    for name, size in index.sizes.items():
        file = index.folder / name
        if not file.is_file():
            raise damaged_index(index.folder, f"{name} is missing")
        if file.stat().st_size != size:
            problem = "is truncated" if file.stat().st_size < size else "has changed"
            raise damaged_index(index.folder, f"{name} {problem}")
    changed = first_changed(index.folder, index.checksums)
    if changed:
        raise damaged_index(index.folder, f"{changed} does not have its checksum")


def read_record(path: Path) -> Index:
    """What `index.json` or `building.json` says."""
    text = read_text(path)
    try:
        saved = parse_json(text, path)
    except RadiError as error:
        raise damaged_index(path.parent, f"{path.name} is truncated or not JSON") from error
    try:
        if saved["version"] > VERSION:
            raise RadiError(f"the index {path.parent} comes from a newer radi; upgrade radi")
        sides = saved["towers"]
        towers = Towers(Tower(**sides["passage"]), Tower(**sides["query"])) if sides else None
        recorded = {key.name: saved[key.name] for key in fields(Plan)}
        plan = replace(Plan(**recorded), towers=towers)
        sizes = {name: int(size) for name, size in saved.get("sizes", {}).items()}
        checksums = dict(saved.get("checksums", {}))
        return Index(path.parent, plan, saved.get("passages", 0), sizes, checksums=checksums)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise RadiError(f"{path} does not describe an index; name another folder") from error


def damaged_index(folder: Path, problem: str) -> RadiError:
    return RadiError(
        f"the index {folder} is damaged ({problem}); copy it again, or delete it and build it again"
    )
