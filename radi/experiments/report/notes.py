"""The warnings and notes that go with tables and figures, in every format."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from radi.config.retrieval import DENSE_KINDS
from radi.experiments.report.names import encoder_of, grouped, spelled_out, titles, unique, varying
from radi.experiments.report.results import changed_inputs
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.scores import LEVEL
from radi.metrics.base import metric_class

_PERCENTAGE = re.compile(r"\d+(?:\.\d+)?%")


def caption(group: Group) -> str:
    """The conditions that all rows share."""
    columns = zip(*(row.first.conditions.values() for row in group.rows), strict=True)
    return ", ".join(values[0] for values in columns if len(set(values)) == 1 and values[0])


def table_warnings(groups: Sequence[Group], all_rows: Sequence[Row]) -> list[str]:
    found = []
    for group in groups:
        own = [*_mixture(group), *gathered(group.rows, _row_warnings), *_too_few_passages(group)]
        found += [f"{group.title}: {line}" if len(groups) > 1 else line for line in own]
    absent = [(row.label, one) for row in all_rows for one in row.absent]
    for (status, why), cells in grouped(absent, lambda x: (x[1]["status"], x[1]["reason"])).items():
        who = [label if x["seed"] is None else f"{label} (seed {x['seed']})" for label, x in cells]
        found.append(f"Without scores ({status}): {'; '.join(who)}{': ' if why else '.'}{why}")
    return found


def figure_warning(groups: Sequence[Group]) -> str:
    """What a figure must not be shown without."""
    found = [line for group in groups for line in _mixture(group)]
    found += [line for group in groups for row in group.rows for line in _row_warnings(row)]
    return " ".join(unique(found))


def legend(group: Group, intervals: bool = True) -> list[str]:
    """How to read the scores, and how they were made."""
    if not group.metrics:
        return []
    scales = grouped(group.metrics, lambda metric: metric_class(metric).scale)
    others = [f"; {titles(own)} x{scale:g}" for scale, own in scales.items() if scale != 100]
    lines = [f"Scores are x100{''.join(others)}."]
    if intervals and group.scores["low"].notna().any():
        lines[0] += " In brackets: the 95% bootstrap interval over examples."
    if "coverage" in group.metrics:
        lines[0] += " Coverage is radi's own."
    if group.scores["sd"].notna().any():
        lines.append("With several seeds: means of score and bounds, ± their standard deviation.")
    if group.baseline and group.scores["p"].notna().any():
        lines.append(
            f"* differs from {group.baseline.label} at p < {LEVEL}, by two-sided paired "
            "randomisation over examples, not over seeds; Holm-corrected over each metric's rows."
        )
    for method in (_decoding, _encoder, _hardware):
        lines += gathered([row for row in group.rows if any(method(row))], method)
    versions = unique(
        f"{k} {v}" for one in group.results for k, v in one.report["versions"].items()
    )
    return [*lines, f"Scored with {', '.join(versions)}."] if versions else lines


def group_notes(group: Group) -> list[str]:
    """What is missing and why, and what the evaluations themselves remark."""
    return [*group.notes, *gathered(group.rows, _row_notes), *evaluation_notes([group])]


def evaluation_notes(groups: Sequence[Group]) -> list[str]:
    """The notes in metrics.json. Those that differ only in a percentage are joined by a range."""
    rows = [row for group in groups for row in group.rows]
    reports = {row: [result.report for result in row.results] for row in rows}
    stored = {
        row: [str(n) for one in own for n in [*(one.get("notes") or []), one.get("warning")] if n]
        for row, own in reports.items()
    }
    notes = [note for own in stored.values() for note in own]
    joined: dict[str, str] = {}
    for alike in grouped(notes, lambda note: _PERCENTAGE.sub("%", note, count=1)).values():
        shares = [share for note in alike for share in _PERCENTAGE.findall(note)[:1]]
        shares.sort(key=lambda share: float(share[:-1]))
        ends = " to ".join(unique(shares[:1] + shares[-1:]))
        joined |= dict.fromkeys(alike, _PERCENTAGE.sub(ends, alike[0], count=1))
    return gathered(rows, lambda row: [joined[note] for note in stored[row]])


def gathered(rows: Sequence[Row], remarks: Callable[[Row], Iterable[str]]) -> list[str]:
    """Each remark once, with the rows that it is about, unless it is about all."""
    pairs = unique((remark, row.label) for row in rows for remark in remarks(row))
    lines = []
    for remark, own in grouped(pairs, lambda pair: pair[0]).items():
        everyone = len(own) == len({row.label for row in rows})
        lines.append(remark if everyone else f"{remark} For: {'; '.join(who for _, who in own)}.")
    return lines


def _row_warnings(row: Row) -> Iterator[str]:
    if row.first.filtering == "off":
        yield "UNFILTERED: retrieval could return the references, so scores may be inflated."
    for corpus in filter(None, (result.report.get("fallback_corpus") for result in row.results)):
        yield f"FALLBACK CORPUS: passages came from '{corpus}', so scores may be low."
    if row.facts["approximate"]:
        yield "Approximate decoding can change the outputs."


def _row_notes(row: Row) -> Iterator[str]:
    missing = row.facts["missing"]
    for reason, metrics in grouped(missing, lambda metric: str(missing[metric])).items():
        yield f"Missing {titles(metrics)}: {reason.rstrip('.')}."
    for result in row.results:
        yield from result.notes


def _mixture(group: Group) -> Iterator[str]:
    kinds = {row.letter: row.first.conditions for row in group.rows}
    if len(kinds) > 1:
        differing = varying(list(kinds.values()))
        own = {letter: [one[key] for key in differing if one[key]] for letter, one in kinds.items()}
        key = "; ".join(f"({letter}) {', '.join(one) or 'as above'}" for letter, one in own.items())
        if len(set(map(repr, kinds.values()))) < len(kinds):
            differing.append("the examples themselves")
        aspects = ", ".join(differing)
        yield f"These rows differ in {aspects}, so only rows with the same letter compare: {key}."
    inputs = changed_inputs(group.results)
    if inputs:
        yield f"The {inputs} changed between these results, so not all of them compare."


def _too_few_passages(group: Group) -> Iterator[str]:
    counts = []
    for row in group.rows:
        read, k = row.facts["passages_read"], row.facts["k"]
        # Copying needs only the top passage, whatever k is.
        if k and read is not None and round(read, 2) < k and not row.copies:
            counts.append(f"{row.label} read {read:.2f} of {k}")
    if counts:
        causes = "Inputs were cut to the model's length, or retrieval gave fewer."
        yield f"Fewer passages than k were read on average: {'; '.join(counts)}. {causes}"


def _decoding(row: Row) -> Iterator[str]:
    if row.facts["decoding"]:
        yield f"Decoded with {spelled_out(row.facts['decoding'])}."


def _encoder(row: Row) -> Iterator[str]:
    if row.facts["retriever"] in DENSE_KINDS:
        yield f"Dense retrieval used {encoder_of(row.config)}."


def _hardware(row: Row) -> Iterator[str]:
    if row.facts["hardware"]:
        yield f"Timed on {row.facts['hardware']}."
