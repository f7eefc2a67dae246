"""What turns examples with their passages into outputs: a trained model, or a baseline."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from radi.config.schema import SampleConfig
from radi.data.records import Example, Output
from radi.errors import RadiError
from radi.models.alphabet import Alphabet, with_stand_ins, with_words_restored
from radi.progress import Progress


class Generator:
    """Override `generate_batch`."""

    batch_size = 16
    section = "sample"
    """The config section that steers it."""
    selection = "one sample"
    traces = False
    """Whether it can give the `steps` of an output."""
    follows: tuple[str, ...] = ()
    """The constraints that it honours. An example with another is refused."""
    defaults = SampleConfig()
    """Its `length` and `draft` hold for the examples that have none."""

    def generate_batch(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        """An output for each example, whose references have been taken away."""
        raise NotImplementedError

    def generate(self, examples: Sequence[Example], traced: bool = False) -> list[Output]:
        examples = self.constrained(examples)
        asked = {name for example in examples for name in example.constraints.given()}
        if ignored := sorted(asked.difference(self.follows)):
            raise RadiError(f"this model cannot follow an input's {ignored[0]}; leave it out")
        order, outputs = longest_first(examples), dict[int, Output]()
        with Progress("Generating", len(order), quiet=len(order) <= self.batch_size) as progress:
            for start in range(0, len(order), self.batch_size):
                chosen, started = order[start : start + self.batch_size], time.perf_counter()
                batch = self._spelled_out(
                    [replace(examples[at], references=()) for at in chosen], traced
                )
                seconds = (time.perf_counter() - started) / len(chosen)
                outputs.update(
                    zip(chosen, (replace(one, seconds=seconds) for one in batch), strict=True)
                )
                progress.update(len(chosen))
        return [outputs[at] for at in range(len(order))]

    def _spelled_out(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        stand_ins = list(map(self._alphabet.stand_ins, examples))
        plain = [with_stand_ins(e, s) if s else e for e, s in zip(examples, stand_ins, strict=True)]
        outputs = zip(self.generate_batch(plain, traced), stand_ins, strict=True)
        return [with_words_restored(one, words) if words else one for one, words in outputs]

    @cached_property
    def _alphabet(self) -> Alphabet:
        return Alphabet(self.written)

    def constrained(self, examples: Sequence[Example]) -> list[Example]:
        """With the `defaults` among their constraints, after refusing what it cannot read."""
        found = []
        for example in examples:
            self._alphabet.stand_ins(example)
            asked = example.constraints
            if self.defaults.length and not asked.length:
                asked = replace(asked, length=self.defaults.length)
                asked.check(example.concepts, "sample.length")
            if self.defaults.draft and example.passages and not asked.draft:
                asked = replace(asked, draft=example.passages[0].text)
            found.append(replace(example, constraints=asked))
        return found

    @property
    def details(self) -> dict[str, Any]:
        """What the log says of its decoding."""
        return {}

    def written(self, text: str) -> str:
        """`text` after a passage through its tokenizer."""
        return text

    def with_callback(self, callback: Callable[[Any], object]) -> Generator:
        raise RadiError("this model has no latents for a callback to see; leave it out")

    def alternatives(self, example: Example, output: Output, count: int) -> Sequence[str]:
        """Up to `count` other predictions than the output's, best first."""
        return output.alternatives[:count]


def longest_first(examples: Sequence[Example]) -> list[int]:
    """Like lengths waste the least on padding, and a lack of memory shows in the first batch."""
    lengths = [len(one.query) + sum(len(p.text) for p in one.passages) for one in examples]
    return sorted(range(len(examples)), key=lambda at: -lengths[at])
