"""Matching predictions with the examples: by source, by id, or by position."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from radi.console import notice
from radi.data.cells import as_index, parse_concepts
from radi.data.files import ending, parse_json
from radi.data.records import Example, Passage, reference_count
from radi.errors import RadiError
from radi.reading import read_text
from radi.text.words import source_key

AS_GIVEN = "as given"
_FIRST_LINE = "the first of each example's lines"
_SAME_ORDER = "use the same data in the same order"


class Prediction(NamedTuple):
    """A line or row of a system's output."""

    sentence: str
    location: str = ""
    concepts: str = ""
    passages: tuple[Passage, ...] = ()
    unfiltered: bool = False
    fallback: str = ""
    blank: bool = False
    id: str = ""
    source: str = ""
    column: str = ""


Aligned = tuple[list[Prediction], str]
"""A prediction for each example, and how they were selected."""


class Alignment:
    def __init__(self, path: Path, given: list[Prediction], examples: Sequence[Example]) -> None:
        self.path, self.examples = path, examples
        self._references = reference_count(examples)
        self.given = _without_spare_blanks(given, (len(examples), self._references))
        self._one_per_reference = len(self.given) == self._references > len(examples)
        self._selection = _FIRST_LINE if self._one_per_reference else AS_GIVEN

    def by_source(self) -> Aligned | None:
        """None where the predictions have no sources."""
        if not any(one.source for one in self.given) or self._looks_limited():
            return None
        wanted = dict.fromkeys(source_key(example.text) for example in self.examples)
        found: dict[str, Prediction] = {}
        for one in self.given:
            source = source_key(one.source)
            if source not in wanted:
                raise RadiError(
                    f"{one.location}: the references have no input {source[:80]!r}; "
                    "name the split that the outputs are for"
                )
            first = found.setdefault(source, one)
            if first.sentence != one.sentence and not self._one_per_reference:
                raise RadiError(
                    f"{one.location}: its input has another output above; keep one of them"
                )
        missing = [source for source in wanted if source not in found]
        if missing:
            raise RadiError(
                f"{self.path} has no output for {len(missing):,} input(s), such as "
                f"{missing[0][:80]!r}; add them"
            )
        return [found[source] for source in wanted], self._selection

    def by_id(self) -> Aligned | None:
        """None where the predictions go by position."""
        ids = [as_index(one.id) for one in self.given]
        wanted = [as_index(example.id) for example in self.examples]
        if not self._ids_align(ids, wanted):
            return None
        found: dict[str | None, Prediction] = {}
        for key, one in zip(ids, self.given, strict=True):
            if key and key in found and not self._one_per_reference:
                raise RadiError(
                    f"{one.location}: the id {key} comes a second time; keep one of them"
                )
            found.setdefault(key, one)
        missing = [str(key) for key in wanted if key not in found]
        if missing:
            raise RadiError(
                f"{self.path} has no prediction for {len(missing):,} id(s): "
                f"{', '.join(missing[:5])}{', ...' if len(missing) > 5 else ''}; add them, or for "
                "questions give the eval.limit and qa.long_answer_words that chose them"
            )
        spare = len(ids) - len(wanted)
        if spare > 0 and not self._one_per_reference:
            notice(f"{self.path}: left out {spare:,} prediction(s) with other ids.")
        return [found[key] for key in wanted], self._selection

    def by_position(self) -> Aligned:
        count, expected = len(self.given), len(self.examples)
        if count == expected:
            return self.given, AS_GIVEN
        if count == self._references:
            sizes = (len(example.references) for example in self.examples[:-1])
            return [self.given[at] for at in accumulate(sizes, initial=0)], _FIRST_LINE
        if self._looks_limited():
            raise RadiError(
                f"{self.path} has predictions for only the first {count} of {expected} examples, "
                f"as eval.limit={count} writes them; run 'radi evaluate' again with eval.limit=null"
            )
        raise RadiError(
            f"{self.path} has {count} predictions; expected {expected} (one per example) "
            f"or {self._references} (one per reference)"
        )

    def check_order(self) -> None:
        """Refuse to go by position where the sources show that this would be wrong."""
        sources = [one.source for one in self.given]
        per_example = [example.text for example in self.examples]
        per_reference = [example.text for example in self.examples for _ in example.references]
        same_sources = all(per_example) and set(sources) == set(per_example)
        if same_sources and sources not in (per_example, per_reference):
            raise RadiError(
                f"{self.path} has the references' sources in another order or grouping; "
                "add data.task=text, which aligns by source"
            )

    def check_inputs(self, chosen: Sequence[Prediction], questions: bool) -> None:
        for one, example in zip(chosen, self.examples, strict=True):
            if not _same_concepts(one, example):
                raise RadiError(
                    f"{one.location}: the concepts are '{one.concepts[:100]}', but the references "
                    f"at this position are for '{example.query}'; {_SAME_ORDER}"
                )
            if questions and one.source and example.text and one.source != example.text:
                raise RadiError(
                    f"{one.location}: answers '{one.source[:60]}', but the question at this "
                    f"position is '{example.text[:60]}'; {_SAME_ORDER}"
                )

    def _ids_align(self, ids: list[str | None], wanted: list[str | None]) -> bool:
        """Whether to go by `ids`. Those that fit neither the examples nor their order fail."""
        # radi tells questions with one id apart as ID~2, ID~3 and so on.
        in_order = ids in (wanted, [key and key.partition("~")[0] for key in wanted])
        if in_order or not any(ids) or self._looks_limited():
            return False
        numbers = [int(key) for key in ids if key and key.isdecimal()]
        counts_rows = numbers in (list(range(len(wanted))), list(range(1, len(wanted) + 1)))
        foreign = set(ids).isdisjoint(filter(None, wanted)) or len(set(wanted)) < len(wanted)
        if not foreign and (not counts_rows or set(ids) == set(wanted)):
            return True
        if numbers != sorted(numbers):
            raise RadiError(
                f"{self.path}: its ids are out of order, and the references have no such ids to "
                "align by; sort the predictions as the references are, or give both the same ids"
            )
        has_inputs = all(one.source or one.concepts for one in self.given)
        if any(wanted) and not (counts_rows or has_inputs):
            raise RadiError(
                f"{self.path}: its ids, such as {ids[0]}, are not those of the references, such as "
                f"{wanted[0]}; give both the same ids, or drop them to align by position"
            )
        return False

    def _looks_limited(self) -> bool:
        """Whether they are for the first examples, by their concepts or the report beside them."""
        given, examples = self.given, self.examples
        if not (0 < len(given) < len(examples) and all(map(_same_concepts, given, examples))):
            return False
        with suppress(RadiError, LookupError, TypeError):
            report = self.path.with_name("metrics.json")
            return parse_json(read_text(report), report)["settings"]["eval"]["limit"] == len(given)
        return ending(self.path) == ".jsonl" and all(one.concepts for one in given)


def _without_spare_blanks(given: list[Prediction], counts: Sequence[int]) -> list[Prediction]:
    """A blank line is an empty prediction for as long as one of `counts` are expected."""
    for count in counts:
        if len(given) >= count and all(one.blank for one in given[count:]):
            return given[:count]
    filled = [one for one in given if not one.blank]
    return filled if len(filled) in counts else given


def _same_concepts(prediction: Prediction, example: Example) -> bool:
    if not (prediction.concepts and example.concepts):
        return True
    return set(parse_concepts(prediction.concepts)) == set(parse_concepts(example.query))
