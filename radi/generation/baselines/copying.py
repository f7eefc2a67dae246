"""The baseline that writes nothing of its own."""

from __future__ import annotations

from collections.abc import Sequence

from radi.data.records import Example
from radi.generation.writing import Output


class CopyWriter:
    def write(self, examples: Sequence[Example]) -> list[Output]:
        tops = [[passage.text for passage in example.passages[:1]] for example in examples]
        return [Output(top or [""], top or [""], len(top), False) for top in tops]
