"""The plain records that every later stage works on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from radi.data.constraints import Constraints
from radi.text.words import composed

MOST_LOST = 0.1
"""The share of a user's data that may be cut or left out without their asking."""


@dataclass(frozen=True, slots=True)
class Passage:
    """A corpus entry. `source` names its file; `score` is set when it is a hit."""

    id: str
    text: str
    source: str = ""
    score: float = 0.0

    def composed(self) -> Passage:
        text = composed(self.text)
        return self if text == self.text else replace(self, text=text)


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

    def composed(self) -> Example:
        """With its texts in NFC and without outer space, as a model is to read them."""
        return replace(
            self,
            text=composed(self.text),
            references=tuple(map(composed, self.references)),
            passages=tuple(passage.composed() for passage in self.passages),
        )


def reference_count(examples: Iterable[Example]) -> int:
    return sum(len(example.references) for example in examples)


@dataclass(frozen=True, slots=True)
class Output:
    """What a generator made of one example."""

    prediction: str
    passages_read: int = 0
    truncated: bool = False
    """Whether the source or its passages were cut."""
    candidates: Sequence[str] = ()
    """All samples, the prediction among them, where there were several."""
    alternatives: Sequence[str] = ()
    """The other different candidates, best first."""
    steps: Sequence[str] = ()
    """If traced: the text after each step, with `_` for a position not yet decided."""
    generated_tokens: float | None = None
    model_calls: float | None = None
    """Passes of the denoiser or decoder, over all its candidates or beams."""
    at_limit: bool = False
    """Whether it stopped at the length limit."""
    refused: bool = False
    """Whether a server declined to answer, or gave an empty reply."""
    seconds: float | None = field(default=None, compare=False)
    """Its share of its batch's time."""
