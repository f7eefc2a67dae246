"""Words with characters that a model's tokenizer lacks: it gets a stand-in, such as "pinata" for
"piñata", and the word is copied back into what it writes."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

import regex

from radi.data.records import Example, Output
from radi.errors import RadiError
from radi.text.words import FUNCTION_WORDS, UNSPACED

_WORD = regex.compile(
    rf"""{UNSPACED.pattern}\p{{M}}*|[^\s\p{{Cf}}\p{{Pi}}\p{{Pf}}()\[\]{{}}"',;:.!?|{UNSPACED.pattern[1:]}+"""
)
_WORD_OR_MARK = regex.compile(rf"{_WORD.pattern}|[^\s\p{{Cf}}]")
_ENDING = "(?:e?s|e?d|ing)?"
_REMEDY = "train from a model that has every character, such as facebook/bart-base"


class Alphabet:
    def __init__(self, written: Callable[[str], str]) -> None:
        """`written` passes a text through the tokenizer."""
        self._written = written
        self._known: set[str] = set()

    def stand_ins(self, example: Example) -> dict[str, str]:
        """For the words of its source and its passages. A source's word without one is refused."""
        own = _WORD.findall(example.query)
        accented = (one.text for one in example.passages if not one.text.isascii())
        offered = [word for text in accented for word in _WORD.findall(text) if word.isalpha()]
        meanings = {word: word for word in (*FUNCTION_WORDS, *map(str.lower, own + offered))}
        found = {}
        for word in dict.fromkeys(own + offered):
            lacking = self._lacking(word)
            if not lacking:
                continue
            plain = "".join(self._plain(c) if c in lacking else c for c in word)
            is_free = meanings.setdefault(plain.lower(), word.lower()) == word.lower()
            # Without a sign, such as a currency's, the model would read something else.
            are_letters = all(unicodedata.category(c)[0] in "LM" for c in lacking)
            if is_free and are_letters and 2 * len(plain) > len(word):
                found[word] = plain
            elif word in own:
                raise RadiError(
                    f"the model's tokenizer lacks the {_named(lacking[0])} of "
                    f"'{example.query[:60]}'; {_REMEDY}"
                )
        return found

    def check(self, examples: Iterable[Example], verbatim: bool) -> None:
        """Refuse to learn a target with a character that can be neither written nor copied.

        A model that is not `verbatim` may drop accents, as it may drop case.
        """
        for example in map(Example.composed, examples):
            copied = tuple(word.lower() for word in self.stand_ins(example))
            for target in example.references:
                words = _WORD_OR_MARK.findall(target)
                written = (word for word in words if not word.lower().startswith(copied))
                for character in chain.from_iterable(map(self._lacking, written)):
                    if verbatim or not self._written(character).isalpha():
                        raise RadiError(
                            f"the model's tokenizer lacks the {_named(character)} of the "
                            f"target '{target[:60]}'; mend that, or {_REMEDY}"
                        )

    def _lacking(self, word: str) -> list[str]:
        if self._known.issuperset(word):
            return []
        back = _folded(self._written(word))
        self._known.update(c for c in word if _folded(c) in back + _folded(self._written(c)))
        return [character for character in word if character not in self._known]

    def _plain(self, character: str) -> str:
        """Its letter without the accent, if the tokenizer has that."""
        base = unicodedata.normalize("NFD", character)[0]
        return "" if self._lacking(base) else base


def with_stand_ins(example: Example, stand_ins: dict[str, str]) -> Example:
    if not stand_ins:
        return example

    def plain(text: str) -> str:
        return _WORD.sub(lambda word: stand_ins.get(word[0], word[0]), text)

    return replace(
        example,
        concepts=tuple(map(plain, example.concepts)),
        text=plain(example.text),
        passages=tuple(replace(one, text=plain(one.text)) for one in example.passages),
    )


def with_words_restored(output: Output, stand_ins: dict[str, str]) -> Output:
    if not stand_ins:
        return output
    words = {plain.lower(): word for word, plain in reversed(stand_ins.items())}
    pattern = regex.compile(rf"(?i)(?<!\w)\L<plain>(?={_ENDING}(?!\w))", plain=list(words))

    def word_for(found: regex.Match[str]) -> str:
        word = words.get(found[0].lower(), found[0])
        return word[0].upper() + word[1:] if found[0][0].isupper() else word

    def restored(texts: Iterable[str]) -> list[str]:
        return [pattern.sub(word_for, text) for text in texts]

    return replace(
        output,
        prediction=pattern.sub(word_for, output.prediction),
        candidates=restored(output.candidates),
        alternatives=restored(output.alternatives),
        steps=restored(output.steps),
    )


def _folded(text: str) -> str:
    """Case, and a ligature or "…" spelled out, are no loss."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def _named(character: str) -> str:
    return f"{character!r} (U+{ord(character):04X})"
