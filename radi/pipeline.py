"""Retrieve, sample and select, for any task and any MODEL."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radi.bundle import refuse_absent
from radi.config.keys import differences
from radi.config.schema import Config
from radi.console import notice, warn
from radi.errors import RadiError
from radi.models.baselines import is_baseline, open_baseline
from radi.models.generator import Generator
from radi.models.lookup import model_and_settings
from radi.retrieval.search import PassageSearch, corpus_fingerprint, fallback_mark
from radi.store import StoredModel
from radi.tasks.base import Task, task_of
from radi.tasks.inputs import Input, read_inputs

if TYPE_CHECKING:
    from radi.diffusion.guidance import Step
    from radi.models.base import Device, Model


APPROXIMATE = "The decoding is approximate, and can answer otherwise than the exact one."


class ModelInputs:
    """A stored model's settings, task and retriever, none of which needs its weights."""

    def __init__(self, stored: StoredModel, config: Config, task: Task | None = None) -> None:
        self.stored, self.config = stored, config
        self.task = task or task_of(config)
        self.unfiltered = self.task.unfiltered(stored.origin)

    @property
    def marks(self) -> dict[str, Any]:
        """The warnings that every record and report carries."""
        marks: dict[str, Any] = {"unfiltered": True} if self.unfiltered else {}
        return marks | fallback_mark(self.config.retrieval)

    def search(self, split: str | None = None, references: Iterable[str] = ()) -> PassageSearch:
        """The model's retriever, which keeps `references` too out of its hits."""
        stored, retrieval = self.stored, self.config.retrieval
        as_trained = retrieval == stored.config.retrieval and not stored.bare
        refuse_absent(stored.name, self.config, differences(self.config, stored.config), None)
        try:
            self.task.check_retrieval()
        except RadiError as error:
            if not as_trained:
                raise
            raise RadiError(
                f"the model's corpus cannot be used: {error}, or give retrieval.corpus=PATH"
            ) from error
        known = stored.origin.get("fingerprints", {}).get("corpus")
        if as_trained and known and known != corpus_fingerprint(retrieval):
            warn("the corpus has changed since this model was trained")
        added = retrieval.include_train and not stored.config.retrieval.include_train
        if added and retrieval.enabled and not stored.train_sentences:
            raise RadiError(
                "retrieval.include_train adds nothing, as this model stores no training "
                "sentences; add a file of them to retrieval.corpus"
            )
        blocked = [*stored.blocked_references, *references]
        return self.task.search(split, stored.train_sentences, blocked)


class Pipeline(ModelInputs):
    """What `radi.load` returns. `model` is the `torch.nn.Module`, or None for a baseline."""

    def __init__(self, stored: StoredModel, config: Config, device: Device = None) -> None:
        super().__init__(stored, config)
        self.model: Model | None = None
        self.generator: Generator
        if stored.bare and is_baseline(stored.name):
            splits = self.task.baseline_splits
            stored.train_sentences = self.task.train_corpus(splits)
            stored.blocked_references = splits.blocked_references
            self.generator, self.identity = open_baseline(stored.name, self.task)
        else:
            self.model = stored.load(device, config)
            self.generator = self.model.generator(config)
            self.identity = stored.storage.identity(self.model, stored, config)
        if self.identity.get("approximate"):
            notice(APPROXIMATE)

    def generate(
        self,
        inputs: Iterable[Input],
        *,
        template: str | Sequence[str | None] | None = None,
        draft: str | Sequence[str | None] | None = None,
        passages: Sequence[Sequence[str]] | None = None,
        callback: Callable[[Step], object] | None = None,
    ) -> list[str]:
        """An output for each input: a list of concepts, a line of text, a question, or a dict.

        A `template` such as "A boy ... in the park." keeps its words, and its gaps are filled.
        A `draft` is edited. Each is one text for all inputs, or a list with one for each.
        `passages` has a list of texts for each input, which it reads in place of retrieved ones.
        `callback` is called after each step of denoising.
        """
        records = self.records(
            inputs, template=template, draft=draft, passages=passages, callback=callback
        )
        return [record["prediction"] for record in records]

    def records(
        self,
        inputs: Iterable[Input],
        *,
        template: str | Sequence[str | None] | None = None,
        draft: str | Sequence[str | None] | None = None,
        passages: Sequence[Sequence[str]] | None = None,
        callback: Callable[[Step], object] | None = None,
        count: int = 1,
        trace: bool = False,
    ) -> list[dict[str, Any]]:
        """Like `generate`, but each output comes with its input and passages.

        With a `count` above 1, `alternatives` holds the others of that many different outputs.
        With `trace`, `steps` holds the text as it stood after each step of denoising.
        """
        beside = {"template": template, "draft": draft, "passages": passages}
        asked = read_inputs(inputs, beside, self.task, self.stored.origin)
        to_search = [example for example, has_passages in asked if not has_passages]
        searched = iter(self._search.attach(to_search).examples if to_search else ())
        examples = [example if has_passages else next(searched) for example, has_passages in asked]
        examples = self.generator.constrained(examples)
        watched = self.generator.with_callback(callback) if callback else self.generator
        outputs = watched.generate(examples, trace)
        records = []
        for example, output, (_, has_passages) in zip(examples, outputs, asked, strict=True):
            record = self.task.reply(example, output, self.identity) | self.marks
            if example.id:
                record["id"] = example.id
            if not example.constraints.met_by(output.prediction):
                warn(f"the output for '{example.query[:60]}' does not meet its constraints")
            if has_passages:
                record.pop("fallback_corpus", None)
            if trace:
                record["steps"] = list(output.steps)
            if count > 1:
                others = list(self.generator.alternatives(example, output, count - 1))
                record["alternatives"] = others
                if len(others) < count - 1:
                    found = f"{len(others) + 1} different sentence(s)"
                    warn(f"the model gave only {found} for '{example.query}'")
            records.append(record)
        return records

    @cached_property
    def _search(self) -> PassageSearch:
        return self.search()


def open_pipeline(
    name: str | Path,
    settings: Mapping[str, Any],
    purpose: str = "generate",
    recipe: str | None = None,
    device: Device = None,
) -> Pipeline:
    return Pipeline(*model_and_settings(name, settings, purpose, recipe), device)
