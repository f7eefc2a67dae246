"""The answers of an unfinished evaluation, which a restart keeps."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from radi.runs.atomic import write_error
from radi.runs.fingerprint import fingerprint

FORMAT_VERSION = 1


class Answer(NamedTuple):
    """`key` names the question with its passages. The costs are its share of its batch's."""

    key: str
    prediction: str
    passages_read: int
    truncated: bool
    seconds: float
    generated_tokens: float | None
    model_calls: float | None


class Journal:
    """A file of its own for each value of `settings`, so that other settings reuse nothing."""

    def __init__(self, folder: Path, settings: object) -> None:
        self._path = folder / f"unfinished-{fingerprint(FORMAT_VERSION, settings)}.jsonl"

    def start(self) -> dict[str, Answer]:
        """The answers so far. It fails now, not after the first batch, if it cannot write."""
        self.add([])
        answers = {}
        for line in self._path.read_bytes().splitlines():
            with suppress(ValueError, TypeError, KeyError):  # A line that a kill has torn.
                answer = Answer(**json.loads(line)["answer"])
                answers[answer.key] = answer
        return answers

    def add(self, answers: Sequence[Answer]) -> None:
        rows = [{"format_version": FORMAT_VERSION, "answer": one._asdict()} for one in answers]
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
