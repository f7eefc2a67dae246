"""What a language model is asked, how a long prompt is shortened, and how a reply is read."""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from radi.config.schema import Config
from radi.data.records import Example
from radi.data.splits import Splits
from radi.errors import RadiError
from radi.runs.fingerprint import derive_seed
from radi.text.copies import CopyFinder
from radi.text.words import written_as_a_sentence

_FROM_CONCEPTS = (
    "Write one short, plain sentence about an everyday scene that uses every one of the concepts. "
    "References, where given, may help. Reply with the sentence alone."
)
_FROM_A_SOURCE = (
    "Write the sentence that belongs to the source, as in the examples. "
    "References, where given, may help. Reply with the sentence alone."
)


class Prompt(NamedTuple):
    system: str
    user: str
    cue: str
    """What the answer follows, for a model without a chat template."""

    def messages(self) -> list[dict[str, str]]:
        turns = {"system": self.system, "user": self.user}
        return [{"role": role, "content": text} for role, text in turns.items() if text]

    def plain(self) -> str:
        return f"{self.system}\n\n{self.user}\n{self.cue}".lstrip()


class Fitted(NamedTuple):
    token_ids: list[int]
    passages_read: int
    truncated: bool


def question_prompt(example: Example, instruction: str) -> str:
    """One user turn: the instruction, the passages, the question."""
    passages = [f"Passage {n}: {p.text}" for n, p in enumerate(example.passages, start=1)]
    question = f"Question: {example.query}{example.constraints.in_words()}"
    return "\n\n".join(filter(None, [instruction, *passages, question]))


def fit_prompt(example: Example, encode: Callable[[Example], list[int]], limit: int) -> Fitted:
    """The prompt within `limit` tokens. It drops passages, the last first, and never the query."""
    for kept in range(len(example.passages), -1, -1):
        token_ids = encode(replace(example, passages=example.passages[:kept]))
        if len(token_ids) <= limit:
            return Fitted(token_ids, kept, kept < len(example.passages))
    raise RadiError(
        f"the prompt for '{example.query[:60]}' takes {len(token_ids):,} tokens without passages, "
        f"and the model has room for {max(limit, 0):,}; shorten it, or ask for a shorter output"
    )


def few_shot_prompt(example: Example, shots: Sequence[Example], instruction: str | None) -> Prompt:
    """The shape of RaDi4GCR's appendix A: the task and its examples, then concepts and passages."""
    usual = _FROM_CONCEPTS if example.concepts else _FROM_A_SOURCE
    worked = [f"{_source(shot)}\nSentence: {shot.references[0].strip()}" for shot in shots]
    references = " ".join(f"[{n}] {p.text}" for n, p in enumerate(example.passages, start=1))
    return Prompt(
        system="\n\n".join([instruction or usual, *worked]),
        user=_source(example) + (f"\nReferences: {references}" if references else ""),
        cue="Sentence:",
    )


def draw_shots(splits: Splits, config: Config) -> list[Example]:
    """The same training examples for every prompt. None is like an unseen reference."""
    wanted, unseen = config.llm.shots, CopyFinder(splits.blocked_references)
    drawn = random.Random(derive_seed(config.seed, "shots")).sample(splits.train, len(splits.train))
    drawn.sort(key=lambda one: not written_as_a_sentence(one.references[0]))
    shots = list(islice((one for one in drawn if not unseen.find(one.references[0])), wanted))
    if len(shots) < wanted:
        raise RadiError(
            f"{config.data.path}: has {len(shots)} training example(s) for llm.shots={wanted}; "
            "name a folder with a train split, or lower llm.shots"
        )
    return shots


def _source(example: Example) -> str:
    concepts = ", ".join(example.concepts)
    source = f"Concepts: {concepts}" if concepts else f"Source: {example.text}"
    return source + example.constraints.in_words()


def without_thinking(reply: str) -> str:
    return re.sub(r"(?s)^\s*<think>.*?(</think>|$)", "", reply)


def first_line_of(reply: str) -> str:
    """Language models run on, repeat the cue, and put their sentence in quotation marks."""
    reply = re.sub(r"^\s*\**(Sentence|Answer):\**", "", reply).strip()
    return re.sub(r'^"([^"]*)"$', r"\1", reply.partition("\n")[0].strip())
