"""The SPREAD paper's tables: systems by data set, time, correlations and the data itself."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from radi.experiments.report import remarks
from radi.experiments.report.groups import model_name
from radi.experiments.report.names import metric_name
from radi.experiments.report.results import Result, is_number
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.study import Absent
from radi.experiments.report.tables import NOTHING, Column, Entry, Table, score_entry
from radi.metrics.answer_report import pearson

_PAIRS = {
    "Precision and drift": ("precision", "drift"),
    "F1 and copy rate": ("f1", "copy_rate"),
    "Time": ("seconds", "tokens_per_second"),
}
_CORRELATED = ("precision", "redundancy", "copy_rate")


def systems(groups: Sequence[Group]) -> dict[str, list[Row | None]]:
    """For each label its row in each data set. A label that stands twice in one has none."""

    def only(group: Group, label: str) -> Row | None:
        rows = [row for row in group.rows if row.label == label]
        return rows[0] if len(rows) == 1 else None

    labels = remarks.unique(row.label for group in groups for row in group.rows)
    return {label: [only(group, label) for group in groups] for label in labels}


def across_data_sets(groups: Sequence[Group], absent: Sequence[Absent]) -> list[Table]:
    if len(groups) < 2:
        return []
    pairs = {t: pair for t, pair in _PAIRS.items() if any(pair[0] in g.metrics for g in groups)}
    return [
        _across(title, pair, groups, _warnings(groups, absent)) for title, pair in pairs.items()
    ]


def about_answers(groups: Sequence[Group], absent: Sequence[Absent]) -> list[Table]:
    tables = [_correlations(groups, _warnings(groups, absent)), _data_sets(groups)]
    return [table for table in tables if table.rows]


def _warnings(groups: Sequence[Group], absent: Sequence[Absent]) -> list[str]:
    found = [
        f"{group.title}: {warning}" if groups[1:] else warning
        for group in groups
        for warning in remarks.warnings(group)
    ]
    return [*found, *remarks.absences(absent)]


def _across(
    title: str, metrics: Sequence[str], groups: Sequence[Group], warnings: list[str]
) -> Table:
    columns = [Column(metric_name(metric), group.title) for group in groups for metric in metrics]
    rows = []
    for label, found in systems(groups).items():
        rows.append([Entry(label)])
        for group, row in zip(groups, found, strict=True):
            letter = remarks.letters(group).get(row) if row else None
            for metric in metrics:
                entry = score_entry(group, row, metric, interval=False) if row else Entry(NOTHING)
                rows[-1].append(entry._replace(below=f"({letter})") if letter else entry)
    notes = ["Each pair of columns is another data set: compare down a column, not along a row."]
    if any(entry.significant for cells in rows for entry in cells):
        notes[0] += " * differs from the baseline; the table of each data set has the method."
    if "drift" in metrics:
        notes += remarks.evaluation_notes(groups)
    caption = "; ".join(f"{g.title}, {g.rows[0].conditions.examples}" for g in groups)
    return Table(title, caption, [Column("System"), *columns], rows, warnings, notes)


def _correlations(groups: Sequence[Group], warnings: list[str]) -> Table:
    pools: dict[str, list[Result]] = {}
    models: dict[str, list[Row]] = {}
    for row in (row for group in groups for row in group.rows if row.score("drift")):
        pools.setdefault(row.label, []).extend(row.results)
        models.setdefault(model_name(row), []).append(row)
    for model, members in models.items():
        if len({row.label for row in members}) > 1:
            pools[f"{model}, all rows"] = [result for row in members for result in row.results]
    rows = [
        [Entry(label), *(_correlation(results, metric) for metric in _CORRELATED)]
        for label, results in pools.items()
    ]
    columns = [Column("System"), *(Column(metric_name(metric)) for metric in _CORRELATED)]
    caption = "Pearson's r, a point for each answer, pooled over seeds"
    caption += " and data sets" if groups[1:] else ""
    notes = ["r is undefined where either score never varies.", *remarks.evaluation_notes(groups)]
    return Table("Correlation of drift with other scores", caption, columns, rows, warnings, notes)


def _correlation(results: Sequence[Result], metric: str) -> Entry:
    stored = results[0].report.get("correlations")
    if len(results) == 1 and isinstance(stored, dict) and metric in stored:
        return Entry(f"{stored[metric]:+.2f}" if is_number(stored[metric]) else "undefined")
    pairs = [(r.scores.get("drift"), r.scores.get(metric)) for one in results for r in one.records]
    complete = all(is_number(value) for pair in pairs for value in pair)
    if not (complete and all(result.records for result in results)):
        return Entry("missing")
    r = pearson(*zip(*pairs, strict=True))
    return Entry("undefined" if r is None else f"{r:+.2f}")


def _data_sets(groups: Sequence[Group]) -> Table:
    rows = []
    for group in groups:
        if records := max((result.records for result in group.results), key=len):
            question = fmean(len(record.source.split()) for record in records)
            answers = [len(one.references[0].split()) for one in records if one.references]
            answer = f"{fmean(answers):.2f}" if answers else NOTHING
            texts = (group.title, f"{len(records):,}", f"{question:.2f}", answer)
            rows.append(list(map(Entry, texts)))
    columns = list(map(Column, ("Data set", "Questions", "Question length", "Answer length")))
    caption = "the questions evaluated; mean words of a question, and of its first reference"
    return Table("Data sets", caption, columns, rows, minor=True)
