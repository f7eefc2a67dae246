"""The plain records that every later stage works on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from radi.data.constraints import Constraints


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
    id: str = ""
    constraints: Constraints = Constraints()  # noqa: RUF009 (it is frozen)

    @property
    def query(self) -> str:
        return " ".join(self.concepts) if self.concepts else self.text


@dataclass(frozen=True, slots=True)
class Output:
    """What a generator made of one example."""

    prediction: str
    passages_read: int = 0
    truncated: bool = False
    candidates: Sequence[str] = ()
    """All samples, the prediction among them, where there were several."""
    alternatives: Sequence[str] = ()
    """The other different candidates, best first."""
    steps: Sequence[str] = ()
    """If traced: the text after each step, with `_` for a position not yet decided."""
    generated_tokens: float | None = None
    model_calls: float | None = None
    """Passes of the denoiser or decoder, over all its candidates or beams."""
    seconds: float | None = field(default=None, compare=False)
    """Its share of its batch's time."""
