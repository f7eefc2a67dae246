"""The SPREAD paper's Tables 1 to 5, of question answering."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import fmean

import pandas as pd

from radi.experiments.report.names import grouped
from radi.experiments.report.notes import evaluation_notes
from radi.experiments.report.results import is_number
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.tables import Cell, Table, pivoted, score_cell
from radi.metrics.base import metric_title
from radi.metrics.bootstrap import pearson

_PAIRS = {
    "Precision and drift": ["precision", "drift"],
    "F1 and copy rate": ["f1", "copy_rate"],
    "Time": ["seconds", "tokens_per_second"],
}
_CORRELATED = {
    "drift": ["precision", "redundancy", "copy_rate", "recall"],
    "copy_rate": ["precision", "recall"],
}


def by_label(groups: Sequence[Group]) -> pd.DataFrame:
    """The long table of all data sets. A label that stands twice in one has no score there."""
    scores = pd.concat([group.scores for group in groups], ignore_index=True)
    return scores.drop_duplicates(["table", "label", "metric"], keep=False)


def across_data_sets(groups: Sequence[Group], warnings: list[str]) -> Iterator[Table]:
    scores = by_label(groups)
    sizes = [f"{one.title}, {one.results[0].conditions['number of examples']}" for one in groups]
    for title, pair in _PAIRS.items():
        own = scores[scores["metric"].isin(pair)]
        if pair[0] in set(own["metric"]):
            lines = pivoted(
                (Cell(x.label), Cell(x.table, metric_title(x.metric)), score_cell(x, False))
                for x in own.itertuples()
            )
            notes = ["Compare down a column. The table of each data set explains the marks."]
            if "drift" in pair:
                notes += evaluation_notes(groups)
            yield Table(title, "; ".join(sizes), lines, warnings, notes)


def correlations(groups: Sequence[Group], warnings: list[str]) -> Iterator[Table]:
    for of, others in _CORRELATED.items():
        rows = [row for group in groups for row in group.rows if of in row.first.scores]
        pools = grouped(rows, lambda row: row.label)
        for model, members in grouped(rows, lambda row: row.model_name).items():
            if len({row.label for row in members}) > 1:
                pools[f"{model}, all rows"] = members
        lines = pivoted(
            (Cell(label), Cell(metric_title(other)), Cell(_correlation(members, of, other)))
            for label, members in pools.items()
            for other in others
        )
        title = f"Correlation of {of.replace('_', ' ')} with other scores"
        caption = "Pearson's r, a point for each answer, pooled over seeds and data sets"
        notes = ["r is undefined where either score never varies."]
        if of == "drift":
            notes += evaluation_notes(groups)
        if rows:
            yield Table(title, caption, lines, warnings, notes)


def _correlation(rows: Sequence[Row], of: str, other: str) -> str:
    answers = [
        one for row in rows for result in row.results for one in result.example_scores or [{}]
    ]
    if not all(is_number(scores.get(name)) for scores in answers for name in (of, other)):
        return "missing"
    r = pearson([scores[of] for scores in answers], [scores[other] for scores in answers])
    return "undefined" if r is None else f"{r:+.2f}"


def data_sets(groups: Sequence[Group]) -> Table:
    lines = [list(map(Cell, ["Data set", "Questions", "Question length", "Answer length"]))]
    for group in groups:
        examples = max((result.examples for result in group.results), key=len)
        questions = [len(one.query.split()) for one in examples]
        answers = [len(one.references[0].split()) for one in examples if one.references]
        means = [f"{fmean(lengths):.2f}" if lengths else "-" for lengths in (questions, answers)]
        lines.append(
            list(map(Cell, [group.title, f"{len(examples):,}" if examples else "-", *means]))
        )
    caption = "the questions evaluated; mean words of a question, and of its first reference"
    return Table("Data sets", caption, lines, minor=True)
