"""The folder that a result goes to. One that holds another result is not written over."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from radi.config.keys import all_keys, flatten
from radi.console import notice
from radi.evaluation.contents import changed
from radi.runs.atomic import would_be_lost
from radi.runs.checksums import first_changed
from radi.runs.fingerprint import fingerprint
from radi.store import StoredModel, run_of

METRICS = "metrics.json"
_OPERATIONAL = ("llm.concurrency", "llm.retries", "llm.timeout", "retrieval.devices")


class Destination(NamedTuple):
    """All that tells one result from another."""

    stored: StoredModel
    system: Mapping[str, Any]
    settings: Mapping[str, Any]
    contents: Mapping[str, str]

    @property
    def name_with_step(self) -> str:
        return f"{self.settings['eval']['split']}-step-{self.settings['step']}"

    def named(self, out: Path) -> Path:
        """The user's folder, unless a file there would be lost."""
        own = ["predictions.jsonl", "trace.jsonl", METRICS]
        if self.settings["eval"]["split"] == "test":
            own.append("predictions.txt")
        present = [out / name for name in own if (out / name).exists()]
        # A kill while the files were being replaced leaves the journal, and no metrics.json.
        torn = any(out.glob("unfinished-*.jsonl")) and not (out / METRICS).exists()
        if present and not (torn or self.is_in(out)):
            raise would_be_lost(present[0])
        return out

    def usual(self) -> Path:
        """`eval/SPLIT` in the model's run, with a checkpoint's step, and a digest if need be."""
        stored, split = self.stored, self.settings["eval"]["split"]
        run = None if stored.bare else run_of(stored.name)
        own = Path(stored.name).absolute().name.replace(":", "-")
        first = (run.evaluations if run else Path("runs", "eval", own)) / split
        if run and stored.weights_file and stored.weights_file.suffix == ".ckpt":
            first = first.with_name(self.name_with_step)
        return self._free(first)

    def of_training(self, folder: Path) -> Path:
        """`folder` is for a run's latest weights, so the result of earlier ones moves aside."""
        step = _step_of(_report_in(folder))
        if step not in (None, self.settings["step"]):
            name = f"{folder.name}-step-{step}"
            names = chain([name], (f"{name}-{n}" for n in count(2)))
            place = next(one for one in map(folder.with_name, names) if not one.exists())
            folder.rename(place)
            notice(f"The result of step {step:,} is now in {place}")
        return self._free(folder)

    def is_in(self, folder: Path) -> bool:
        """Whether `folder` holds this very result, as radi wrote it."""
        if not (earlier := _report_in(folder)):
            return False
        # What an earlier radi's result leaves unsaid was the default, or as in training.
        now, system = flatten(self.settings), earlier.get("system", {})
        defaults = {name: key.default for name, key in all_keys().items() if name in now}
        saved = flatten(earlier.get("settings", {})) | {"step": _step_of(earlier)}
        corpus = self.stored.origin.get("fingerprints", {}).get("corpus")
        return (
            defaults | saved | {name: now[name] for name in _OPERATIONAL if name in now} == now
            and system.get("name", self.system["name"]) == self.system["name"]
            and not changed(
                earlier.get("fingerprints", corpus and {"corpus": corpus}), self.contents
            )
            and not first_changed(folder, earlier.get("checksums", {}))
        )

    def _free(self, first: Path) -> Path:
        def with_digest(*parts: object) -> Path:
            return first.with_name(f"{first.name}-{fingerprint(*parts)[:8]}")

        usual = [first, with_digest(self.settings), with_digest(self.settings, self.contents)]
        numbered = (with_digest(self.settings, self.contents, n) for n in count(1))
        for folder in chain(usual, numbered):
            if not _report_in(folder) or self.is_in(folder):
                break
        return folder


def _report_in(folder: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        report = json.loads((folder / METRICS).read_bytes())
        return report if isinstance(report, dict) and "format_version" in report else {}
    return {}


def _step_of(report: Mapping[str, Any]) -> int | None:
    return report.get("settings", {}).get("step", report.get("system", {}).get("step"))
