"""Tables in a form that every format can write: the scores, and those of the SPREAD paper."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import NamedTuple

from radi.experiments.report.names import Key, unique
from radi.experiments.report.notes import (
    absences,
    evaluation_notes,
    group_caption,
    group_legend,
    group_letters,
    group_notes,
    group_warnings,
    timed_on,
)
from radi.experiments.report.results import Group, Result, Row, is_number
from radi.experiments.report.significance import LEVEL
from radi.experiments.report.study import Absent, model_name
from radi.metrics.base import metric_class, metric_title
from radi.metrics.bootstrap import pearson

NOTHING = "-"
_LOWER_IS_BETTER = "Lower is better for drift, redundancy and seconds."
_BEHAVIOUR = ("drift", "copy_rate", "redundancy", "answer_length", "seconds", "tokens_per_second")
_PAIRS = {
    "Precision and drift": ("precision", "drift"),
    "F1 and copy rate": ("f1", "copy_rate"),
    "Time": ("seconds", "tokens_per_second"),
}
_CORRELATED = {
    "drift": ("precision", "redundancy", "copy_rate", "recall"),
    "copy_rate": ("precision", "recall"),
}


class Entry(NamedTuple):
    text: str
    below: str = ""
    """A smaller second line, such as an interval."""
    significant: bool = False
    best: bool = False
    alert: bool = False


class Column(NamedTuple):
    title: str
    over: str = ""
    """A heading shared with its neighbours."""


@dataclass
class Table:
    title: str
    caption: str
    columns: list[Column]
    rows: list[list[Entry]]
    """A row of two entries in a wider table is a label and what became of it."""
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    minor: bool = False
    """Folded away in the page, and left out of the terminal."""


def result_tables(group: Group, absent: Sequence[Absent], list_absent: bool) -> list[Table]:
    """A group's scores, and their differences from the baseline."""
    warnings = [*group_warnings(group), *absences(absent)]
    behaviour = [
        metric for metric in group.metrics if group.scores_each_example and metric in _BEHAVIOUR
    ]
    main = _scores(group, group.title, [m for m in group.metrics if m not in behaviour], warnings)
    _add_circumstances(main, group)
    main.notes += group_notes(group)
    if list_absent:
        main.rows += _absent_rows(group, absent)
        main.columns += [Column("Status")] * (len(main.columns) == 1)
    tables = [main]
    if behaviour:
        tables.append(_scores(group, f"{group.title}, drift and cost", behaviour, warnings))
        tables[-1].notes += [_LOWER_IS_BETTER, *evaluation_notes([group])]
    if any(row.differences for row in group.rows):
        tables.append(_differences(group, warnings))
    return tables


def score_entry(group: Group, row: Row, metric: str, interval: bool = True) -> Entry:
    score = row.score(metric)
    if not score:
        lacking = any(metric in result.section("missing") for result in row.results)
        return Entry("missing" if lacking else NOTHING)
    text = figure(score.value, metric)
    if score.spread is not None:
        text += f" ± {figure(score.spread, metric)}"
    bounds = [figure(bound, metric) for bound in score.interval or () if interval]
    values = {other: one.value for other in group.rows if (one := other.score(metric))}
    return Entry(
        text,
        f"[{', '.join(bounds)}]" if bounds else "",
        significant=_is_starred(row, metric),
        # In a mixed table there is no best.
        best=len(group.kinds()) == 1 and row in best_of(values, metric),
    )


def best_of(values: Mapping[Key, float], metric: str) -> list[Key]:
    """Those that show the best figure; none if all show the same."""
    shown = {key: float(figure(value, metric)) for key, value in values.items()}
    if not (direction := metric_class(metric).direction) or len(set(shown.values())) < 2:
        return []
    best = (max if direction > 0 else min)(shown.values())
    return [key for key, value in shown.items() if value == best]


def figure(value: float, metric: str, sign: str = "") -> str:
    digits = 3 if metric == "seconds" else 2
    return f"{round(value, digits) or 0.0:{sign}.{digits}f}"  # Never -0.00.


def _label(group: Group, row: Row) -> Entry:
    letter = group_letters(group).get(row)
    marks = ["baseline"] * (row is group.baseline and len(group.rows) > 1)
    marks += ["approximate"] * row.approximate
    below = f"({', '.join(marks)})" if marks else ""
    return Entry(f"{row.label} ({letter})" if letter else row.label, below)


def _scores(group: Group, title: str, metrics: Sequence[str], warnings: list[str]) -> Table:
    columns = [Column("System"), *(Column(metric_title(metric)) for metric in metrics)]
    rows = [
        [_label(group, row), *(score_entry(group, row, metric) for metric in metrics)]
        for row in group.rows
    ]
    return Table(title, _caption(group), columns, rows, warnings, group_legend(group))


def _caption(group: Group) -> str:
    return group_caption(group).removeprefix(f"{group.title}, ")


def _add_circumstances(table: Table, group: Group) -> None:
    """The columns that put scores in proportion, where some row has something to say."""
    columns: dict[str, tuple[Callable[[Row], Entry], str]] = {
        "Seeds": (_seeds, ""),
        "Read": (_read, "Read: the mean number of passages that reached the model."),
        "Leak filter": (_filter, "Leak filter: removes hits that (nearly) copy a reference."),
        "Copied": (_copied, "Copied: outputs that copy or nearly copy one of their passages."),
        "Seconds": (partial(_beside, "seconds_per_example", ".3f"), _timing(group)),
        "Passes": (
            partial(_beside, "passes_per_example", ",.0f"),
            "Passes: of the denoiser or decoder for an example, over all its candidates or beams.",
        ),
        "Distinct-4": (
            partial(_beside, "distinct4", ".1f"),
            "Distinct-4 and self-BLEU are among an example's candidates, and need several; "
            "more variety raises the first and lowers the second.",
        ),
        "Self-BLEU": (partial(_beside, "self_bleu4", ".1f"), ""),
        "Model": (
            lambda row: Entry(row.work or NOTHING),
            "Model: trained with this row's settings, or only evaluated with them.",
        ),
    }
    if "seconds" in group.metrics:
        del columns["Seconds"]
    if all(row.work != "evaluated" for row in group.rows):
        del columns["Model"]
    explained = []
    for title, (entry_of, explanation) in columns.items():
        entries = [entry_of(row) for row in group.rows]
        if any(entry.text != ("1" if title == "Seeds" else NOTHING) for entry in entries):
            table.columns.append(Column(title))
            explained.append(explanation)
            for cells, entry in zip(table.rows, entries, strict=True):
                cells.append(entry)
    table.notes += filter(None, [" ".join(filter(None, explained))])
    if Column("Passes") in table.columns and Column("Self-BLEU") not in table.columns:
        table.notes.append("No distinct-4 or self-BLEU: no row has several candidates an example.")


def _beside(key: str, form: str, row: Row) -> Entry:
    value = row.cost_and_variety[key]
    return Entry(NOTHING if value is None else format(value, form))


def _timing(group: Group) -> str:
    return f"Seconds: of generating for an example, without retrieval{timed_on(group)}."


def _seeds(row: Row) -> Entry:
    return Entry(str(len(row.results)))


def _read(row: Row) -> Entry:
    if row.passages_read is None:
        return Entry(NOTHING)
    of = f"of {row.k}" if row.k and not row.copies else ""
    return Entry(f"{row.passages_read:.2f}", of, alert=row.reads_too_few)


def _filter(row: Row) -> Entry:
    state, removed = row.first.filtering, row.mean("leakage", "removed_hits")
    if state == "on":
        return Entry("on", f"{removed:,.0f} removed" if removed is not None and row.k != 0 else "")
    return Entry("OFF", alert=True) if state == "off" else Entry(state or NOTHING)


def _copied(row: Row) -> Entry:
    share = row.mean("leakage", "near_copy_share")
    return Entry(NOTHING if share is None or row.k == 0 else f"{share:.1%}")


def _absent_rows(group: Group, absent: Sequence[Absent]) -> list[list[Entry]]:
    states: dict[str, list[str]] = {}
    for one in absent:
        if all(row.label != one.label for row in group.rows):
            states.setdefault(one.label, []).append(one.status)
    return [
        [Entry(label), Entry(", ".join(unique(found)), alert=True)]
        for label, found in states.items()
    ]


def _differences(group: Group, warnings: list[str]) -> Table:
    assert group.baseline
    metrics = [m for m in group.metrics if any(m in row.differences for row in group.rows)]
    rows = [
        [_label(group, row), *(_difference(row, metric) for metric in metrics)]
        for row in group.rows
        if row.differences
    ]
    columns = [Column("System"), *(Column(metric_title(metric)) for metric in metrics)]
    note = (
        "Each row less the baseline, with the 95% interval of that difference (uncorrected) and "
        f"the p-value of paired randomisation, Holm-corrected within each column; "
        f"* p < {LEVEL}, unless the difference rounds to zero."
    )
    title = f"{group.title}, differences from {group.baseline.label}"
    return Table(title, _caption(group), columns, rows, warnings, [note], minor=True)


def _difference(row: Row, metric: str) -> Entry:
    if not (found := row.differences.get(metric)):
        return Entry(NOTHING)
    bounds = ", ".join(figure(bound, metric, "+") for bound in found.interval or ())
    p = f"{found.p_holm:.4f}" if found.p_holm < 0.01 else f"{found.p_holm:.3f}"
    below = f"[{bounds}] p={p}" if bounds else f"p={p}"
    return Entry(figure(found.value, metric, "+"), below, significant=_is_starred(row, metric))


def _is_starred(row: Row, metric: str) -> bool:
    found = row.differences.get(metric)
    # BLEU is smoothed, so two scores of nothing can differ far behind the point.
    return bool(found and found.p_holm < LEVEL and float(figure(found.value, metric)))


def systems(groups: Sequence[Group]) -> dict[str, list[Row | None]]:
    """For each label its row in each data set. A label that stands twice in one has none."""

    def only(group: Group, label: str) -> Row | None:
        rows = [row for row in group.rows if row.label == label]
        return rows[0] if len(rows) == 1 else None

    labels = unique(row.label for group in groups for row in group.rows)
    return {label: [only(group, label) for group in groups] for label in labels}


def across_data_sets(groups: Sequence[Group], absent: Sequence[Absent]) -> list[Table]:
    if len(groups) < 2:
        return []
    pairs = {t: pair for t, pair in _PAIRS.items() if any(pair[0] in g.metrics for g in groups)}
    return [
        _across(title, pair, groups, _warnings_of_all(groups, absent))
        for title, pair in pairs.items()
    ]


def about_answers(groups: Sequence[Group], absent: Sequence[Absent]) -> list[Table]:
    warnings = _warnings_of_all(groups, absent)
    tables = [*(_correlations(of, groups, warnings) for of in _CORRELATED), _data_sets(groups)]
    return [table for table in tables if table.rows]


def _warnings_of_all(groups: Sequence[Group], absent: Sequence[Absent]) -> list[str]:
    found = [
        f"{group.title}: {warning}" if groups[1:] else warning
        for group in groups
        for warning in group_warnings(group)
    ]
    return [*found, *absences(absent)]


def _across(
    title: str, metrics: Sequence[str], groups: Sequence[Group], warnings: list[str]
) -> Table:
    columns = [Column(metric_title(metric), group.title) for group in groups for metric in metrics]
    rows = []
    for label, found in systems(groups).items():
        rows.append([Entry(label)])
        for group, row in zip(groups, found, strict=True):
            letter = group_letters(group).get(row) if row else None
            for metric in metrics:
                entry = score_entry(group, row, metric, interval=False) if row else Entry(NOTHING)
                rows[-1].append(entry._replace(below=f"({letter})") if letter else entry)
    notes = ["Each pair of columns is another data set: compare down a column, not along a row."]
    if any(entry.significant for cells in rows for entry in cells):
        notes[0] += " * differs from the baseline; the table of each data set has the method."
    if "drift" in metrics:
        notes += evaluation_notes(groups)
    caption = "; ".join(f"{g.title}, {g.rows[0].conditions.examples}" for g in groups)
    return Table(title, caption, [Column("System"), *columns], rows, warnings, notes)


def _correlations(of: str, groups: Sequence[Group], warnings: list[str]) -> Table:
    pools: dict[str, list[Result]] = {}
    models: dict[str, list[Row]] = {}
    for row in (row for group in groups for row in group.rows if row.score(of)):
        pools.setdefault(row.label, []).extend(row.results)
        models.setdefault(model_name(row), []).append(row)
    for model, members in models.items():
        if len({row.label for row in members}) > 1:
            pools[f"{model}, all rows"] = [result for row in members for result in row.results]
    rows = [
        [Entry(label), *(_correlation(results, of, metric) for metric in _CORRELATED[of])]
        for label, results in pools.items()
    ]
    columns = [Column("System"), *(Column(metric_title(metric)) for metric in _CORRELATED[of])]
    caption = "Pearson's r, a point for each answer, pooled over seeds"
    caption += " and data sets" if groups[1:] else ""
    notes = ["r is undefined where either score never varies."]
    notes += evaluation_notes(groups) if of == "drift" else []
    title = f"Correlation of {of.replace('_', ' ')} with other scores"
    return Table(title, caption, columns, rows, warnings, notes)


def _correlation(results: Sequence[Result], of: str, metric: str) -> Entry:
    stored = results[0].report.get("correlations") if of == "drift" else None
    if len(results) == 1 and isinstance(stored, dict) and metric in stored:
        return Entry(f"{stored[metric]:+.2f}" if is_number(stored[metric]) else "undefined")
    pairs = [(r.scores.get(of), r.scores.get(metric)) for one in results for r in one.records]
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
