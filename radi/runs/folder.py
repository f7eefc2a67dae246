"""The layout of a run folder, the lock that gives it one writer, and its log."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from radi.config.schema import Config
from radi.errors import RadiError
from radi.runs import atomic

FORMAT_VERSION = 1
Row = dict[str, Any]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.marker = path / "run.json"
        self.config = path / "config.yaml"
        self.log = path / "log.jsonl"
        self.checkpoints = path / "checkpoints"
        self.best = self.checkpoints / "best.ckpt"
        self.model = path / "model"
        self.evaluations = path / "eval"

    def exists(self) -> bool:
        return self.marker.is_file()

    def checkpoint(self, step: int) -> Path:
        return self.checkpoints / f"step-{step:07}.ckpt"

    def saved_steps(self) -> list[int]:
        names = (path.stem.removeprefix("step-") for path in self.checkpoints.glob("step-*.ckpt"))
        return sorted(int(name) for name in names if name.isdecimal())

    def mark_best(self, step: int) -> None:
        """Point `best.ckpt` at a step, where the file system has symbolic links."""
        link = self.checkpoints / f".best{atomic.PARTIAL_SUFFIX}"
        with suppress(OSError):
            link.unlink(missing_ok=True)
            link.symlink_to(self.checkpoint(step).name)
            link.replace(self.best)

    def identity(self) -> dict[str, Any]:
        """The contents of run.json: the format's version and the run's id."""
        try:
            identity = json.loads(self.marker.read_bytes())
            version = identity["format_version"]
        except (ValueError, KeyError, TypeError) as error:
            raise RadiError(f"{self.marker}: is not radi's; choose another run.dir") from error
        if version != FORMAT_VERSION:
            raise RadiError(f"{self.path}: has run format {version}; upgrade radi")
        return identity

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for this job. The system frees it when the process ends, in any way."""
        self.refuse_foreign_files()
        with atomic.exclusive(self.path / ".lock", "writing this run", "choose another run.dir"):
            if not self.exists():
                identity = {"format_version": FORMAT_VERSION, "id": uuid4().hex[:12]}
                atomic.write_json(self.marker, identity)
            self.identity()
            for folder in (self.path, self.checkpoints):
                for leftover in folder.glob(f".*{atomic.PARTIAL_SUFFIX}"):
                    atomic.remove_partial(leftover)
            yield

    def refuse_foreign_files(self) -> None:
        ours = (self.config, self.log, self.checkpoints, self.model, self.evaluations)
        taken = [path.name for path in ours if path.exists()]
        if taken and not self.exists():
            raise RadiError(
                f"{self.path}: is not a run folder, yet holds {taken[0]}; choose another run.dir"
            )


class RunLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def rows(self, event: str | None = None) -> list[Row]:
        """The rows of one kind, or all. A line that a kill cut short is passed over."""
        rows = []
        for line in self.path.read_bytes().splitlines() if self.path.exists() else []:
            with suppress(ValueError):
                rows.append(json.loads(line))
        return [row for row in rows if event is None or row.get("event") == event]

    def append(self, row: Row) -> None:
        try:
            with self.path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(row) + "\n")
        except OSError as error:
            raise atomic.write_error(self.path, error) from error

    def fingerprints(self) -> dict[str, str]:
        """Of the inputs that the run was started with."""
        recorded = (row.get("fingerprints", {}) for row in self.rows("start"))
        return {name: digest for digests in recorded for name, digest in digests.items()}

    def rewind(self, step: int) -> None:
        """Drop the rows after `step`, whose work is about to be done again."""
        kept = [row for row in self.rows() if row.get("step", 0) <= step]
        atomic.write_text(self.path, "".join(json.dumps(row) + "\n" for row in kept))


def run_folder(config: Config) -> RunFolder:
    return RunFolder(Path(config.run.dir).expanduser())
