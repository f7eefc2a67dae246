"""Which rows share a table: all of them, but for questions those of one data set."""

from __future__ import annotations

from pathlib import Path

from radi.errors import RadiError
from radi.experiments.report.names import varying
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.study import Study
from radi.experiments.sweep.grid import AT_EVALUATION, EVALUATE, label

_STRATEGY = "masked.strategy"


def group_rows(study: Study, baseline: str | None = None) -> list[Group]:
    wanted = baseline or study.baseline
    sentences = [row for row in study.rows if not row.first.is_qa]
    answers = _by_data_set([row for row in study.rows if row.first.is_qa])
    chosen = next((row for row in study.rows if row.label == wanted), None)
    if len(answers) > 1:
        _name_across_data_sets(answers)
    wanted = chosen.label if chosen else wanted
    named = [row.label for row in study.rows] + [cell.label for cell in study.absent]
    labels = list(dict.fromkeys(named))
    if baseline and wanted not in labels:
        raise RadiError(f"no row is labelled '{baseline}'; choose one of: {'; '.join(labels)}")

    groups = [Group("Results", sentences)] * bool(sentences or not answers) + answers
    for group in groups:
        group.baseline = next((row for row in group.rows if row.label == wanted), None)
        if group.rows and not group.baseline:
            group.untested.append(
                f"No significance tests: the baseline, {wanted}, has no result here."
                if wanted
                else "No significance tests: there is no baseline; name a row with --baseline."
                if group.rows[1:]
                else "No significance tests: there is only one system."
            )
    return groups


def model_name(row: Row) -> str:
    return label({EVALUATE: row.model}) if row.model else "trained model"


def _by_data_set(rows: list[Row]) -> list[Group]:
    sets: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        place = str(row.first.settings.get("data") or "")
        sets.setdefault((row.conditions.data, place), []).append(row)
    choices = (
        [Path(name).name.removesuffix(".gz").rsplit(".json", 1)[0] for name, _ in sets],
        [name for name, _ in sets],
        [f"{name} ({Path(place).name})" for name, place in sets],
        [f"{name} ({place})" for name, place in sets],
    )
    titles = next(titles for titles in choices if len(set(titles)) == len(sets))
    return [Group(t or "Results", rows) for t, rows in zip(titles, sets.values(), strict=True)]


def _name_across_data_sets(groups: list[Group]) -> None:
    """Give a system one label in all tables: a sweep's own labels also name the data set."""
    keys = {key for group in groups for key in varying([row.settings for row in group.rows])}
    keys = {key for key in keys if not key.removeprefix(AT_EVALUATION).startswith("data.")}
    keys |= {EVALUATE, _STRATEGY, AT_EVALUATION + _STRATEGY}
    rows = [row for group in groups for row in group.rows]
    for exact in (False, True):
        labels = {}
        for row in rows:
            own = {key: value for key, value in row.settings.items() if key in keys}
            labels[row] = label(own, exact) if own else model_name(row)
        if all(len({labels[row] for row in group.rows}) == len(group.rows) for group in groups):
            for row in rows:
                row.label = labels[row]
            return
