"""Sequence-level distillation: a teacher's outputs become the targets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import torch

from radi.config.schema import Config
from radi.console import notice
from radi.data.records import Example
from radi.errors import RadiError
from radi.evaluation.evaluator import generate_resumably
from radi.evaluation.journal import Journal
from radi.models.lookup import find_teacher
from radi.pipeline import Pipeline
from radi.runs.cache import cache_folder
from radi.runs.ranks import Ranks
from radi.text.copies import CopyFinder
from radi.text.inflections import coverage


def with_teachers_targets(
    examples: Sequence[Example], config: Config, blocked: Sequence[str], ranks: Ranks
) -> list[Example]:
    """The teacher reads the student's top k passages. All ranks must call this together.

    Its outputs stay in the cache, for a resumed run and for other students.
    """
    notice(f"The targets are the outputs of {config.train.teacher}.")
    with torch.random.fork_rng(devices=[]):
        teacher = Pipeline(*find_teacher(config))
        # Its own seed and decoding, and nothing of the student's, name the journal.
        decoding = replace(teacher.config, data=Config().data, retrieval=Config().retrieval)
        journal = Journal(cache_folder("targets"), teacher.stored, teacher.identity, decoding)
        asked = [replace(one, passages=one.passages[: config.retrieval.top_k]) for one in examples]
        outputs = generate_resumably(teacher, asked, journal, ranks)
    unseen = CopyFinder(blocked if config.retrieval.filter else [])
    taught = [
        replace(example, references=(output.prediction,))
        for example, output in zip(examples, outputs, strict=True)
        if output.prediction.strip()
        and not unseen.find(output.prediction)
        and coverage(example.concepts, output.prediction) >= config.train.teacher_coverage
    ]
    if not taught:
        raise RadiError(f"{config.train.teacher}: wrote no usable target; name another teacher")
    lost = len(examples) - len(taught)
    if lost:
        notice(
            f"{lost:,} of its {len(examples):,} outputs are left out: empty, below "
            "train.teacher_coverage, or like a holdout or dev reference."
        )
    return taught
