"""A system's row over its seeds, and the groups of rows that share a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from radi.errors import RadiError
from radi.experiments.report.names import (
    KIND,
    TOP_K,
    grouped,
    labels_of,
    only,
    unique,
    varying,
    with_retrievers_named,
)
from radi.experiments.report.results import Result, comparable_sets, is_number
from radi.experiments.sweep.grid import AT_EVALUATION, EVALUATE, Settings, row_label
from radi.models.baselines import COPY
from radi.registry import METRICS

_DECODING = ["sample.steps", "sample.candidates", "masked.gen_length", "masked.steps"]
_SEQ2SEQ_DECODING = ["sample.beams", "sample.candidates", "sample.temperature"]
_MEANS = {
    "source": ["passages_read"],
    "leakage": ["removed_hits", "near_copy_share"],
    "cost": ["seconds_per_example", "passes_per_example"],
    "diversity": ["distinct4", "self_bleu4"],
}


@dataclass(eq=False)
class Row:
    label: str
    results: list[Result] = field(default_factory=list)
    """One for each finished seed, all under the same conditions."""
    model: str | None = None
    settings: Settings = field(default_factory=dict)
    """What sets this row apart from the others."""
    run_config: Settings = field(default_factory=dict)
    work: str | None = None
    """In a sweep: `trained` for this row, or `evaluated` with a model that was there."""
    sweep_label: str = ""
    """As the sweep lists it, which --baseline takes too."""
    is_baseline: bool = False
    absent: list[dict[str, Any]] = field(default_factory=list)
    """The `seed`, `status` and `reason` of each evaluation without scores."""
    logs: list[list[Any]] = field(default_factory=list)
    """Of the runs that it trained."""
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

    @property
    def copies(self) -> bool:
        return COPY in (self.model, self.first.report["system"].get("name"))

    @cached_property
    def config(self) -> Settings:
        """All that is known of its settings, as they were at evaluation."""
        late = [key for key in self.settings if key.startswith(AT_EVALUATION)]
        config = self.run_config | self.settings
        config |= {key.removeprefix(AT_EVALUATION): self.settings[key] for key in late}
        config |= self.first.settings if self.results else {}
        return config | ({"data.path": config["data"]} if "data" in config else {})

    @property
    def training_config(self) -> Settings:
        if any(key.startswith(AT_EVALUATION) for key in self.settings):
            return self.config | self.run_config | self.settings
        return self.config

    def named(self, settings: Settings) -> Settings:
        return with_retrievers_named(settings, self.training_config, self.config)

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The circumstances of its scores, under their names in JSON and CSV."""
        first, reports = self.first.report, [result.report for result in self.results]
        decoding = _SEQ2SEQ_DECODING if first["system"].get("name") == "seq2seq" else _DECODING
        k = 0 if self.config.get(KIND) == "none" else self.config.get(TOP_K)
        facts = {key: first.get(key) for key in ("data", "split", "count", "protocol")} | {
            "seeds": [result.settings.get("seed") for result in self.results],
            "retriever": "none" if k == 0 else self.config.get(KIND),
            "k": k if isinstance(k, int) else None,
            "step": None if self.copies else self.first.settings.get("step"),
            "leak_filter": self.first.filtering or None,
        }
        for section, keys in _MEANS.items():
            for key in keys:
                values = [report[section].get(key) for report in reports]
                facts[key] = fmean(values) if all(map(is_number, values)) else None
        hardware = unique(str(report["cost"].get("hardware", "")) for report in reports)
        return facts | {
            "hardware": ", ".join(hardware) or None,
            "work": self.work,
            "approximate": any(report["system"].get("approximate") for report in reports),
            "decoding": {} if self.copies else only(self.first.settings, decoding),
            "scorers": ", ".join(f"{name} {one}" for name, one in first["versions"].items()),
            "scale": first.get("scale"),
            "settings": self.settings,
            "missing": {name: why for one in reports for name, why in one["missing"].items()},
        }


@dataclass(eq=False)
class Group:
    """The rows of one table of results: all sentences, or the answers to one data set."""

    title: str
    rows: list[Row]
    metrics: list[str]
    baseline: Row | None
    notes: list[str] = field(default_factory=list)
    scores: pd.DataFrame = field(init=False)
    """Its lines of the long table that scores.py describes."""

    @property
    def results(self) -> list[Result]:
        return [result for row in self.rows for result in row.results]

    @property
    def has_answers(self) -> bool:
        return any(result.task.scores_each_example for result in self.results)

    @property
    def headline(self) -> list[str]:
        """The metrics for a view without room for all."""
        return [one for one in self.metrics if one in ("bleu4", "cider", "f1")] or self.metrics[:1]


def group_rows(rows: Sequence[Row], baseline: str | None, metrics: Sequence[str]) -> list[Group]:
    scored = unique(metric for row in rows for one in row.results for metric in one.scores)
    scored = unique([*(name for name in METRICS.built_in if name in scored), *scored])
    for metric in metrics:
        if metric not in scored:
            known = ", ".join(scored) or "no scores"
            raise RadiError(f"--metrics: no result has '{metric}'; they have {known}")
    rows = [row for row in rows if row.results or row.absent]
    chosen = [row for row in rows if (row.label == baseline if baseline else row.is_baseline)]
    tables = _tables([row for row in rows if row.results])  # Which may shorten the labels.
    chosen += [row for row in rows if baseline and baseline in (row.label, row.sweep_label)]
    if baseline and not chosen:
        labels = "; ".join(unique(row.label for row in rows))
        raise RadiError(f"no row is labelled '{baseline}'; choose one of: {labels}")
    wanted = chosen[0].label if chosen else None
    return [_group(title, own, wanted, metrics or scored) for title, own in tables]


def _group(title: str, rows: list[Row], baseline: str | None, metrics: Sequence[str]) -> Group:
    sets = comparable_sets([row.first for row in rows])
    if any(sets.values()):
        for row in rows:
            repeats, place = divmod(sets[row.first], 26)
            row.letter = chr(ord("a") + place) * (repeats + 1)
    scored = {metric for row in rows for result in row.results for metric in result.scores}
    found = next((row for row in rows if row.label == baseline), None)
    group = Group(title, rows, [metric for metric in unique(metrics) if metric in scored], found)
    if rows and baseline and not found:
        group.notes.append(f"No significance tests: the baseline, {baseline}, has no result here.")
    elif rows and not found:
        group.notes.append("No significance tests: there is only one system.")
    return group


def _tables(rows: list[Row]) -> list[tuple[str, list[Row]]]:
    answers = [row for row in rows if row.first.task.scores_each_example]
    sentences = [row for row in rows if row not in answers]
    sets = grouped(answers, lambda row: (row.first.conditions["data"], row.config.get("data")))
    titles = [Path(name).name.removesuffix(".gz").rsplit(".json", 1)[0] for name, _ in sets]
    if unique(titles) != titles:
        titles = [f"{name} ({location})" for name, location in sets]
    if len(sets) > 1:
        _label_across_data_sets(list(sets.values()))
    tables = [(title or "Results", own) for title, own in zip(titles, sets.values(), strict=True)]
    return [("Results", sentences), *tables] if sentences or not tables else tables


def _label_across_data_sets(tables: list[list[Row]]) -> None:
    """Give a system one label in all tables: a sweep's own labels also name the data set."""
    keys = {key for rows in tables for key in varying([row.settings for row in rows])}
    keys = {key for key in keys if not key.removeprefix(AT_EVALUATION).startswith("data.")}
    keys |= {EVALUATE, "masked.strategy", AT_EVALUATION + "masked.strategy"}
    own = {
        row: row.named({k: v for k, v in row.settings.items() if k in keys and v is not None})
        for rows in tables
        for row in rows
    }
    labels = labels_of(own)
    if all(len({labels[row] for row in rows}) == len(rows) for rows in tables):
        for row, label in labels.items():
            row.label = label or row.model_name
