"""Answering single questions with a system that has been opened once."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import Any

from radi.console import warn
from radi.errors import RadiError
from radi.generation.questions import ask
from radi.generation.systems import System

_HIT_FIELDS = ("id", "text", "score", "source")


class Answerer:
    """What `radi.load` returns for a masked model."""

    def __init__(self, system: System) -> None:
        self._system, self.config = system, system.config

    def generate(self, inputs: Iterable[str]) -> list[str]:
        """An answer for each question."""
        return [record["prediction"] for record in self.records(inputs)]

    def records(self, inputs: Iterable[str]) -> list[dict[str, Any]]:
        """Like `generate`, with what `radi answer --json` prints for each question."""
        questions = [] if isinstance(inputs, str) else list(inputs)
        if not (questions and all(isinstance(text, str) and text.strip() for text in questions)):
            raise RadiError('this model takes a list of questions, such as ["Who built the mill?"]')
        system, records = self._system, []
        for asked in ask(self.config, questions):
            started, calls = time.perf_counter(), self._calls()
            (output,) = system.write([asked])
            if output.truncated:
                read, found = output.passages_read, len(asked.passages)
                warn(f"the prompt had room for {read} of {found} passages")
            record = {
                "question": asked.text,
                "prediction": output.sentence,
                "passages": [passage.text for passage in asked.passages],
                "hits": [{name: getattr(p, name) for name in _HIT_FIELDS} for p in asked.passages],
                "passages_read": output.passages_read,
                "truncated": output.truncated,
                "system": system.identity,
                "seconds": time.perf_counter() - started,
                "model_calls": self._calls() - calls or None,
            }
            records.append(record)
        return records

    def _calls(self) -> int:
        return getattr(self._system.writer, "model_calls", 0)
