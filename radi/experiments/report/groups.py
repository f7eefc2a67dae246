"""Which rows share a table, which of them compare, and which is the baseline."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from radi.errors import RadiError
from radi.experiments.report.names import first_distinct, grouped, in_order, only, unique, varying
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.study import Study
from radi.experiments.sweep.grid import AT_EVALUATION, EVALUATE, row_label

_STRATEGY = "masked.strategy"


def group_rows(study: Study, baseline: str | None, metrics: Sequence[str]) -> list[Group]:
    """One group for sentences, and one for each data set of questions."""
    scored = _metrics_of(study.rows)
    unknown = [metric for metric in metrics if metric not in scored]
    if unknown:
        raise RadiError(
            f"--metrics: no result has '{unknown[0]}'; they have {', '.join(scored) or 'no scores'}"
        )
    sentences = [row for row in study.rows if not row.first.task.scores_each_example]
    answers = _by_data_set([row for row in study.rows if row.first.task.scores_each_example])
    wanted = study.baseline
    if baseline:
        wanted = baseline if baseline in study.labels else study.renamed.get(baseline, baseline)
    chosen = next((row for row in study.rows if row.label == wanted), None)
    if len(answers) > 1:
        _name_across_data_sets([rows for _, rows in answers])
    wanted = chosen.label if chosen else wanted
    if baseline and wanted not in study.labels:
        labels = "; ".join(study.labels)
        raise RadiError(f"no row is labelled '{baseline}'; choose one of: {labels}")
    tables = [("Results", sentences), *answers] if sentences or not answers else answers
    return [_group(title, rows, wanted, metrics or scored) for title, rows in tables]


def _group(title: str, rows: list[Row], wanted: str | None, metrics: Sequence[str]) -> Group:
    _give_letters(rows)
    scored = _metrics_of(rows)
    baseline = next((row for row in rows if row.label == wanted), None)
    group = Group(title, rows, [metric for metric in unique(metrics) if metric in scored], baseline)
    if rows and not baseline:
        reason = "there is no baseline; name a row with --baseline"
        if wanted:
            reason = f"the baseline, {wanted}, has no result here"
        elif len(rows) == 1:
            reason = "there is only one system"
        group.untested.append(f"No significance tests: {reason}.")
    return group


def _metrics_of(rows: Sequence[Row]) -> list[str]:
    return in_order(metric for row in rows for result in row.results for metric in result.scores)


def _give_letters(rows: Sequence[Row]) -> None:
    """Data of one name may still differ in content. A row without predictions joins the first."""
    known = {row.first.conditions: row.first.inputs for row in reversed(rows) if row.first.inputs}
    kinds = grouped(
        rows,
        lambda row: (row.first.conditions, row.first.inputs or known.get(row.first.conditions)),
    )
    for at, alike in enumerate(kinds.values() if len(kinds) > 1 else []):
        for row in alike:
            row.letter = chr(ord("a") + at % 26) * (at // 26 + 1)


def _by_data_set(rows: list[Row]) -> list[tuple[str, list[Row]]]:
    sets = grouped(rows, lambda row: (row.first.conditions.data, str(row.config.get("data") or "")))
    titles = first_distinct(
        [Path(name).name.removesuffix(".gz").rsplit(".json", 1)[0] for name, _ in sets],
        [name for name, _ in sets],
        [f"{name} ({Path(location).name})" for name, location in sets],
        [f"{name} ({location})" for name, location in sets],
    )
    return [(title or "Results", rows) for title, rows in zip(titles, sets.values(), strict=True)]


def _name_across_data_sets(tables: list[list[Row]]) -> None:
    """Give a system one label in all tables: a sweep's own labels also name the data set."""
    keys = {key for rows in tables for key in varying([row.settings for row in rows])}
    keys = {key for key in keys if not key.removeprefix(AT_EVALUATION).startswith("data.")}
    keys |= {EVALUATE, _STRATEGY, AT_EVALUATION + _STRATEGY}
    for exact in (False, True):
        labels = {}
        for row in (row for rows in tables for row in rows):
            own = only(row.settings, [key for key in row.settings if key in keys])
            labels[row] = (
                row_label(own if exact else row.named(own), exact) if own else row.model_name
            )
        if all(len({labels[row] for row in rows}) == len(rows) for rows in tables):
            for row, label in labels.items():
                row.label = label
            return
