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
        ignored = sorted(asked.difference(self.follows))
        if ignored:
            raise RadiError(f"this model cannot follow an input's {ignored[0]}; leave it out")
        order = longest_first(examples)
        outputs: dict[int, Output] = {}
        with Progress("Generating", len(order), quiet=len(order) <= self.batch_size) as progress:
            for start in range(0, len(order), self.batch_size):
                chosen = order[start : start + self.batch_size]
                started = time.perf_counter()
                batch = self._with_stand_ins([examples[at] for at in chosen], traced)
                seconds = (time.perf_counter() - started) / len(chosen)
                for at, output in zip(chosen, batch, strict=True):
                    outputs[at] = replace(output, seconds=seconds)
                progress.update(len(chosen))
        return [outputs[at] for at in range(len(order))]

    def _with_stand_ins(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        """`generate_batch`, without references, and with only words that the tokenizer has."""
        examples = [replace(example, references=()) for example in examples]
        stand_ins = list(map(self._alphabet.stand_ins, examples))
        outputs = self.generate_batch(list(map(with_stand_ins, examples, stand_ins)), traced)
        return [with_words_restored(*pair) for pair in zip(outputs, stand_ins, strict=True)]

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
    return sorted(range(len(examples)), key=lambda at: -source_characters(examples[at]))


def source_characters(example: Example) -> int:
    return len(example.query) + sum(len(passage.text) for passage in example.passages)
