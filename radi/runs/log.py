"""log.jsonl: a row for each start, each logged step and each evaluation."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from radi.runs.atomic import write_error, write_text

Row = dict[str, Any]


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
            raise write_error(self.path, error) from error

    def rewind(self, step: int) -> None:
        """Drop the rows after `step`, whose work is about to be done again."""
        kept = [row for row in self.rows() if row.get("step", 0) <= step]
        write_text(self.path, "".join(json.dumps(row) + "\n" for row in kept))
