"""The folder that a result goes to. One that holds another result is not written over."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from radi.config.keys import flatten
from radi.config.migration import contents_of_result, settings_of_result
from radi.config.schema import Config
from radi.console import notice
from radi.evaluation.contents import changed
from radi.models.keys import settings_read
from radi.runs.atomic import would_be_lost
from radi.runs.checksums import first_changed
from radi.runs.fingerprint import fingerprint
from radi.store import StoredModel, run_of

METRICS = "metrics.json"


class Destination(NamedTuple):
    """All that tells one result from another."""

    stored: StoredModel
    config: Config
    settings: Mapping[str, Any]
    """As metrics.json records them."""
    contents: Mapping[str, str]
    system: str | None = None
    """The system's name, once its weights are loaded."""

    @property
    def name_with_step(self) -> str:
        return f"{self.config.eval.split}-step-{self.settings['step']}"

    def choose(self, out: Path | None, overwrite: bool) -> Path:
        """The user's folder, unless a file there would be lost; without one, the usual folder."""
        if out is None:
            return self._usual()
        own = ["predictions.jsonl", "trace.jsonl", METRICS]
        if self.config.eval.split == "test":
            own.append("predictions.txt")
        present = [out / name for name in own if (out / name).exists()]
        # A kill while the files were being replaced leaves the journal, and no metrics.json.
        torn = any(out.glob("unfinished-*.jsonl")) and not (out / METRICS).exists()
        if present and not (overwrite or torn or self.is_in(out)):
            raise would_be_lost(present[0])
        return out

    def of_training(self, folder: Path) -> Path:
        """`folder` is for a run's latest weights, so the result of earlier ones moves aside."""
        step = settings_of_result(report_in(folder))["step"]
        if step not in (None, self.settings["step"]):
            name = f"{folder.name}-step-{step}"
            names = chain([name], (f"{name}-{n}" for n in count(2)))
            place = next(one for one in map(folder.with_name, names) if not one.exists())
            folder.rename(place)
            notice(f"The result of step {step:,} is now in {place}")
        return self._free(folder)

    def is_in(self, folder: Path) -> bool:
        """Whether `folder` holds this very result, as radi wrote it."""
        report = report_in(folder)
        if not report:
            return False
        system = report.get("system", {}).get("name")
        return (
            self._read(settings_of_result(report)) == self._read(self.settings)
            and (system == self.system or None in (system, self.system))
            and not changed(contents_of_result(report, self.stored.origin), self.contents)
            and not first_changed(folder, report.get("checksums", {}))
        )

    def _usual(self) -> Path:
        """`eval/SPLIT` in the model's run, with a checkpoint's step, and a digest if need be."""
        stored, split = self.stored, self.config.eval.split
        run = None if stored.bare else run_of(stored.name)
        if run is None:
            own = Path(stored.name).absolute().name.replace(":", "-")
            return self._free(Path("runs", "eval", own, split))
        is_a_checkpoint = stored.weights_file and stored.weights_file.suffix == ".ckpt"
        return self._free(run.evaluations / (self.name_with_step if is_a_checkpoint else split))

    def _free(self, first: Path) -> Path:
        if not report_in(first):
            return first
        # A result is known by the settings that it records, whatever digest its folder has.
        for folder in (first, *sorted(first.parent.glob(f"{first.name}-{'[0-9a-f]' * 8}"))):
            if self.is_in(folder):
                return folder
        digests = (fingerprint(self._read(self.settings), self.contents, n)[:8] for n in count())
        folders = (first.with_name(f"{first.name}-{digest}") for digest in digests)
        return next(folder for folder in folders if not report_in(folder))

    def _read(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return settings_read(flatten(settings), self.config, self.stored)


def report_in(folder: Path) -> dict[str, Any]:
    """Its metrics.json; empty if there is none of radi's."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        report = json.loads((folder / METRICS).read_bytes())
        return report if isinstance(report, dict) and "format_version" in report else {}
    return {}
