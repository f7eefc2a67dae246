"""The plain records that every later stage works on."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Passage:
    """A corpus entry. `source` names its file; `score` is set when it is a hit."""

    id: str
    text: str
    source: str = ""
    score: float = 0.0


@dataclass(frozen=True, slots=True)
class Example:
    """A concept set, or a free `text` source without concepts, and what is known about it."""

    concepts: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    text: str = ""
    passages: tuple[Passage, ...] = ()

    @property
    def query(self) -> str:
        return " ".join(self.concepts) if self.concepts else self.text
