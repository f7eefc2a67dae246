"""A sweep's folder: `sweep.json` lists its cells, and each cell's files say how far it is."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from radi.config.migration import migrated_record
from radi.errors import RadiError
from radi.runs.atomic import write_json

FORMAT_VERSION = 1
MANIFEST = "sweep.json"


@dataclass(frozen=True)
class Cell:
    """One evaluated system at one seed. Paths are relative to the sweep's folder."""

    name: str
    label: str
    """The row of a table. Cells that differ only in their seed share it."""
    settings: dict[str, Any]
    """What this row sets, by dotted key, beyond what all rows share."""
    seed: int
    model: str | None
    """The MODEL that is evaluated; None for one that the sweep trains."""
    run: str | None
    """The run folder that trained the model, if the sweep did. Cells may share one."""
    results: str
    """The folder of `predictions.jsonl` and `metrics.json`."""

    def finished(self, folder: Path) -> bool:
        return (folder / self.results / "metrics.json").is_file()

    def failure(self, folder: Path) -> str | None:
        """Why the last try failed, in a line."""
        note = failure_note(folder, self.name)
        return note.read_text("utf-8") if note.is_file() and not self.finished(folder) else None


@dataclass(frozen=True)
class Manifest:
    name: str
    baseline: str | None
    """The label of the row that the others are tested against."""
    cells: list[Cell]

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST, {"format_version": FORMAT_VERSION, **asdict(self)})


def failure_note(folder: Path, name: str) -> Path:
    return folder / "jobs" / f"{name}.failed"


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        saved = json.loads(path.read_bytes())
        if saved["format_version"] > FORMAT_VERSION:
            raise RadiError(f"{folder}: has sweep format {saved['format_version']}; upgrade radi")
        cells = [Cell(**c | {"settings": migrated_record(c["settings"])}) for c in saved["cells"]]
        return Manifest(saved["name"], saved["baseline"], cells)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RadiError(f"{path}: is damaged; delete it and run `radi sweep` again") from error
