"""Tables in a form that every format can write, and those that each group has."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import pandas as pd

from radi.experiments.report.names import grouped, unique
from radi.experiments.report.notes import (
    evaluation_notes,
    group_caption,
    group_legend,
    group_notes,
    table_warnings,
    timed_on,
)
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.scores import LEVEL, figure
from radi.experiments.report.study import Absent
from radi.metrics.base import metric_title

_BEHAVIOUR = ("drift", "copy_rate", "redundancy", "answer_length", "seconds", "tokens_per_second")
_FIGURES = {
    "Copied": ("near_copy_share", ".1%"),
    "Seconds": ("seconds_per_example", ".3f"),
    "Passes": ("passes_per_example", ",.0f"),
    "Distinct-4": ("distinct4", ".1f"),
    "Self-BLEU": ("self_bleu4", ".1f"),
}
_EXPLAINED = {
    "Read": "Read: the mean number of passages that reached the model.",
    "Leak filter": "Leak filter: removes hits that (nearly) copy a reference.",
    "Copied": "Copied: outputs that copy or nearly copy one of their passages.",
    "Seconds": "Seconds: of generating for an example, without retrieval{timed_on}.",
    "Passes": "Passes: of the denoiser or decoder for an example, "
    "over all its candidates or beams.",
    "Distinct-4": "Distinct-4 and self-BLEU are among an example's candidates, and need several; "
    "more variety raises the first and lowers the second.",
    "Model": "Model: trained with this row's settings, or only evaluated with them.",
}


@dataclass(frozen=True)
class Entry:
    text: str = "-"
    below: str = ""
    """A smaller second line, such as an interval."""
    significant: bool = False
    best: bool = False
    alert: bool = False


class Column(NamedTuple):
    title: str
    over: str = ""
    """A heading shared with its neighbours."""
    aside: bool = False
    """Whether it only puts the scores in proportion."""


Cell = tuple[Hashable, Column, Entry]
"""Its row is a Row or a label."""


@dataclass
class Table:
    title: str
    caption: str
    columns: list[Column]
    rows: list[list[Entry]]
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    minor: bool = False
    """Folded away in the page, and left out of the terminal."""

    @property
    def heading(self) -> str:
        return f"{self.title}: {self.caption}" if self.caption else self.title

    @property
    def spans(self) -> list[tuple[str, int]]:
        """The shared headings with their numbers of columns, if there are any."""
        spans = [(over, len(list(run))) for over, run in groupby(c.over for c in self.columns)]
        return spans if len(spans) > 1 else []


def laid_out(
    cells: Iterable[Cell], baseline: Row | None = None, corner: str = "System"
) -> tuple[list[Column], list[list[Entry]]]:
    """Columns and rows in the order of their first cells. pandas would sort them."""
    entries = {(row, column): entry for row, column, entry in cells}
    rows, columns = unique(row for row, _ in entries), unique(column for _, column in entries)
    lines = [
        [_label(row, baseline), *(entries.get((row, column), Entry()) for column in columns)]
        for row in rows
    ]
    return [Column(corner), *columns], lines


def _label(row: Hashable, baseline: Row | None) -> Entry:
    if not isinstance(row, Row):
        return Entry(str(row))
    marks = {"baseline": row is baseline, "approximate": row.facts["approximate"]}
    below = ", ".join(mark for mark, holds in marks.items() if holds)
    return Entry(row.lettered, f"({below})" if below else "")


def score_entry(line: Any, interval: bool = True) -> Entry:
    """For a line of the long table. Without its interval, its row's letter stands below."""
    if pd.isna(line.value):
        return Entry("missing") if line.metric in line.row.facts["missing"] else Entry()
    text = figure(line.value, line.metric)
    if pd.notna(line.sd):
        text += f" ± {figure(line.sd, line.metric)}"
    letter = f"({line.row.letter})" if line.row.letter else ""
    below = _bounds(line.low, line.high, line.metric) if interval else letter
    return Entry(text, below, line.starred, line.best)


def _difference_entry(line: Any) -> Entry:
    bounds = _bounds(line.difference_low, line.difference_high, line.metric, "+")
    digits = 4 if line.p_holm < 0.01 else 3
    below = f"{bounds} p={line.p_holm:.{digits}f}".lstrip()
    return Entry(figure(line.difference, line.metric, "+"), below, line.starred)


def _bounds(low: float, high: float, metric: str, sign: str = "") -> str:
    return "" if pd.isna(low) else f"[{figure(low, metric, sign)}, {figure(high, metric, sign)}]"


def result_tables(
    group: Group, absent: Sequence[Absent], list_absent: bool, scores_only: bool
) -> list[Table]:
    """A group's scores, and their differences from the baseline."""
    warnings, caption = table_warnings([group], absent), table_caption(group)
    baseline = group.baseline if len(group.rows) > 1 else None
    apart = _BEHAVIOUR if group.scores_each_example and not scores_only else ()
    is_apart = group.scores["metric"].isin(apart)
    aside = [] if scores_only else _circumstances(group)
    cells = _score_cells(group.scores[~is_apart]) + aside
    if list_absent:
        cells += _statuses(group, absent, always=not cells)
    notes = group_legend(group) + _explanations(group, aside) + group_notes(group)
    tables = [Table(group.title, caption, *laid_out(cells, baseline), warnings, notes)]
    if is_apart.any():
        title, cells = f"{group.title}, drift and cost", _score_cells(group.scores[is_apart])
        notes = [*group_legend(group), "Lower is better for drift, redundancy and seconds."]
        notes += evaluation_notes([group])
        tables.append(Table(title, caption, *laid_out(cells, baseline), warnings, notes))
    cells = _score_cells(group.scores.dropna(subset="p"), _difference_entry)
    if baseline and cells:
        note = (
            "Each row less the baseline, with the 95% interval of that difference (uncorrected) "
            "and the p-value of paired randomisation, Holm-corrected within each column; "
            f"* p < {LEVEL}, unless the difference rounds to zero."
        )
        title = f"{group.title}, differences from {baseline.label}"
        tables.append(Table(title, caption, *laid_out(cells), warnings, [note], minor=True))
    return tables


def table_caption(group: Group) -> str:
    return group_caption(group).removeprefix(f"{group.title}, ")


def _score_cells(scores: pd.DataFrame, entry: Callable[[Any], Entry] = score_entry) -> list[Cell]:
    return [(x.row, Column(metric_title(x.metric)), entry(x)) for x in scores.itertuples()]


def _circumstances(group: Group) -> list[Cell]:
    """The columns that put scores in proportion, where some row has something to say."""
    entries = pd.DataFrame([_circumstances_of(row) for row in group.rows])
    idle = {"Seeds": Entry("1"), "Model": Entry("trained")}
    return [
        (row, Column(title, aside=True), entry)
        for title, column in entries.items()
        if set(column) - {Entry(), idle.get(title)}
        if not (title == "Seconds" and "seconds" in group.metrics)
        for row, entry in zip(group.rows, column, strict=True)
    ]


def _circumstances_of(row: Row) -> dict[str, Entry]:
    facts = row.facts | ({"removed_hits": None, "near_copy_share": None} if row.k == 0 else {})
    read, state, removed = facts["passages_read"], row.first.filtering, facts["removed_hits"]
    entries = {"Seeds": Entry(str(len(row.results))), "Read": Entry()}
    if read is not None:
        of = f"of {row.k}" if row.k and not row.copies else ""
        entries["Read"] = Entry(f"{read:.2f}", of, alert=row.reads_too_few)
    below = f"{removed:,.0f} removed" if state == "on" and removed is not None else ""
    entries["Leak filter"] = (
        Entry("OFF", alert=True) if state == "off" else Entry(state or "-", below)
    )
    for title, (key, form) in _FIGURES.items():
        entries[title] = Entry() if facts[key] is None else Entry(format(facts[key], form))
    return entries | {"Model": Entry(row.work or "-")}


def _explanations(group: Group, cells: Sequence[Cell]) -> list[str]:
    titles = unique(column.title for _, column, _ in cells)
    explained = " ".join(_EXPLAINED[title] for title in titles if title in _EXPLAINED)
    notes = [explained.format(timed_on=timed_on(group))] if explained else []
    if "Passes" in titles and "Self-BLEU" not in titles:
        notes.append("No distinct-4 or self-BLEU: no row has several candidates an example.")
    return notes


def _statuses(group: Group, absent: Sequence[Absent], always: bool) -> list[Cell]:
    """Nothing if every row has its scores."""
    column, scored = Column("Status", aside=True), {row.label for row in group.rows}
    cells: list[Cell] = [
        (label, column, Entry(", ".join(unique(one.status for one in alike)), alert=True))
        for label, alike in grouped(absent, lambda one: one.label).items()
        if label not in scored
    ]
    finished: list[Cell] = [(row, column, Entry("finished")) for row in group.rows]
    return finished + cells if cells or always else []
