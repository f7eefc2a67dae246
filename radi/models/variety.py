"""Several outputs for one input that differ in what they tell, and not only in their wording."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from radi.config.schema import SampleConfig
from radi.data.records import Example, Output
from radi.text.inflections import concept_forms, coverage, lemmas
from radi.text.templates import words_of
from radi.text.words import FUNCTION_WORDS

_TURNS_FOR_AN_OUTPUT = 3
_MORE_WORDS = (2, 3, 4)
_LEAST_CANDIDATES = 8
_TOKENS_FOR_A_WORD = 1.5
_TEMPERATURE_FOR_A_TURN = 0.1


def other_scenes(
    example: Example,
    output: Output,
    count: int,
    settings: SampleConfig,
    longest: int,
    sampled: Callable[[Example, SampleConfig, int], Output],
    edits: bool = False,
) -> list[str]:
    """Up to `count` outputs, each with a content word of its own beside those of the input.

    A model that `edits` first takes as its drafts the passages that tell the most that is new. Each
    further turn reads the next passage, bans what earlier outputs added to the input, and leaves
    room for more. If that gives too few, or the input is a text whose content is given, paraphrases
    make up the number. `longest` is the most words that the model can write.
    """
    asked, first = example.constraints, output.prediction
    given = concept_forms(example.concepts) | {*words_of(asked.template.lower())}
    scenes, paraphrases = [first], [*output.alternatives]

    def added(text: str) -> set[str]:
        words = set(words_of(text.lower())) - FUNCTION_WORDS - given
        return {lemma for word in words for lemma in lemmas(word)} - given

    drafts = _drafts(example, longest) if edits else []
    for turn in range(_TURNS_FOR_AN_OUTPUT * count):
        if len(scenes if example.concepts else {first, *paraphrases}) > count:
            break
        used = set().union(*map(added, scenes))
        drafts = [text for text in drafts if added(text) - used]
        if drafts:
            draft = max(drafts, key=lambda text: len(added(text) - used))
            drafts.remove(draft)
            changed = replace(example, constraints=replace(asked, draft=draft))
        elif example.concepts:
            length = len(words_of(first)) + _MORE_WORDS[turn % len(_MORE_WORDS)]
            changed = _redirected(example, turn, min(length, longest), used)
        else:
            changed = example
        failures = turn + 1 - len(scenes) if example.concepts else turn + 1
        more = sampled(changed, _noisier(settings, failures), turn)
        texts = [text for text in (more.prediction, *more.alternatives) if asked.met_by(text)]
        paraphrases += texts
        if example.concepts:
            covered = coverage(example.concepts, first)
            new = [t for t in texts if added(t) - used and coverage(example.concepts, t) >= covered]
            scenes += new[:1]
    return [*dict.fromkeys(filter(None, [*scenes, *paraphrases]))][1 : count + 1]


def _drafts(example: Example, longest: int) -> list[str]:
    asked = example.constraints
    if not example.concepts or asked.shapes_the_output or asked.draft:
        return []
    # Fitting a missing concept into a passage costs grammar, and a long passage would be cut.
    return [
        passage.text
        for passage in example.passages
        if coverage(example.concepts, passage.text) == 1
        and _TOKENS_FOR_A_WORD * len(words_of(passage.text)) <= longest
    ]


def _redirected(example: Example, turn: int, length: int, used: set[str]) -> Example:
    """With the turn's passage alone, the `used` words banned, and `length` if that is free."""
    asked = replace(example.constraints, banned=(*example.constraints.banned, *sorted(used)))
    if not asked.shapes_the_output:
        asked = replace(asked, length=length)
    at = (turn + 1) % max(len(example.passages), 1)
    return replace(example, passages=example.passages[at : at + 1], constraints=asked)


def _noisier(settings: SampleConfig, failures: int) -> SampleConfig:
    """Only once a turn has failed, as noise costs grammar."""
    return replace(
        settings,
        candidates=max(settings.candidates, _LEAST_CANDIDATES),
        temperature=max(settings.temperature, min(_TEMPERATURE_FOR_A_TURN * failures, 1)),
        extra_word_penalty=0,
    )
