"""The warnings and notes that go with a table, in every format."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from radi.config.retrieval import DENSE_KINDS
from radi.experiments.report.names import (
    assignments,
    encoder_of,
    grouped,
    in_order,
    only,
    titles,
    unique,
    varying,
)
from radi.experiments.report.results import changed_inputs
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.scores import LEVEL
from radi.experiments.report.study import Absent
from radi.metrics.base import metric_class
from radi.models.baselines import COPY

_PERCENTAGE = re.compile(r"(\d+(?:\.\d+)?%)")


def group_caption(group: Group) -> str:
    """The conditions that all rows share."""
    columns = zip(*(row.first.conditions for row in group.rows), strict=True)
    return ", ".join(values[0] for values in columns if len(set(values)) == 1 and values[0])


def group_warnings(group: Group) -> list[str]:
    found = _mixture(group)
    unfiltered = [row for row in group.rows if row.first.filtering == "off"]
    if unfiltered:
        found.append(
            f"UNFILTERED ({_who(unfiltered, group)}): retrieval could return the references, "
            "so these scores may be inflated."
        )
    for corpus, who in _rows_by(_fallback, group).items():
        found.append(
            f"FALLBACK CORPUS ({who}): passages came from '{corpus}', so these scores may be low."
        )
    short = [row for row in group.rows if row.reads_too_few]
    if short:
        counts = "; ".join(f"{r.label} read {r.facts['passages_read']:.2f} of {r.k}" for r in short)
        cause = "Retrieval gave fewer passages, or the system reads fewer."
        if any(row.mean("source", "truncated_share") for row in short):
            cause = "Inputs were truncated to the model's length."
        found.append(f"Fewer passages than k were read on average: {counts}. {cause}")
    approximate = [row for row in group.rows if row.facts["approximate"]]
    if approximate:
        found.append(f"Approximate decoding ({_who(approximate, group)}) can change the outputs.")
    return found


def table_warnings(groups: Sequence[Group], absent: Sequence[Absent]) -> list[str]:
    """Those of the groups, and a sentence for each status and reason of the absent cells."""
    found = [
        f"{group.title}: {warning}" if len(groups) > 1 else warning
        for group in groups
        for warning in group_warnings(group)
    ]
    for (status, reason), cells in grouped(absent, lambda one: (one.status, one.reason)).items():
        who = "; ".join(map(_with_seeds, grouped(cells, lambda one: one.label).values()))
        why = f": {reason.rstrip('.')}" if reason else ""
        found.append(f"{status.capitalize()}, so without scores: {who}{why}.")
    return found


def figure_warning(groups: Sequence[Group]) -> str:
    """What a figure must not be shown without."""
    found = unique(line for group in groups for line in _mixture(group))
    rows = [row for group in groups for row in group.rows]
    if any(row.first.filtering == "off" for row in rows):
        found.append("UNFILTERED results are shown, which may be inflated.")
    if any(map(_fallback, rows)):
        found.append("Results with a FALLBACK CORPUS are shown, which may be low.")
    return f"Warning: {' '.join(found)}" if found else ""


def group_legend(group: Group, intervals: bool = True) -> list[str]:
    """How to read the scores."""
    if not group.metrics:
        return []
    scale = "Scores are x100"
    if "cider" in group.metrics:
        scale += ", CIDEr x10"
    unscaled = [metric for metric in group.metrics if metric_class(metric).scale == 1]
    lines = [f"{scale}, but for {titles(unscaled)}." if unscaled else f"{scale}."]
    if intervals and group.scores["low"].notna().any():
        lines[0] += " In brackets: the 95% bootstrap interval over examples."
    if "coverage" in group.metrics:
        lines[0] += " Coverage is radi's own."
    if any(len(row.results) > 1 for row in group.rows):
        lines.append("With several seeds: means of score and bounds, ± their standard deviation.")
    if group.baseline and group.scores["p"].notna().any():
        lines.append(
            f"* differs from {group.baseline.label} at p < {LEVEL}, by two-sided paired "
            "randomisation over examples, not over seeds; Holm-corrected over each metric's rows."
        )
    decodings = _rows_by(lambda row: ", ".join(assignments(row.facts["decoding"])), group)
    lines += _sentences("Trained models were decoded with", decodings)
    lines += _sentences("Dense retrieval used", _rows_by(_encoder, group))
    versions = [one.section("versions") for one in group.results]
    used = unique(f"{name} {version}" for one in versions for name, version in one.items())
    if used:
        lines.append(f"Scored with {', '.join(used)}.")
    return lines


def timed_on(group: Group) -> str:
    """The end of a sentence about seconds."""
    alike = _rows_by(lambda row: row.facts["hardware"], group)
    if len(alike) == 1:
        return f", on {next(iter(alike))}"
    return "".join(f"; on {name} ({who})" for name, who in alike.items())


def group_notes(group: Group) -> list[str]:
    """What is missing and why, and what the evaluations themselves remark."""
    found = list(group.untested)
    missing = [(row, m, why) for row in group.rows for m, why in row.facts["missing"].items()]
    for reason, cases in grouped(missing, lambda case: str(case[2])).items():
        what = titles(in_order(case[1] for case in cases))
        who = _who(unique(case[0] for case in cases), group)
        found.append(f"Missing {what} ({who}): {reason.rstrip('.')}.")
    found += [problem for result in group.results for problem in result.problems]
    return unique([*found, *evaluation_notes([group])])


def evaluation_notes(groups: Sequence[Group]) -> list[str]:
    """The notes in metrics.json. Those that differ only in a percentage are joined by a range."""
    alike: dict[tuple[str, str], list[tuple[str, Row]]] = {}
    # The notes beside a copy baseline are about the model that it was scored with.
    rows = [row for group in groups for row in group.rows if row.work or row.model != COPY]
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


def _mixture(group: Group) -> list[str]:
    found = []
    kinds = {row.letter: row.first.conditions._asdict() for row in group.rows}
    if len(kinds) > 1:
        differing = varying(list(kinds.values()))
        own = {letter: only(one, differing).values() for letter, one in kinds.items()}
        texts = {letter: ", ".join(filter(None, one)) or "as above" for letter, one in own.items()}
        aspects = [aspect.replace("_", " ") for aspect in differing]
        if len(set(texts.values())) < len(kinds):
            aspects.append("the examples themselves")
        key = "; ".join(f"({letter}) {text}" for letter, text in texts.items())
        found.append(
            f"These rows differ in {', '.join(aspects)}, so only rows with the same letter compare"
            + (f": {key}." if differing else ".")
        )
    inputs = changed_inputs(group.results)
    if inputs:
        found.append(f"The {inputs} changed between these results, so not all of them compare.")
    return found


def _fallback(row: Row) -> str:
    corpora = (result.report.get("fallback_corpus") for result in row.results)
    return ", ".join(unique(str(corpus) for corpus in corpora if corpus))


def _encoder(row: Row) -> str:
    return encoder_of(row.config) if row.retriever in DENSE_KINDS else ""


def _rows_by(value_of: Callable[[Row], str], group: Group) -> dict[str, str]:
    """For each value but the empty one, who has it."""
    alike = grouped(group.rows, value_of)
    return {value: _who(rows, group) for value, rows in alike.items() if value}


def _sentences(start: str, alike: dict[str, str]) -> list[str]:
    if len(alike) == 1:
        return [f"{start} {next(iter(alike))}."]
    return [f"{start} {value}: {who}." for value, who in alike.items()]


def _who(rows: Sequence[Row], group: Group) -> str:
    return "all rows" if len(rows) == len(group.rows) else "; ".join(row.label for row in rows)


def _with_seeds(cells: Sequence[Absent]) -> str:
    seeds = [str(cell.seed) for cell in cells if cell.seed is not None]
    noun = "seeds" if len(seeds) > 1 else "seed"
    return f"{cells[0].label} ({noun} {', '.join(seeds)})" if seeds else cells[0].label
