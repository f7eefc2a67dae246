"""A system's row over its seeds, and the rows that share a table."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

import pandas as pd

from radi.experiments.report.names import KIND, NAMED_BY, TOP_K, only, retriever_name, unique
from radi.experiments.report.results import Result, is_number
from radi.experiments.sweep.grid import AT_EVALUATION, EVALUATE, Settings, row_label
from radi.models.baselines import COPY

_DECODING = ("sample.steps", "sample.candidates", "masked.gen_length", "masked.steps")
_SEQ2SEQ_DECODING = ("sample.beams", "sample.candidates", "sample.temperature")
_MEANS = {
    "source": ("passages_read",),
    "leakage": ("removed_hits", "near_copy_share"),
    "cost": ("seconds_per_example", "passes_per_example"),
    "diversity": ("distinct4", "self_bleu4"),
}


@dataclass(eq=False)
class Row:
    label: str
    results: list[Result]
    """One for each seed, all under the same conditions."""
    model: str | None = None
    settings: Settings = field(default_factory=dict)
    """What sets this row apart from the others."""
    run_config: Settings = field(default_factory=dict)
    work: str | None = None
    """In a sweep: `trained` for this row, or `evaluated` with a model that was there."""
    letter: str = ""
    """In a mixed table, what the rows that compare have in common."""

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def lettered(self) -> str:
        return f"{self.label} ({self.letter})" if self.letter else self.label

    @property
    def model_name(self) -> str:
        return row_label({EVALUATE: self.model}) if self.model else "trained model"

    @cached_property
    def config(self) -> Settings:
        """All that is known of its settings, as they were at evaluation."""
        late = [key for key in self.settings if key.startswith(AT_EVALUATION)]
        config = self.run_config | self.settings
        config |= {key.removeprefix(AT_EVALUATION): self.settings[key] for key in late}
        config |= self.first.settings if self.results else {}
        return config | ({"data.path": config["data"]} if "data" in config else {})

    @property
    def config_before_evaluation(self) -> Settings:
        if any(key.startswith(AT_EVALUATION) for key in self.settings):
            return self.config | self.run_config | self.settings
        return self.config

    def named(self, settings: Settings, brief: bool = True) -> Settings:
        """With each retriever's name for its kind, and if `brief` not the key that gave it."""
        named = dict(settings)
        for prefix, config in (("", self.config_before_evaluation), (AT_EVALUATION, self.config)):
            key = NAMED_BY.get(settings.get(prefix + KIND, ""))
            if key:
                named[prefix + KIND] = retriever_name(config)
                if brief:
                    named.pop(prefix + key, None)
        return named

    @property
    def retriever(self) -> str | None:
        return "none" if self.config.get(TOP_K) == 0 else self.config.get(KIND)

    @property
    def k(self) -> int | None:
        top_k = 0 if self.retriever == "none" else self.config.get(TOP_K)
        return top_k if isinstance(top_k, int) else None

    @property
    def copies(self) -> bool:
        return COPY in (self.model, self.first.section("system").get("name"))

    @property
    def reads_too_few(self) -> bool:
        """Copying needs only the top passage, whatever k is."""
        read = self.facts["passages_read"]
        return not self.copies and read is not None and round(read, 2) < (self.k or 0)

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The circumstances of its scores, under their names in JSON and CSV."""
        first, results = self.first, self.results
        decoding = (
            _SEQ2SEQ_DECODING if first.section("system").get("name") == "seq2seq" else _DECODING
        )
        hardware = unique(str(one.section("cost").get("hardware", "")) for one in results)
        return {
            **{key: first.report.get(key) for key in ("data", "split", "count", "protocol")},
            "seeds": [result.settings.get("seed") for result in results],
            "retriever": self.retriever,
            "k": self.k,
            "step": None if self.copies else first.settings.get("step"),
            "leak_filter": first.filtering or None,
            **{key: self.mean(section, key) for section, keys in _MEANS.items() for key in keys},
            "hardware": ", ".join(hardware) or None,
            "work": self.work,
            "approximate": any(one.section("system").get("approximate") for one in results),
            "decoding": {} if self.copies else only(first.settings, decoding),
            "scorers": ", ".join(f"{k} {v}" for k, v in first.section("versions").items()),
            "scale": first.report.get("scale"),
            "settings": self.settings,
            "missing": {k: v for one in results for k, v in one.section("missing").items()},
        }

    def mean(self, section: str, key: str) -> float | None:
        values: list[Any] = [result.section(section).get(key) for result in self.results]
        return fmean(values) if all(map(is_number, values)) else None


@dataclass(eq=False)
class Group:
    """The rows of one table of results."""

    title: str
    rows: list[Row]
    metrics: list[str]
    baseline: Row | None
    untested: list[str] = field(default_factory=list)
    """Why a paired test is missing, a sentence for each reason."""
    scores: pd.DataFrame = field(init=False)
    """Its lines of the long table that scores.py describes."""

    @property
    def results(self) -> list[Result]:
        return [result for row in self.rows for result in row.results]

    @property
    def scores_each_example(self) -> bool:
        return any(result.task.scores_each_example for result in self.results)

    @property
    def headline(self) -> list[str]:
        """The metrics for a view without room for all."""
        return [one for one in self.metrics if one in ("bleu4", "cider", "f1")] or self.metrics[:1]
