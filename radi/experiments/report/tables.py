"""Tables in a form that every format can write, and those that each group has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from radi.experiments.report import notes
from radi.experiments.report.names import unique
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.scores import LEVEL, shown
from radi.metrics.base import metric_title

_BEHAVIOUR = ["drift", "copy_rate", "redundancy", "answer_length", "seconds", "tokens_per_second"]
_FACTS = {
    "Read": ("passages_read", ".2f", "the mean number of passages that reached the model"),
    "Leak filter": ("leak_filter", "", "removes hits that (nearly) copy a reference"),
    "Copied": ("near_copy_share", ".1%", "outputs that copy or nearly copy one of their passages"),
    "Seconds": ("seconds_per_example", ".3f", "of generating for an example, without retrieval"),
    "Passes": ("passes_per_example", ",.0f", "of the network, for all of an example's candidates"),
    "Distinct-4": ("distinct4", ".1f", "rises with the variety of an example's candidates"),
    "Self-BLEU": ("self_bleu4", ".1f", "falls with that variety"),
    "Model": ("work", "", "trained with this row's settings, or only evaluated with them"),
}
"""The columns that put scores in proportion: the fact, its format, and what it means."""


class Cell(NamedTuple):
    text: str
    below: str = ""
    """A smaller second line, such as an interval."""
    starred: bool = False
    best: bool = False


@dataclass
class Table:
    title: str
    caption: str
    lines: list[list[Cell]]
    """The first has the headings, and each begins with its label."""
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    minor: bool = False
    """Folded away in the page, and left out of the terminal."""


def pivoted(cells: Iterable[tuple[Cell, Cell, Cell]], corner: str = "System") -> list[list[Cell]]:
    """From triples of label, heading and cell, in their order. pandas would sort them."""
    found = {(label, heading): cell for label, heading, cell in cells}
    labels, headings = unique(label for label, _ in found), unique(head for _, head in found)
    lines = [[label, *(found.get((label, one), Cell("-")) for one in headings)] for label in labels]
    return [[Cell(corner), *headings], *lines]


def score_cell(line: Any, interval: bool = True) -> Cell:
    """For a line of the long table. Without its interval, its row's letter stands below."""
    if pd.isna(line.value):
        return Cell("missing" if line.metric in line.row.facts["missing"] else "-")
    text = shown(line.value, line.metric)
    if pd.notna(line.sd):
        text += f" ± {shown(line.sd, line.metric)}"
    letter = f"({line.row.letter})" if line.row.letter else ""
    below = _bounds(line.low, line.high, line.metric) if interval else letter
    return Cell(text, below, line.starred, line.best)


def _difference_cell(line: Any) -> Cell:
    bounds = _bounds(line.difference_low, line.difference_high, line.metric, "+")
    below = f"{bounds} p={line.p_holm:.4f}".lstrip()
    return Cell(shown(line.difference, line.metric, "+"), below, line.starred)


def _bounds(low: float, high: float, metric: str, sign: str = "") -> str:
    return "" if pd.isna(low) else f"[{shown(low, metric, sign)}, {shown(high, metric, sign)}]"


def result_tables(group: Group, warnings: list[str], scores_only: bool) -> Iterator[Table]:
    """A group's scores with their circumstances, and their differences from the baseline."""
    labels = {row: _label(row, group) for row in group.rows}
    caption, scores = notes.caption(group), group.scores

    def cells(lines: pd.DataFrame, cell: Any = score_cell) -> list[tuple[Cell, Cell, Cell]]:
        return [(labels[x.row], Cell(metric_title(x.metric)), cell(x)) for x in lines.itertuples()]

    apart = scores["metric"].isin(_BEHAVIOUR if group.has_answers and not scores_only else [])
    facts = [] if scores_only else list(_fact_cells(group, labels))
    remarks = notes.legend(group)
    explained = unique(f"{x.text}: {_FACTS[x.text][2]}." for _, x, _ in facts if x.text in _FACTS)
    if explained:
        remarks.append(" ".join(explained))
    lines = pivoted(cells(scores[~apart]) + facts)
    yield Table(group.title, caption, lines, warnings, remarks + notes.group_notes(group))
    if apart.any():
        remarks = [*notes.legend(group), "Lower is better for drift, redundancy and seconds."]
        remarks += notes.evaluation_notes([group])
        lines = pivoted(cells(scores[apart]))
        yield Table(f"{group.title}, drift and cost", caption, lines, warnings, remarks)
    if group.baseline and scores["p"].notna().any():
        note = (
            "Each row less the baseline, with the 95% interval of that difference (uncorrected) "
            "and the p-value of paired randomisation, Holm-corrected within each column; "
            f"* p < {LEVEL}, unless the difference rounds to zero."
        )
        title = f"{group.title}, differences from {group.baseline.label}"
        lines = pivoted(cells(scores.dropna(subset="p"), _difference_cell))
        yield Table(title, caption, lines, warnings, [note], minor=True)


def _label(row: Row, group: Group) -> Cell:
    is_baseline = row is group.baseline and len(group.rows) > 1
    return Cell(row.lettered, "(baseline)" if is_baseline else "")


def _fact_cells(group: Group, labels: dict[Row, Cell]) -> Iterator[tuple[Cell, Cell, Cell]]:
    """Only the columns in which some row has something to say."""
    if any(len(row.results) > 1 for row in group.rows):
        yield from ((labels[row], Cell("Seeds"), Cell(str(len(row.results)))) for row in labels)
    for title, (fact, form, _) in _FACTS.items():
        telling = {row.facts[fact] for row in group.rows} - {None, "trained"}
        if not telling or (title == "Seconds" and "seconds" in group.metrics):
            continue
        for row, label in labels.items():
            value, removed = row.facts[fact], row.facts["removed_hits"]
            if row.facts["k"] == 0:  # Without passages, none was removed or copied.
                value, removed = None if title == "Copied" else value, None
            below = f"{removed:,.0f} removed" if value == "on" and removed is not None else ""
            yield label, Cell(title), Cell("-" if value is None else format(value, form), below)
