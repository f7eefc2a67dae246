"""Tables of results, in a form that every format can write."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from radi.experiments.report import remarks
from radi.experiments.report.names import LOWER_IS_BETTER, WITHOUT_A_BEST, metric_name
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.significance import LEVEL
from radi.experiments.report.study import Absent

Key = TypeVar("Key")

NOTHING = "-"
_LOWER_IS_BETTER = "Lower is better for drift, redundancy and seconds."
_BEHAVIOUR = ("drift", "copy_rate", "redundancy", "answer_length", "seconds", "tokens_per_second")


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
    warnings = [*remarks.warnings(group), *remarks.absences(absent)]
    behaviour = [metric for metric in group.metrics if group.is_qa and metric in _BEHAVIOUR]
    main = _scores(group, group.title, [m for m in group.metrics if m not in behaviour], warnings)
    _add_circumstances(main, group)
    main.notes += remarks.notes(group)
    if list_absent:
        main.rows += _absent_rows(group, absent)
        main.columns += [Column("Status")] * (len(main.columns) == 1)
    tables = [main]
    if behaviour:
        tables.append(_scores(group, f"{group.title}, drift and cost", behaviour, warnings))
        tables[-1].notes += [_LOWER_IS_BETTER, *remarks.evaluation_notes([group])]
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
    if metric in WITHOUT_A_BEST or len(set(shown.values())) < 2:
        return []
    best = (min if metric in LOWER_IS_BETTER else max)(shown.values())
    return [key for key, value in shown.items() if value == best]


def figure(value: float, metric: str, sign: str = "") -> str:
    digits = 3 if metric == "seconds" else 2
    return f"{round(value, digits) or 0.0:{sign}.{digits}f}"  # Never -0.00.


def _label(group: Group, row: Row) -> Entry:
    letter = remarks.letters(group).get(row)
    marks = ["baseline"] * (row is group.baseline and len(group.rows) > 1)
    marks += ["approximate"] * row.approximate
    below = f"({', '.join(marks)})" if marks else ""
    return Entry(f"{row.label} ({letter})" if letter else row.label, below)


def _scores(group: Group, title: str, metrics: Sequence[str], warnings: list[str]) -> Table:
    columns = [Column("System"), *(Column(metric_name(metric)) for metric in metrics)]
    rows = [
        [_label(group, row), *(score_entry(group, row, metric) for metric in metrics)]
        for row in group.rows
    ]
    return Table(title, _caption(group), columns, rows, warnings, remarks.legend(group))


def _caption(group: Group) -> str:
    return remarks.caption(group).removeprefix(f"{group.title}, ")


def _add_circumstances(table: Table, group: Group) -> None:
    """The columns that put scores in proportion, where some row has something to say."""
    columns = {
        "Seeds": (_seeds, ""),
        "Read": (_read, "Read: the mean number of passages that reached the model."),
        "Leak filter": (_filter, "Leak filter: removes hits that (nearly) copy a reference."),
        "Copied": (_copied, "Copied: outputs that copy or nearly copy one of their passages."),
    }
    explained = []
    for title, (entry_of, explanation) in columns.items():
        entries = [entry_of(row) for row in group.rows]
        if any(entry.text not in (NOTHING, "1") for entry in entries):
            table.columns.append(Column(title))
            explained.append(explanation)
            for cells, entry in zip(table.rows, entries, strict=True):
                cells.append(entry)
    table.notes += filter(None, [" ".join(explained).strip()])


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
        [Entry(label), Entry(", ".join(remarks.unique(found)), alert=True)]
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
    columns = [Column("System"), *(Column(metric_name(metric)) for metric in metrics)]
    note = (
        "Each row less the baseline, with the 95% interval of that difference (uncorrected) and "
        f"the p-value of a paired bootstrap, Holm-corrected within each column; * p < {LEVEL}, "
        "unless the difference rounds to zero."
    )
    title = f"{group.title}, differences from {group.baseline.label}"
    return Table(title, _caption(group), columns, rows, warnings, [note], minor=True)


def _difference(row: Row, metric: str) -> Entry:
    if not (found := row.differences.get(metric)):
        return Entry(NOTHING)
    low, high = (figure(bound, metric, "+") for bound in found.interval)
    p = f"{found.p_holm:.4f}" if found.p_holm < 0.01 else f"{found.p_holm:.3f}"
    below = f"[{low}, {high}] p={p}"
    return Entry(figure(found.value, metric, "+"), below, significant=_is_starred(row, metric))


def _is_starred(row: Row, metric: str) -> bool:
    found = row.differences.get(metric)
    # BLEU is smoothed, so two scores of nothing can differ far behind the point.
    return bool(found and found.p_holm < LEVEL and float(figure(found.value, metric)))
