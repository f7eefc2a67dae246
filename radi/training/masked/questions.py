"""The questions of a fine-tuning run: those to learn from, a holdout, and the final split."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from radi.config.schema import Config
from radi.data.questions import load_questions, path_of, question_files
from radi.data.records import Example
from radi.errors import RadiError
from radi.runs.fingerprint import fingerprint


def training_questions(config: Config) -> list[Example]:
    return list(load_questions(path_of(config.data, "train"), "train"))


def split_questions(
    questions: Sequence[Example], count: int
) -> tuple[list[Example], list[Example]]:
    """Return (rest, holdout), the same for every seed. They share no context and no question."""
    holdout = sorted(questions, key=lambda question: fingerprint(_context(question)))[:count]
    taken = {key for question in holdout for key in (_context(question), question.text)}
    rest = [q for q in questions if _context(q) not in taken and q.text not in taken]
    if len(rest) < len(questions) / 2:
        raise RadiError(
            f"data.holdout={count} would leave {len(rest):,} of the {len(questions):,} training "
            f"questions, under half; lower it, to data.holdout="
            f"{min(len(questions) // 10, count // 2)} for example"
        )
    return rest, holdout


def final_split(config: Config) -> str | None:
    """`eval.split`, unless the data has nothing but the training questions."""
    data, split = config.data, config.eval.split
    trained = {file.resolve() for file in question_files(path_of(data, "train"), "train")}
    with suppress(*() if data.train_path or split == "test" else (RadiError,)):
        if trained.isdisjoint(file.resolve() for file in question_files(data.path, split)):
            return split
    return None


def _context(question: Example) -> str:
    return question.passages[0].text if question.passages else question.text
