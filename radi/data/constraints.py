"""What a user asks of one output: reading it from a row or a dict, and checking an output."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from radi.data.cells import as_index, as_list, is_missing
from radi.errors import RadiError
from radi.text.inflections import concept_forms, forms
from radi.text.templates import GAP, ONE_WORD, fewest_words, fits, template_parts, words_of


@dataclass(frozen=True, slots=True)
class Constraints:
    template: str = ""
    draft: str = ""
    length: int = 0
    """In words."""
    banned: tuple[str, ...] = ()
    """Words, each with its inflected forms."""

    def __bool__(self) -> bool:
        return bool(self.draft) or self.checkable

    @property
    def checkable(self) -> bool:
        return bool(self.template or self.length or self.banned)

    @property
    def shapes_the_output(self) -> bool:
        return bool(self.template or self.length)

    @property
    def parts(self) -> list[str]:
        return template_parts(self.template or GAP)

    @property
    def banned_forms(self) -> set[str]:
        return {form for word in self.banned for form in forms(word)}

    def given(self) -> dict[str, Any]:
        """As JSON values."""
        values = {name: getattr(self, name) for name in NAMES} | {"banned": list(self.banned)}
        return {name: value for name, value in values.items() if value}

    def met_by(self, text: str) -> bool:
        """A draft is only a start, so every text meets it."""
        words = words_of(text.lower())
        return (
            (not self.template or fits(self.template, text))
            and self.length in (0, len(words))
            and self.banned_forms.isdisjoint(word.removesuffix("'s") for word in words)
        )

    def in_words(self) -> str:
        """For a model that reads its constraints. Stored models were trained on these words."""
        said = {
            "Template": self.template,
            "Length": self.length and f"{self.length} words.",
            "Avoid": self.banned and ", ".join(self.banned) + ".",
            "Draft": self.draft,
        }
        return "".join(f" {name}: {value}" for name, value in said.items() if value)

    def check(self, concepts: tuple[str, ...], place: str) -> None:
        """Refuse what no output could meet."""
        parts, least = self.parts, fewest_words(self.parts)
        needed = concept_forms(concepts) if self.banned else set()
        clashes = self.banned_forms & {*needed, *words_of(self.template.lower())}
        if GAP not in parts and ONE_WORD not in parts:
            problem = f"the template '{self.template}' has no gap; write ... where words should go"
        elif 0 < self.length < least:
            problem = f"a length of {self.length} leaves no room in the template's gaps; "
            problem += f"set it to {least} or more"
        elif self.length > least and GAP not in parts:
            problem = f"the template has {least} words, not {self.length}; leave out the length"
        elif clashes:
            problem = f"'{min(clashes)}' is both banned and asked for; leave it out of one"
        else:
            return
        raise RadiError(f"{place}: {problem}")


NAMES = tuple(field.name for field in fields(Constraints))


def read_constraints(row: Mapping[str, Any], concepts: tuple[str, ...], place: str) -> Constraints:
    """An empty or missing value asks for nothing."""
    given = {name: row[name] for name in NAMES if not is_missing(row.get(name)) and row[name] != ""}
    if not given:
        return Constraints()

    def refuse(name: str, wanted: str) -> RadiError:
        return RadiError(
            f"{place}: {name} cannot be {given[name]!r:.60}; it is a constraint on the output and "
            f"takes {wanted}, so mend or rename it"
        )

    for name in ("template", "draft"):
        if not isinstance(given.get(name, ""), str):
            raise refuse(name, "one text")
    length = as_index(given.get("length"))
    if length is not None and not (length.isdecimal() and int(length) > 0):
        raise refuse("length", "a number of words")
    banned = given.get("banned", [])
    if isinstance(banned, str):
        banned = as_list(banned)
    if isinstance(banned, str):  # It was no printed list.
        banned = banned.replace(",", " ").split()
    if not isinstance(banned, list | tuple | set) or any(
        not isinstance(word, str) or len(words_of(word)) != 1 for word in banned
    ):
        raise refuse("banned", "a list of single words")
    constraints = Constraints(
        given.get("template", "").strip(),
        " ".join(given.get("draft", "").split()),
        int(length or 0),
        tuple(sorted({words_of(word.lower())[0] for word in banned})),
    )
    constraints.check(concepts, place)
    return constraints
