"""Score reports as plain text tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

Report = Mapping[str, Any]

_BESIDE = {"copy_baseline": "copy the top passage", "oracle": "oracle (sees references)"}
_UNFILTERED = "UNFILTERED: retrieval could return the references; these scores may be inflated."


def print_report(report: Report) -> None:
    _print_heading(report)
    system, named = report.get("system"), ""
    if system:
        named = f"System: {system['name']}{' (approximate)' if system.get('approximate') else ''}. "
    print(f"{named}Selection: {report['selection']}")
    if report["scores"]:
        _print_scores(report)
        _print_scale(report)
    for line in _findings(report):
        print(line)
    _print_missing(report["missing"])
    for key, title in _BESIDE.items():
        _print_missing(report.get(key, {}).get("missing", {}), f" for '{title}'")


def _print_scores(report: Report) -> None:
    title = "score, UNFILTERED" if report.get("unfiltered") else "score"
    sources = {title: report} | {_BESIDE[key]: report[key] for key in _BESIDE if key in report}
    metrics = list(report["scores"])
    columns = {"": [_label(metric) for metric in metrics]}
    columns |= {name: [_cell(one, metric) for metric in metrics] for name, one in sources.items()}
    related = {m: f"{r:+.2f}" for m, r in report.get("correlations", {}).items() if r is not None}
    if related:
        columns["r with drift"] = [related.get(metric, "-") for metric in metrics]
    print_table(list(columns), list(zip(*columns.values(), strict=True)))


def print_checkpoints(reports: Sequence[Report]) -> None:
    """A row for each step."""
    first = reports[0]
    _print_heading(first)
    print(f"System: {first['system']['name']}. Selection: {first['selection']}")
    rows = [
        [f"{one['settings']['step']:,}", *(_cell(one, m) for m in first["scores"])]
        for one in reports
    ]
    print_table(["step", *map(_label, first["scores"])], rows)
    _print_scale(first)
    if first["split"] == "dev":
        print("Choose a checkpoint by the holdout: the best of many dev scores is too high.")
    _print_missing(first["missing"])


def print_comparison(report: Report) -> None:
    """Print what `compare` returned."""
    _print_heading(report)
    systems = report["systems"]
    names = [chr(ord("A") + at % 26) * (at // 26 + 1) for at in range(len(systems))]
    for name, system in zip(names, systems, strict=True):
        mark = " (UNFILTERED)" if system.get("unfiltered") else ""
        mark += " (FALLBACK CORPUS)" if system.get("fallback_corpus") else ""
        print(f"{name}: {system['name']}{mark}, selection: {system['selection']}")
    tests = len(report["pairs"]) * len(systems[0]["scores"])
    if tests:
        for pair in report["pairs"]:
            a, b = (names[at] for at in pair["systems"])
            rows = [_compared(metric, pair, systems) for metric in pair["differences"]]
            print_table(["", a, b, f"{b} - {a}", "interval", "p", "p, Holm"], rows)
        _print_scale(report)
        print(f"p: two-sided paired randomisation. Holm: corrected for all {tests} test(s) above.")
    _print_missing(report["missing"])


def _compared(metric: str, pair: Report, systems: Sequence[Report]) -> list[str]:
    bounds = pair["intervals"].get(metric)
    return [
        _label(metric),
        *(f"{systems[at]['scores'][metric]:.2f}" for at in pair["systems"]),
        f"{pair['differences'][metric]:+.2f}",
        "[{:+.2f}, {:+.2f}]".format(*bounds) if bounds else "none",
        *(f"{pair[kind][metric]:.4f}" for kind in ("p_values", "p_holm")),
    ]


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A first column of names and further columns of figures, between blank lines."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print()
    for name, *cells in (header, *rows):
        print("   ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    print()


def _label(metric: str) -> str:
    from radi.metrics.base import metric_title

    title = metric_title(metric)
    return f"{title} (radi's own)" if metric == "coverage" else title


def _print_heading(report: Report) -> None:
    if report.get("unfiltered"):
        print(_UNFILTERED)
    corpus = report.get("fallback_corpus")
    if corpus:
        print(f"FALLBACK CORPUS: passages came from '{corpus}', so these scores may be low.")
    parts = [
        report["data"],
        report["split"] and f"split {report['split']}",
        f"{report['count']:,} example{'' if report['count'] == 1 else 's'}",
        f"protocol {report['protocol']}",
    ]
    print(", ".join(filter(None, parts)))
    columns = report.get("columns")
    if columns:
        print("Columns read:", ", ".join(f"{role} from {name}" for role, name in columns.items()))


def _cell(column: Report, metric: str) -> str:
    if metric not in column["scores"]:
        return "missing"
    score, bounds = f"{column['scores'][metric]:.2f}", column["intervals"].get(metric)
    return f"{score} [{bounds[0]:5.2f}, {bounds[1]:5.2f}]" if bounds else score


def _print_scale(report: Report) -> None:
    from radi.metrics.bootstrap import FEWEST_EXAMPLES

    line = "Scale: x100, CIDEr x10." if "cider" in report["scale"] else "Scale: x100."
    unscaled = [_label(metric) for metric, scale in report["scale"].items() if scale == 1]
    if unscaled:
        line += f" Unscaled: {', '.join(unscaled)}."
    if report["count"] < FEWEST_EXAMPLES:
        line += f" Under {FEWEST_EXAMPLES} examples give no interval."
    elif report.get("bootstrap"):
        confidence = report["bootstrap"]["confidence"]
        line += f" In brackets: {confidence:.0%} bootstrap interval over examples."
    print(line)
    if "warning" in report:
        print(report["warning"])


def _findings(report: Report) -> list[str]:
    lines = []
    leakage, source, cost = (report.get(key) or {} for key in ("leakage", "source", "cost"))
    if leakage:
        if leakage["filtered"]:
            removed = leakage["removed_hits"]
            lines.append(f"Leak filter: removed {removed:,} hits that (nearly) copy a reference.")
        else:
            lines.append(f"Leak filter: {leakage.get('note', 'off')}.")
        lines.append(
            "Copying: {copy_share:.1%} of outputs copy a passage, "
            "{near_copy_share:.1%} copy or nearly copy one.".format(**leakage)
        )
    elif source:
        lines.append(
            "Passages: {passages_read:.1f} read on average; "
            "{truncated_share:.1%} of the prompts lost some for lack of room.".format(**source)
        )
        share = source.get("answer_retrieved_share")
        if share is not None:
            lines.append(f"Retrieval: for {share:.1%} of the questions, a passage holds an answer.")
    if "outputs" in report:
        lines.append(
            "Outputs: {mean_length:.1f} words on average, {empty_share:.1%} empty, "
            "{repeat_share:.1%} repeat a content word.".format(**report["outputs"])
        )
    if "diversity" in report:
        lines.append(
            "Candidates: distinct-1 {distinct1:.1f}, distinct-2 {distinct2:.1f}, "
            "distinct-4 {distinct4:.1f}, self-BLEU-4 {self_bleu4:.1f}.".format(
                **report["diversity"]
            )
        )
    if "seconds_per_example" in cost:
        passes = cost.get("passes_per_example")
        lines.append(
            f"Cost of an example: {cost['seconds_per_example']:.3f} s"
            + (f" on {cost['hardware']}" if "hardware" in cost else "")
            + (f"; {passes:,.0f} passes of the network." if passes else ".")
        )
    return [*lines, *report.get("notes", ())]


def _print_missing(missing: Mapping[str, str], suffix: str = "") -> None:
    for reason in dict.fromkeys(missing.values()):
        metrics = ", ".join(metric for metric in missing if missing[metric] == reason)
        print(f"Missing {metrics}{suffix}: {reason}")
