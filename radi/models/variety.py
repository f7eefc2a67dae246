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
_TEMPERATURE_FOR_A_TURN = 0.1


def other_scenes(
    example: Example,
    output: Output,
    count: int,
    settings: SampleConfig,
    longest: int,
    sampled: Callable[[Example, SampleConfig, int], Output],
) -> list[str]:
    """Up to `count` outputs, each with a content word of its own beside those of the input.

    Each turn reads the next passage, bans what earlier outputs added to the input, and leaves room
    for more. If that gives too few, or the input is a text whose content is given, paraphrases
    make up the number. `longest` is the most words that the model can write.
    """
    asked, first = example.constraints, output.prediction
    given = concept_forms(example.concepts) | {*words_of(asked.template.lower())}
    scenes, paraphrases = [first], [*output.alternatives]

    def added(text: str) -> set[str]:
        words = set(words_of(text.lower())) - FUNCTION_WORDS - given
        return {lemma for word in words for lemma in lemmas(word)} - given

    for turn in range(_TURNS_FOR_AN_OUTPUT * count):
        if len(scenes if example.concepts else {first, *paraphrases}) > count:
            break
        changed, used = example, set().union(*map(added, scenes))
        if example.concepts:
            length = len(words_of(first)) + _MORE_WORDS[turn % len(_MORE_WORDS)]
            longer = asked.length if asked.shapes_the_output else min(length, longest)
            at = (turn + 1) % max(len(example.passages), 1)
            changed = replace(
                example,
                passages=example.passages[at : at + 1],
                constraints=replace(asked, length=longer, banned=(*asked.banned, *sorted(used))),
            )
        # Noisier only once a turn has failed, as noise costs grammar.
        failed = turn + 1 - len(scenes) + (not example.concepts)
        noisier = replace(
            settings,
            candidates=max(settings.candidates, _LEAST_CANDIDATES),
            temperature=max(settings.temperature, min(_TEMPERATURE_FOR_A_TURN * failed, 1)),
            extra_word_penalty=0,
        )
        more = sampled(changed, noisier, turn)
        texts = [text for text in (more.prediction, *more.alternatives) if asked.met_by(text)]
        covered = coverage(example.concepts, first)
        new = (t for t in texts if added(t) - used and coverage(example.concepts, t) >= covered)
        scenes += [*new][:1] if example.concepts else []
        paraphrases += texts
    return [*dict.fromkeys(filter(None, [*scenes, *paraphrases]))][1 : count + 1]
