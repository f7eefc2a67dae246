"""Whether a text says what an E2E input holds. The patterns are radi's own."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from radi.data.records import Example
from radi.errors import RadiError
from radi.metrics.base import Measurement, Sentences, mean_of

_SLOT = re.compile(r"(\w[\w ]*)\[([^]]*)\]")
_NAMES = ("name", "near")
_YOUNG = r"(?:famil(?:y|ies)|child(?:ren)?|kids?)"
_NOT = r"(?:\bno[tn]?\b|n't\b)"
_OF_FIVE = r"(?:[ -]stars?| out of (?:5|five))"


def _graded(grade: str, noun: str) -> str:
    """Both "a low rating" and "the rating is low"."""
    between = r"(?: (?:range|is|are|of|as|it|very|quite|in the))*"
    grade = rf"\b(?:{grade})(?:ly)?\b"
    return rf"{grade}[ -](?:customer )?(?:{noun})|(?:{noun}){between} {grade}"


_PRICE, _RATING = r"pric(?:ed|es?|ing)|costs?", r"rat(?:ed|ings?)|reviews?|reviewed"
# In the order in which they use up the text. Values that mean the same share a pattern.
_PATTERNS: dict[str, dict[tuple[str, ...], str]] = {
    "familyFriendly": {
        ("no",): rf"{_NOT}(?:[ -]\w+){{0,3}}?[ -]{_YOUNG}|\badults?\b|{_YOUNG} (?:are|is) ?{_NOT}",
        ("yes",): rf"\b{_YOUNG}\b",
    },
    "priceRange": {
        ("cheap", "less than £20"): r"(?:less than|under|below) £? ?20|\bcheap|inexpensive|"
        + _graded("low|lower", _PRICE),
        ("moderate", "£20-25"): r"20 ?(?:-|to|and) ?£? ?25|"
        + _graded("moderate|average|mid|medium", _PRICE),
        ("high", "more than £30"): r"(?:more than|over|above) £? ?30|expensive|"
        + _graded("high|higher", _PRICE),
    },
    "customer rating": {
        ("low", "1 out of 5"): rf"\b(?:1|one){_OF_FIVE}|" + _graded("low|poor", _RATING),
        ("average", "3 out of 5"): rf"\b(?:3|three){_OF_FIVE}|"
        + _graded("average|moderate", _RATING),
        ("high", "5 out of 5"): rf"\b(?:5|five){_OF_FIVE}|"
        + _graded("high|excellent|great", _RATING),
    },
    "area": {
        ("riverside",): r"\briver",
        ("city centre",): r"(?:city|town) cent(?:re|er)|cent(?:re|er) of (?:the )?(?:city|town)",
    },
    "food": {
        ("Fast food",): r"fast[ -]food",
        ("English",): "english|british",
        **{(name,): name for name in ("Chinese", "French", "Indian", "Italian", "Japanese")},
    },
    "eatType": {("coffee shop",): r"coffee|\bcaf[eé]\b", ("pub",): r"\bpub\b"},
}


def slot_errors(predictions: Sentences, examples: Sequence[Example]) -> Measurement:
    """The slots that are missing, wrong or added, over those of the inputs."""
    inputs = list(map(_slots, examples))
    rows = [
        (_errors(text, slots), len(slots)) for text, slots in zip(predictions, inputs, strict=True)
    ]
    return Measurement(np.array(rows, dtype=float), lambda sums: sums[..., 0] / sums[..., 1])


def exact_names(predictions: Sentences, examples: Sequence[Example]) -> Measurement:
    """The share of texts with their input's name, letter for letter."""
    names = [rf"(?<!\w){re.escape(name)}(?!\w)" for name in map(_name, examples)]
    return mean_of([bool(found) for found in map(re.search, names, predictions)])


def _name(example: Example) -> str:
    name = dict(_SLOT.findall(example.text)).get("name")
    if not name:
        raise RadiError(f"'{example.query[:40]}' has no name, as in 'name[Aromi]'")
    return name


def _slots(example: Example) -> dict[str, str]:
    slots = dict(_SLOT.findall(example.text))
    if not slots or slots.keys() - {*_NAMES, *_PATTERNS}:
        raise RadiError(f"'{example.query[:40]}' is not an input of E2E, which has other slots")
    return slots


def _errors(text: str, slots: dict[str, str]) -> int:
    errors = 0
    # First, as "Raja Indian Cuisine" is no food.
    for name in sorted(filter(None, map(slots.get, _NAMES)), key=len, reverse=True):
        text, found = re.subn(re.escape(name.removeprefix("The ")), "#", text, flags=re.IGNORECASE)
        if not found:
            errors += 1
    if "near" not in slots and re.search(r"\bnear (?:the )?(?!River|City)[A-Z]", text):
        errors += 1
    for slot, patterns in _PATTERNS.items():
        said = []
        for values, pattern in patterns.items():
            text, found = re.subn(pattern, "#", text, flags=re.IGNORECASE)
            if found:
                said.append(values)
        if slots.get(slot) == "restaurant":  # Any venue may be called one, so it is never added.
            wrong = bool(said) or "restaurant" not in text.lower()
        elif said:
            wrong = any(slots.get(slot) not in values for values in said)
        else:
            wrong = slot in slots
        if wrong:
            errors += 1
    return errors
