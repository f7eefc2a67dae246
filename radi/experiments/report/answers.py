"""The SPREAD paper's tables of question answering."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

import pandas as pd

from radi.experiments.report.names import grouped
from radi.experiments.report.notes import evaluation_notes
from radi.experiments.report.results import Result, is_number
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.scores import scores_of
from radi.experiments.report.tables import Cell, Column, Entry, Table, laid_out, score_entry
from radi.metrics.base import metric_title
from radi.metrics.bootstrap import pearson

_PAIRS = {
    "Precision and drift": ("precision", "drift"),
    "F1 and copy rate": ("f1", "copy_rate"),
    "Time": ("seconds", "tokens_per_second"),
}
_CORRELATED = {
    "drift": ("precision", "redundancy", "copy_rate", "recall"),
    "copy_rate": ("precision", "recall"),
}


def by_label(groups: Sequence[Group]) -> pd.DataFrame:
    """The long table with labels. A label that stands twice in a data set has no score there."""
    scores = scores_of(groups)
    scores["label"] = [row.label for row in scores["row"]]
    return scores.drop_duplicates(["table", "label", "metric"], keep=False)


def across_data_sets(groups: Sequence[Group], warnings: list[str]) -> list[Table]:
    if len(groups) < 2:
        return []
    scores, tables = by_label(groups), []
    caption = "; ".join(f"{g.title}, {g.results[0].conditions.number_of_examples}" for g in groups)
    for title, pair in _PAIRS.items():
        lines = scores[scores["metric"].isin(pair)]
        lines = lines.sort_values("metric", key=lambda names: names.map(pair.index), kind="stable")
        cells = [
            (line.label, Column(metric_title(line.metric), group.title), score_entry(line, False))
            for group in groups
            for line in lines[lines["table"] == group.title].itertuples()
        ]
        notes = [
            "Each pair of columns is another data set: compare down a column, not along a row."
        ]
        if lines["starred"].any():
            notes[0] += " * differs from the baseline; the table of each data set has the method."
        if "drift" in pair:
            notes += evaluation_notes(groups)
        if pair[0] in set(lines["metric"]):
            tables.append(Table(title, caption, *laid_out(cells), warnings, notes))
    return tables


def about_answers(groups: Sequence[Group], warnings: list[str]) -> list[Table]:
    tables = [*(_correlations(of, groups, warnings) for of in _CORRELATED), _data_sets(groups)]
    return [table for table in tables if table.rows]


def _correlations(of: str, groups: Sequence[Group], warnings: list[str]) -> Table:
    rows = [row for g in groups if of in g.metrics for row in g.rows if of in row.first.scores]
    pools = grouped(rows, lambda row: row.label)
    for model, members in grouped(rows, lambda row: row.model_name).items():
        if len({row.label for row in members}) > 1:
            pools[f"{model}, all rows"] = members
    cells = [
        (label, Column(metric_title(metric)), Entry(_correlation(members, of, metric)))
        for label, members in pools.items()
        for metric in _CORRELATED[of]
    ]
    caption = "Pearson's r, a point for each answer, pooled over seeds"
    caption += " and data sets" if groups[1:] else ""
    notes = ["r is undefined where either score never varies."]
    notes += evaluation_notes(groups) if of == "drift" else []
    title = f"Correlation of {of.replace('_', ' ')} with other scores"
    return Table(title, caption, *laid_out(cells), warnings, notes)


def _correlation(rows: Sequence[Row], of: str, metric: str) -> str:
    results: list[Result] = [result for row in rows for result in row.results]
    stored = results[0].report.get("correlations") if of == "drift" else None
    if len(results) == 1 and isinstance(stored, dict) and metric in stored:
        r = stored[metric]
    else:
        answers = [scores for result in results for scores in result.example_scores or [{}]]
        if not all(is_number(scores.get(name)) for scores in answers for name in (of, metric)):
            return "missing"
        r = pearson([scores[of] for scores in answers], [scores[metric] for scores in answers])
    return f"{r:+.2f}" if is_number(r) else "undefined"


def _data_sets(groups: Sequence[Group]) -> Table:
    cells: list[Cell] = []
    for group in groups:
        if examples := max((result.examples for result in group.results), key=len):
            answers = [len(one.references[0].split()) for one in examples if one.references]
            texts = {
                "Questions": f"{len(examples):,}",
                "Question length": f"{fmean(len(one.query.split()) for one in examples):.2f}",
                "Answer length": f"{fmean(answers):.2f}" if answers else "-",
            }
            cells += [(group.title, Column(title), Entry(text)) for title, text in texts.items()]
    caption = "the questions evaluated; mean words of a question, and of its first reference"
    return Table("Data sets", caption, *laid_out(cells, corner="Data set"), minor=True)
