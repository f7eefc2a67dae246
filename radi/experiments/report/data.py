"""The rows of a report unrounded, for JSON and CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from typing import Any

from radi.experiments.report import remarks
from radi.experiments.report.names import one_line
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.study import Absent

_NESTED = (
    "scores",
    "intervals",
    "spread",
    "differences",
    "missing",
    "settings",
    "decoding",
    "scale",
)
_SEVERAL_TABLES = "These rows are from several data sets, whose scores do not compare."


def row_data(group: Group, row: Row) -> dict[str, Any]:
    report = row.first.report
    scores = {metric: score for metric in group.metrics if (score := row.score(metric))}
    return {
        "label": row.label,
        "table": group.title,
        "baseline": row is group.baseline,
        **{key: report.get(key) for key in ("data", "split", "count", "protocol")},
        "seeds": [result.settings.get("seed") for result in row.results],
        "retriever": row.retriever,
        "k": row.k,
        "passages_read": row.passages_read,
        "leak_filter": row.first.filtering or None,
        **{key: row.mean("leakage", key) for key in ("removed_hits", "near_copy_share")},
        "approximate": row.approximate,
        "decoding": row.decoding,
        "scorers": ", ".join(row.first.scorers),
        "scale": report.get("scale"),
        "settings": row.settings,
        "scores": {metric: score.value for metric, score in scores.items()},
        "intervals": {metric: list(s.interval) for metric, s in scores.items() if s.interval},
        "spread": {metric: s.spread for metric, s in scores.items() if s.spread is not None},
        "differences": {metric: one._asdict() for metric, one in row.differences.items()},
        "missing": {k: v for one in row.results for k, v in one.section("missing").items()},
    }


def to_csv(groups: Sequence[Group], absent: Sequence[Absent]) -> str:
    """A line for each row and each absent cell. CSV has no comments, so remarks are columns."""
    lines = []
    for group in groups:
        warnings = [_SEVERAL_TABLES] * (len(groups) > 1)
        warnings += [*remarks.warnings(group), *remarks.absences(absent)]
        said = {"warnings": " ".join(warnings), "notes": " ".join(remarks.notes(group))}
        letters = remarks.letters(group)
        for row in group.rows:
            state = {"label": row.label, "status": "finished", "letter": letters.get(row)}
            lines.append(state | _flat(row_data(group, row)) | said)
    lines += [
        {"label": one.label, "status": one.status, "seeds": one.seed, "notes": one.reason}
        for one in absent
    ]
    last = ["warnings", "notes"]
    names = [name for name in remarks.unique(k for line in lines for k in line) if name not in last]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, names + last))
    writer.writerows([_inert(line.get(name)) for name in names + last] for line in lines)
    return text.getvalue()


def _flat(data: dict[str, Any]) -> dict[str, Any]:
    line = {key: value for key, value in data.items() if key not in _NESTED}
    line["seeds"] = " ".join(str(seed) for seed in data["seeds"] if seed is not None)
    line |= data["decoding"]
    for metric, value in data["scores"].items():
        difference = data["differences"].get(metric, {})
        low, high = data["intervals"].get(metric, (None, None))
        line[metric] = value
        beside = {"low": low, "high": high, "sd": data["spread"].get(metric)}
        beside |= {"difference": difference.get("value")}
        beside |= {"scale": (data["scale"] or {}).get(metric)}
        beside |= {key: difference.get(key) for key in ("p", "p_holm")}
        line |= {f"{metric}_{name}": one for name, one in beside.items()}
    return line


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
