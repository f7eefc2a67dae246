"""The warnings and notes that go with a table, in every format."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain

from radi.config.retrieval import DEFAULT_ENCODER, DENSE_KINDS
from radi.experiments.report.names import assignments, grouped, in_order, unique
from radi.experiments.report.results import Conditions, Group, Row, changed_inputs
from radi.experiments.report.significance import LEVEL
from radi.experiments.report.study import Absent
from radi.metrics.base import metric_class, metric_title

_PERCENTAGE = re.compile(r"(\d+(?:\.\d+)?%)")
_ASPECTS = ("data", "split", "number of examples", "protocol", "filtering", "drift encoder")


def group_caption(group: Group) -> str:
    """The conditions that all rows share."""
    columns = zip(*(row.conditions for row in group.rows), strict=True)
    return ", ".join(values[0] for values in columns if len(set(values)) == 1 and values[0])


def group_letters(group: Group) -> dict[Row, str]:
    """For a mixed table, a letter that rows which compare have in common."""
    kinds = list(group.kinds().values())
    return {row: _letter(at) for at, rows in enumerate(kinds) for row in rows if kinds[1:]}


def group_warnings(group: Group) -> list[str]:
    found = [*_mixture(group), *_changes(group)]
    if unfiltered := [row for row in group.rows if row.first.filtering == "off"]:
        found.append(
            f"UNFILTERED ({_who(unfiltered, group)}): retrieval could return the references, "
            "so these scores may be inflated."
        )
    for corpus, rows in _by_fallback(group).items():
        found.append(
            f"FALLBACK CORPUS ({_who(rows, group)}): passages came from '{corpus}', "
            "so these scores may be low."
        )
    if short := [row for row in group.rows if row.reads_too_few]:
        counts = "; ".join(f"{row.label} read {row.passages_read:.2f} of {row.k}" for row in short)
        cut = any(row.mean("source", "truncated_share") for row in short)
        cause = (
            "Inputs were truncated to the model's length."
            if cut
            else "Retrieval gave fewer passages, or the system reads fewer."
        )
        found.append(f"Fewer passages than k were read on average: {counts}. {cause}")
    if approximate := [row for row in group.rows if row.approximate]:
        found.append(f"Approximate decoding ({_who(approximate, group)}) can change the outputs.")
    return found


def figure_warning(groups: Sequence[Group]) -> str:
    """What a figure must not be shown without."""
    found = unique(line for group in groups for line in (*_mixture(group), *_changes(group)))
    if any(row.first.filtering == "off" for group in groups for row in group.rows):
        found.append("UNFILTERED results are shown, which may be inflated.")
    if any(map(_by_fallback, groups)):
        found.append("Results with a FALLBACK CORPUS are shown, which may be low.")
    return f"Warning: {' '.join(found)}" if found else ""


def absences(absent: Sequence[Absent]) -> list[str]:
    """A sentence for each status and reason."""
    alike: dict[tuple[str, str], dict[str, list[int | None]]] = {}
    for one in absent:
        alike.setdefault((one.status, one.reason), {}).setdefault(one.label, []).append(one.seed)
    return [
        f"{status.capitalize()}, so without scores: "
        + "; ".join(label + _seeds(seeds) for label, seeds in cells.items())
        + (f": {reason.rstrip('.')}." if reason else ".")
        for (status, reason), cells in alike.items()
    ]


def group_legend(group: Group) -> list[str]:
    """How to read the scores."""
    metrics = group.metrics
    if not metrics:
        return []
    scale = "Scores are x100" + (", CIDEr x10" if "cider" in metrics else "")
    if others := [metric for metric in metrics if metric_class(metric).scale == 1]:
        scale += f", but for {', '.join(map(metric_title, others))}"
    lines = [f"{scale}. In brackets: the 95% bootstrap interval over examples."]
    if "coverage" in metrics:
        lines[0] += " Coverage is radi's own."
    if any(row.results[1:] for row in group.rows):
        lines.append("With several seeds: means of score and bounds, ± their standard deviation.")
    if group.baseline and any(row.differences for row in group.rows):
        lines.append(
            f"* differs from {group.baseline.label} at p < {LEVEL}, by a two-sided paired "
            "randomisation test over examples, not over seeds; Holm-corrected within each column."
        )
    return [*lines, *_decoding(group), *_encoders(group), *_scorers(group)]


def timed_on(group: Group) -> str:
    """The end of a sentence about seconds."""
    alike = grouped((row for row in group.rows if row.hardware), lambda row: row.hardware)
    if len(alike) == 1:
        return f", on {next(iter(alike))}"
    return "".join(f"; on {name} ({_who(rows, group)})" for name, rows in alike.items())


def _decoding(group: Group) -> list[str]:
    rows = (row for row in group.rows if row.decoding)
    alike = grouped(rows, lambda row: ", ".join(assignments(row.decoding, row.decoding)))
    if len(alike) == 1:
        return [f"Trained models were decoded with {next(iter(alike))}."]
    return [f"Decoded with {settings}: {_who(rows, group)}." for settings, rows in alike.items()]


def _encoders(group: Group) -> list[str]:
    """A row called DPR may have any dense encoder."""
    alike: dict[str, list[Row]] = {}
    for row in group.rows:
        if row.retriever in DENSE_KINDS:
            settings = row.first.settings
            index = settings.get("retrieval.index")
            usual = f"the encoder of {index}" if index else DEFAULT_ENCODER
            alike.setdefault(settings.get("retrieval.encoder") or usual, []).append(row)
    if len(alike) == 1:
        return [f"Dense retrieval used {next(iter(alike))}."]
    return [f"Dense retrieval used {name}: {_who(rows, group)}." for name, rows in alike.items()]


def _scorers(group: Group) -> list[str]:
    used = unique(scorer for result in group.results for scorer in result.scorers)
    return [f"Scored with {', '.join(used)}."] if used else []


def group_notes(group: Group) -> list[str]:
    """What is missing and why, and what the evaluations themselves remark."""
    found = [*group.untested, *_missing(group)]
    found += [problem for result in group.results for problem in result.problems]
    return unique([*found, *evaluation_notes([group])])


def evaluation_notes(groups: Sequence[Group]) -> list[str]:
    """The notes in metrics.json. Those that differ only in a percentage are joined by a range."""
    alike: dict[tuple[str, str], list[tuple[str, Row]]] = {}
    rows = [row for group in groups for row in group.rows]
    for row in rows:
        for report in (result.report for result in row.results):
            for note in filter(None, [*(report.get("notes") or []), report.get("warning")]):
                before, share, after = (*_PERCENTAGE.split(str(note), maxsplit=1), "", "")[:3]
                alike.setdefault((before, after), []).append((share, row))
    lines = []
    for (before, after), uses in alike.items():
        shares = sorted({share for share, _ in uses}, key=lambda share: float(share[:-1] or 0))
        who = unique(row.label for _, row in uses)
        some = "" if len(who) == len({row.label for row in rows}) else f" For: {'; '.join(who)}."
        lines.append(before + " to ".join(unique([shares[0], shares[-1]])) + after + some)
    return lines


def _by_fallback(group: Group) -> dict[str, list[Row]]:
    alike: dict[str, list[Row]] = {}
    for row in group.rows:
        for corpus in unique(str(one.report.get("fallback_corpus") or "") for one in row.results):
            if corpus:
                alike.setdefault(corpus, []).append(row)
    return alike


def _changes(group: Group) -> list[str]:
    inputs = changed_inputs(group.results)
    return [f"The {inputs} changed between these results, so not all of them compare."] * bool(
        inputs
    )


def _mixture(group: Group) -> list[str]:
    kinds = [conditions for conditions, _ in group.kinds()]
    if len(kinds) < 2:
        return []
    differing = [at for at, values in enumerate(zip(*kinds, strict=True)) if len(set(values)) > 1]
    aspects = [_ASPECTS[at] for at in differing]
    if len(set(kinds)) < len(kinds):
        aspects.append("the examples themselves")

    def own(conditions: Conditions) -> str:
        return ", ".join(filter(None, (conditions[at] for at in differing))) or "as above"

    key = "; ".join(f"({_letter(at)}) {own(one)}" for at, one in enumerate(kinds))
    return [
        f"These rows differ in {', '.join(aspects)}, so only rows with the same letter compare"
        + (f": {key}." if differing else ".")
    ]


def _missing(group: Group) -> list[str]:
    reasons: dict[str, dict[Row, list[str]]] = {}
    for row in group.rows:
        for result in row.results:
            for metric, reason in result.section("missing").items():
                reasons.setdefault(str(reason), {}).setdefault(row, []).append(metric)
    return [
        f"Missing {', '.join(map(metric_title, in_order(chain(*rows.values()))))} "
        f"({_who(list(rows), group)}): {reason.rstrip('.')}."
        for reason, rows in reasons.items()
    ]


def _who(rows: Sequence[Row], group: Group) -> str:
    return "all rows" if len(rows) == len(group.rows) else "; ".join(row.label for row in rows)


def _seeds(seeds: Sequence[int | None]) -> str:
    known = [str(seed) for seed in seeds if seed is not None]
    return f" (seed{'s' if known[1:] else ''} {', '.join(known)})" if known else ""


def _letter(number: int) -> str:
    return chr(ord("a") + number % 26) * (number // 26 + 1)
