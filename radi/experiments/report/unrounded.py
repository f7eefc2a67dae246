"""The rows unrounded, for JSON and CSV."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from radi.experiments.report.names import one_line
from radi.experiments.report.notes import group_notes, table_warnings
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.study import Absent

_SUFFIXES = ("low", "high", "sd", "difference", "scale", "p", "p_holm")
_SEVERAL_TABLES = "These rows are from several data sets, whose scores do not compare."


def row_data(group: Group, row: Row) -> dict[str, Any]:
    scores = _scores(group, row)
    return _about(group, row) | {
        "scores": {metric: one["value"] for metric, one in scores.items()},
        "intervals": {m: [one["low"], one["high"]] for m, one in scores.items() if "low" in one},
        "spread": {metric: one["sd"] for metric, one in scores.items() if "sd" in one},
        "differences": {metric: _difference(one) for metric, one in scores.items() if "p" in one},
    }


def to_csv(groups: Sequence[Group], absent: Sequence[Absent]) -> str:
    """A line for each row and each absent cell. CSV has no comments, so remarks are columns."""
    lines = []
    for group in groups:
        warnings = [_SEVERAL_TABLES] if len(groups) > 1 else []
        warnings += table_warnings([group], absent)
        said = {"warnings": " ".join(warnings), "notes": " ".join(group_notes(group))}
        lines += [_flat(group, row) | said for row in group.rows]
    lines += [
        {"label": one.label, "status": one.status, "seeds": one.seed, "notes": one.reason}
        for one in absent
    ]
    inert = [{_inert(name): _inert(value) for name, value in line.items()} for line in lines]
    table = pd.DataFrame(inert, dtype=object)  # Or a count beside a gap would become 50.0.
    last = ["warnings", "notes"]
    columns = [*table.columns.drop(last, errors="ignore"), *last]
    return table.reindex(columns=columns).to_csv(index=False, lineterminator="\r\n")


def _about(group: Group, row: Row) -> dict[str, Any]:
    return {"label": row.label, "table": group.title, "baseline": row is group.baseline} | row.facts


def _scores(group: Group, row: Row) -> dict[str, dict[str, Any]]:
    """By metric, what is known of it."""
    lines = group.scores[group.scores["row"] == row].dropna(subset="value").to_dict("records")
    return {line["metric"]: {k: v for k, v in line.items() if pd.notna(v)} for line in lines}


def _difference(line: dict[str, Any]) -> dict[str, Any]:
    bounds = [line[key] for key in ("difference_low", "difference_high") if key in line]
    return {
        "value": line["difference"],
        "interval": bounds or None,
        "p": line["p"],
        "p_holm": line["p_holm"],
    }


def _flat(group: Group, row: Row) -> dict[str, Any]:
    line: dict[str, Any] = {"label": row.label, "status": "finished", "letter": row.letter}
    line |= _about(group, row)
    del line["settings"], line["missing"]
    line["seeds"] = " ".join(str(seed) for seed in line["seeds"] if seed is not None)
    line.update(line.pop("decoding"))
    scales = line.pop("scale") or {}
    for metric, known in _scores(group, row).items():
        known["scale"] = scales.get(metric)
        line[metric] = known["value"]
        line |= {f"{metric}_{suffix}": known.get(suffix) for suffix in _SUFFIXES}
    return line


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
