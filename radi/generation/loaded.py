"""A trained model with its retriever, ready to write."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from radi.config.keys import flatten
from radi.config.recipes import with_settings
from radi.config.retrieval import RetrievalConfig
from radi.config.schema import Config
from radi.config.unread import unread_by, warn_of_unread
from radi.config.usable import FOR_GENERATING, refuse_idle_keys
from radi.console import warn
from radi.data.cells import parse_concepts
from radi.data.corpus import OPEN_NAME, corpus_place
from radi.data.records import Example
from radi.errors import RadiError
from radi.generation.locating import open_model
from radi.generation.writing import DiffusionWriter, Output, prediction_record
from radi.models.acceleration import accelerated
from radi.models.continuous.selection import describe_selection
from radi.models.storage import StoredModel
from radi.retrieval.search import PassageSearch, check_retrieval, corpus_fingerprint, retrieves
from radi.runs.fingerprint import derive_seed, weights_fingerprint

_TEMPERATURES_FOR_VARIETY = (0.2, 0.5, 1.0)
_OWN_CORPUS = "give retrieval.corpus=PATH"


class DiffusionGenerator:
    """What `radi.load` returns."""

    def __init__(self, stored: StoredModel, config: Config, device: torch.device | str) -> None:
        self.stored, self.config = stored, config
        self.model = accelerated(stored.model.to(device).eval(), config.sample)
        self.writer = DiffusionWriter(self.model, config.sample, config.seed)

    def generate(
        self, inputs: Iterable[Sequence[str] | str], *, template: str | None = None
    ) -> list[str]:
        """A sentence for each input: a list of concepts, or a line of text.

        A `template` such as "A boy ... in the park." keeps its words, and its gaps are filled.
        """
        return [record["prediction"] for record in self.records(inputs, template=template)]

    def records(
        self,
        inputs: Iterable[Sequence[str] | str],
        *,
        template: str | None = None,
        count: int = 1,
        trace: bool = False,
    ) -> list[dict[str, Any]]:
        """Like `generate`, but each sentence comes with its concepts and passages.

        With a `count` above 1, `alternatives` holds the next best of that many different sentences.
        With `trace`, `steps` holds the sentence as it stood after each step of denoising.
        """
        if isinstance(inputs, str):
            raise RadiError('generate takes a list of inputs, such as [["dog", "frisbee"]]')
        examples = [self._example(given, number) for number, given in enumerate(inputs, start=1)]
        examples = self._search.attach(examples).examples
        writer = DiffusionWriter(self.model, self.config.sample, self.config.seed, template)
        outputs = writer.write(examples, trace)
        records = list(map(self.record, examples, outputs))
        if trace:
            for record, output in zip(records, outputs, strict=True):
                record["steps"] = list(output.steps)
        if count > 1:
            for record, example, output in zip(records, examples, outputs, strict=True):
                record["alternatives"] = self._alternatives(example, output, template, count - 1)
        return records

    def write(self, examples: Sequence[Example]) -> list[Output]:
        return self.writer.write(examples)

    @property
    def identity(self) -> dict[str, Any]:
        origin = self.stored.origin
        known: dict[str, Any] = {key: origin[key] for key in ("step", "weights") if key in origin}
        digest = weights_fingerprint(self.model.parameters())
        return {"name": self.model.family, **known, "fingerprint": digest}

    @property
    def selection(self) -> str:
        return describe_selection(self.config.sample.candidates)

    def record(self, example: Example, output: Output) -> dict[str, Any]:
        mark = fallback_mark(self.config.retrieval)
        return prediction_record(example, output, self.unfiltered) | mark

    @property
    def unfiltered(self) -> bool:
        """Whether references may have reached the model, in training or now."""
        return bool(self.stored.origin.get("unfiltered")) or not self.config.retrieval.filter

    def search(self, references: Iterable[str] = ()) -> PassageSearch:
        """The model's retriever, which keeps `references` too out of its hits."""
        retrieval, trained = self.config.retrieval, self.stored.config.retrieval
        try:
            check_retrieval(retrieval)
        except RadiError as error:
            if retrieval != trained:
                raise
            raise RadiError(
                f"the model's corpus cannot be used: {error}, or {_OWN_CORPUS}"
            ) from error
        known = self.stored.origin.get("fingerprints", {}).get("corpus")
        if retrieval == trained and known and known != corpus_fingerprint(retrieval):
            warn("the corpus has changed since this model was trained")
        blocked_references = [*self.stored.blocked_references, *references]
        return PassageSearch(retrieval, self.stored.train_sentences, blocked_references)

    @cached_property
    def _search(self) -> PassageSearch:
        return self.search()

    def _alternatives(
        self, example: Example, output: Output, template: str | None, wanted: int
    ) -> list[str]:
        """Other sentences than the output's, from ever noisier samples while there are too few."""
        found, settings = output.ranking, self.config.sample
        for temperature in _TEMPERATURES_FOR_VARIETY:
            if len(found) > wanted:
                break
            noisier = max(temperature, settings.temperature)
            settings = replace(settings, temperature=noisier, candidates=4 * wanted)
            seed = derive_seed(self.config.seed, temperature)
            (more,) = DiffusionWriter(self.model, settings, seed, template).write([example])
            found = list(dict.fromkeys([*found, *filter(None, more.ranking)]))
        if len(found) <= wanted:
            warn(f"the model gave only {len(found)} different sentence(s) for '{example.query}'")
        return found[1 : wanted + 1]

    def _example(self, given: Sequence[str] | str, number: int) -> Example:
        text = given if isinstance(given, str) else " ".join(given)
        if self.stored.origin.get("source") == "concepts":
            example = Example(concepts=parse_concepts(text))
        else:
            example = Example(text=text.strip())
        if not example.query:
            raise RadiError(f"input {number} is empty; give concepts, such as 'dog frisbee catch'")
        return example


def load_generator(
    name: str | Path,
    settings: Mapping[str, Any],
    allowed: tuple[str, ...] = FOR_GENERATING,
    device: torch.device | str | None = None,
    beneath: Mapping[str, Any] | None = None,
) -> DiffusionGenerator:
    """Load a MODEL with changed `settings`, of which only the `allowed` could take effect.

    `beneath` are those of a recipe, which may hold keys for other models.
    """
    given = flatten(settings)
    settings = {**(beneath or {}), **given}
    refuse_idle_keys(settings, allowed)
    stored = open_model(name, settings.get("eval.weights"))
    config = with_settings(stored.config, settings, "settings")
    if "retrieval.corpus" not in settings:
        _fall_back(config.retrieval)
    model = stored.model
    if config.data.task != "qa":
        warn_of_unread(given, unread_by(model.reads, f"this {model.family} model", config))
    config.eval.weights = stored.origin.get("weights", config.eval.weights)
    return DiffusionGenerator(
        stored, config, device or ("cuda" if torch.cuda.is_available() else "cpu")
    )


def fallback_mark(retrieval: RetrievalConfig) -> dict[str, str]:
    """The field that records and reports have when their passages are the fallback corpus's."""
    searched = retrieval.corpus if retrieves(retrieval) and not retrieval.index else []
    in_use = searched and searched == retrieval.fallback
    return {"fallback_corpus": ", ".join(searched)} if in_use else {}


def _fall_back(retrieval: RetrievalConfig) -> None:
    absent = [path for path in retrieval.corpus if not corpus_place(path).exists()]
    if absent and retrieval.fallback and retrieves(retrieval) and not retrieval.index:
        remedy = "run 'radi setup corpus'" if absent == [OPEN_NAME] else _OWN_CORPUS
        warn(
            f"the model's corpus '{absent[0]}' is not here, so it retrieves from "
            f"'{', '.join(retrieval.fallback)}' and writes less well; {remedy}"
        )
        retrieval.corpus = retrieval.fallback
