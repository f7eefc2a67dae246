"""The outputs of an unfinished evaluation, which a restart keeps."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from radi.config.keys import all_keys, values_of
from radi.config.schema import Config
from radi.data.records import Example, Output
from radi.runs.atomic import write_error
from radi.runs.fingerprint import fingerprint

FORMAT_VERSION = 1
_DECIDING = ("seed", "data.", "retrieval.", "qa.", "masked.", "llm.", "sample.", "eval.split")
_HARMLESS = (
    "llm.retries",
    "llm.timeout",
    "retrieval.devices",
    "retrieval.hits",
    "qa.drift_encoder",
)
# These count only when they are set, so that a journal from before them keeps its name.
_LATER_KEYS = (
    "sample.wave",
    "sample.clamp",
    "sample.coverage_weight",
    "sample.guidance",
    "sample.draft",
    "sample.strength",
    "sample.beams",
    "sample.extra_word_penalty",
    "data.limit",
    "qa.long_answer_words",
    "masked.min_length",
)


class Journal:
    """A file of its own for each system and its settings, so that others reuse nothing."""

    def __init__(self, folder: Path, system: Mapping[str, Any], config: Config) -> None:
        settings = {
            name: value
            for name, value in values_of(config).items()
            if name.startswith(_DECIDING)
            and name not in _HARMLESS
            and not (name in _LATER_KEYS and value == all_keys()[name].default)
        }
        self._path = folder / f"unfinished-{fingerprint(FORMAT_VERSION, (system, settings))}.jsonl"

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
        for line in self._path.read_bytes().splitlines():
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
        self._path.unlink(missing_ok=True)
