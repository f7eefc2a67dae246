"""The outputs of an unfinished evaluation, which a restart keeps."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from radi.config.keys import values_of
from radi.config.migration import earlier_journal_identity
from radi.config.schema import Config
from radi.data.records import Example, Output
from radi.models.keys import settings_read
from radi.runs.atomic import write_error
from radi.runs.fingerprint import fingerprint
from radi.store import StoredModel

FORMAT_VERSION = 1
_DECIDING = ("seed", "data.", "retrieval.", "qa.", "masked.", "llm.", "sample.", "eval.split")
# An output's key covers its passages, and scoring comes later.
_NOT_DECIDING = ("retrieval.hits", "qa.drift_encoder")


class Journal:
    """A file of its own for each system and its settings, so that others reuse nothing."""

    def __init__(
        self, folder: Path, stored: StoredModel, system: Mapping[str, Any], config: Config
    ) -> None:
        settings = {
            name: value
            for name, value in settings_read(values_of(config), config, stored).items()
            if name.startswith(_DECIDING) and name not in _NOT_DECIDING
        }
        self._path = folder / _file_name((system, settings))
        name = _file_name(earlier_journal_identity(system, config))
        self._earlier = [folder / name]
        if folder.name.startswith(f"{config.eval.split}-"):
            # An earlier release gave such a folder another ending, or none.
            self._earlier = sorted(folder.parent.glob(f"{config.eval.split}*/{name}"))

    @staticmethod
    def key(example: Example) -> str:
        passages = [passage.text for passage in example.passages]
        return fingerprint(
            example.id, example.query, passages, *example.constraints.given().items()
        )

    def start(self) -> dict[str, Output]:
        """The outputs so far. It fails now, not after the first batch, if it cannot write."""
        self.add({})
        outputs = {}
        files = [file for file in (*self._earlier, self._path) if file.exists()]
        for line in b"\n".join(file.read_bytes() for file in files).splitlines():
            with suppress(ValueError, TypeError, KeyError):  # A line that a kill has torn.
                fields = json.loads(line)["answer"]
                key = fields.pop("key")
                outputs[key] = Output(**fields)
        return outputs

    def add(self, outputs: Mapping[str, Output]) -> None:
        rows = [
            {"format_version": FORMAT_VERSION, "answer": {"key": key, **asdict(one)}}
            for key, one in outputs.items()
        ]
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="ascii") as file:
                # Each line begins with its line end, which also closes a torn one before it.
                file.write("".join("\n" + json.dumps(row) for row in rows))
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise write_error(self._path, error) from error

    def remove(self) -> None:
        for file in (*self._earlier, self._path):
            file.unlink(missing_ok=True)


def _file_name(identity: object) -> str:
    return f"unfinished-{fingerprint(FORMAT_VERSION, identity)}.jsonl"
