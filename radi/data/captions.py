"""Training examples made from the corpus: a caption is the target, its lemmas the concepts."""

from __future__ import annotations

import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from zlib import crc32

from radi.console import warn
from radi.data.corpus import read_passages
from radi.data.records import Example
from radi.progress import track
from radi.text.copies import CopyFinder
from radi.text.inflections import forms, lemmas
from radi.text.words import FUNCTION_WORDS, normalise

_WORD = re.compile(r"\w+")
_LENGTHS = range(7, 17)
_FEWEST_CONCEPTS, _MOST_CONCEPTS, _MOST_UNUSED = 3, 5, 2


def caption_files(files: Sequence[Path], names: Sequence[str]) -> list[Path]:
    """The corpus files that `names` mean: `coco` stands for `coco.txt.gz`."""
    wanted = {name.lower() for name in names}
    return [file for file in files if not wanted.isdisjoint(_names_of(file))]


def examples_from_captions(
    files: Sequence[Path], train: Sequence[Example], count: int, blocked_references: CopyFinder
) -> list[Example]:
    """Up to `count` examples, drawn evenly from `files`, always the same ones.

    A caption that copies or nearly copies one of `blocked_references` never becomes one.
    """
    if count <= 0 or not files:
        return []
    frequency = Counter(concept for example in train for concept in example.concepts)
    used = {normalise(reference) for example in train for reference in example.references}

    @cache
    def concept_of(word: str) -> str | None:
        if word in FUNCTION_WORDS:
            return None
        known = [lemma for lemma in lemmas(word) if lemma in frequency and word in forms(lemma)]
        return max(known, key=frequency.__getitem__, default=None)

    examples: list[Example] = []
    for text in _shuffled_captions(files):
        concepts = [*filter(None, dict.fromkeys(map(concept_of, _WORD.findall(text.lower()))))]
        if not _FEWEST_CONCEPTS <= len(concepts) <= _MOST_CONCEPTS + _MOST_UNUSED:
            continue
        key = normalise(text)
        if len(key.split()) in _LENGTHS and key not in used and not blocked_references.find(text):
            used.add(key)
            examples.append(_example(text, concepts))
            if len(examples) == count:
                break
    if len(examples) < count:
        warn(f"data.caption_files gives {len(examples):,} examples, not {count:,}")
    return examples


def _shuffled_captions(files: Iterable[Path]) -> list[str]:
    """The passages of about the right length, in an order that depends on their text alone."""
    passages = track((one for file in files for one in read_passages(file)), "reading captions")
    texts = [one.text for one in passages if len(one.text.split()) < 2 * _LENGTHS.stop]
    return sorted(texts, key=lambda text: (crc32(text.encode()), text))


def _example(text: str, concepts: list[str]) -> Example:
    chance = random.Random(crc32(text.encode()))
    fewest = max(_FEWEST_CONCEPTS, len(concepts) - _MOST_UNUSED)
    size = chance.randint(fewest, min(_MOST_CONCEPTS, len(concepts)))
    return Example(tuple(chance.sample(concepts, size)), (text,))


def _names_of(file: Path) -> tuple[str, ...]:
    unzipped = file.name.lower().removesuffix(".gz")
    return file.name.lower(), unzipped, Path(unzipped).stem
