"""A baseline, with the hits and the leak filter that a model trained on its data would have."""

from __future__ import annotations

import random
from collections.abc import Iterable
from pathlib import Path

from radi.config.schema import Config
from radi.data.datasets import available_splits
from radi.data.records import Example
from radi.data.splits import Splits, divide, read_split, sentences_of
from radi.errors import RadiError
from radi.generation.baselines.asking import Asking
from radi.generation.baselines.copying import CopyWriter
from radi.generation.names import COPY, ENDPOINT, LOCAL
from radi.generation.questions import question_search
from radi.generation.systems import Prompted
from radi.generation.writing import Generator
from radi.retrieval.search import PassageSearch, check_retrieval
from radi.runs.fingerprint import derive_seed
from radi.text.copies import CopyFinder
from radi.text.words import written_as_a_sentence


def open_baseline(name: str, config: Config) -> Prompted:
    questions = config.data.task == "qa"
    splits = Splits([], [], {}) if questions else _splits(config)

    def search(references: Iterable[str] = ()) -> PassageSearch:
        if questions:
            return question_search(config, config.eval.split)
        check_retrieval(config.retrieval)
        blocked_references = [*splits.blocked_references, *references]
        return PassageSearch(config.retrieval, sentences_of(splits.train), blocked_references)

    if name == COPY:
        return Prompted(config, CopyWriter(), {"name": name}, search, "the top passage")
    asking = Asking(config, [] if questions else _shots(splits, config))
    stand_in = Example(text="...") if questions else Example(concepts=("...",))
    identity = {"name": name, "prompt": asking.prompt(stand_in).plain()}
    if name.startswith(ENDPOINT):
        identity["server"] = config.llm.server()
    return Prompted(config, _writer(name, asking), identity, search)


def _writer(name: str, asking: Asking) -> Generator:
    if name.startswith(ENDPOINT):
        from radi.generation.baselines.endpoint import EndpointWriter

        return EndpointWriter(name.removeprefix(ENDPOINT), asking)
    from radi.generation.baselines.local import LocalWriter

    return LocalWriter(name.removeprefix(LOCAL), asking)


def _splits(config: Config) -> Splits:
    data = config.data
    if Path(data.path).expanduser().is_file() or "train" not in available_splits(data.path):
        return Splits([], [], {})
    return divide(data, read_split(data, "train"))


def _shots(splits: Splits, config: Config) -> list[Example]:
    """The same training examples for every prompt. None is like an unseen reference."""
    unseen, shots = CopyFinder(splits.blocked_references), list[Example]()
    drawn = random.Random(derive_seed(config.seed, "shots")).sample(splits.train, len(splits.train))
    for example in sorted(drawn, key=lambda one: not written_as_a_sentence(one.references[0])):
        if len(shots) == config.llm.shots:
            break
        if not unseen.find(example.references[0]):
            shots.append(example)
    if len(shots) < config.llm.shots:
        raise RadiError(
            f"{config.data.path}: has {len(shots)} training example(s) for llm.shots="
            f"{config.llm.shots}; name a folder with a train split, or lower llm.shots"
        )
    return shots
