"""From folders to their report, and from the report to its files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from radi.console import warn
from radi.experiments.report.answers import about_answers, across_data_sets, answer_charts
from radi.experiments.report.charts import score_charts, training_charts
from radi.experiments.report.figures import Chart, draw
from radi.experiments.report.groups import group_rows
from radi.experiments.report.latex import to_latex
from radi.experiments.report.names import unique
from radi.experiments.report.notes import group_notes, table_warnings
from radi.experiments.report.page import to_html
from radi.experiments.report.pivot import pivot_table, plan_pivots
from radi.experiments.report.rescoring import attach_references
from radi.experiments.report.rows import Group
from radi.experiments.report.saving import IfEdited, save_report
from radi.experiments.report.scores import score_table
from radi.experiments.report.study import Study, read_study
from radi.experiments.report.tables import Table, result_tables
from radi.experiments.report.text import to_markdown
from radi.experiments.report.unrounded import row_data, to_csv
from radi.experiments.sweep.grid import slug


@dataclass
class Report:
    study: Study
    groups: list[Group]
    tables: list[Table]
    """All of them, for the page."""
    chosen: list[Table]
    """For the terminal, LaTeX and Markdown: the pivots, if any were asked for."""

    def summary(self) -> dict[str, Any]:
        """What `radi report --json` prints."""
        return {
            "name": self.study.name,
            "rows": [row_data(group, row) for group in self.groups for row in group.rows],
            "absent": list(map(asdict, self.study.absent)),
            "warnings": unique(line for table in self.tables for line in table.warnings),
            "notes": unique(line for group in self.groups for line in group_notes(group)),
        }


def build_report(
    folders: Sequence[Path],
    *,
    references: str | None = None,
    baseline: str | None = None,
    also_test: Sequence[str] = (),
    metrics: Sequence[str] = (),
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
) -> Report:
    """Read and test the results in `folders`, in which nothing is written."""
    study = read_study(folders)
    groups = group_rows(study, baseline, metrics)
    pivots = plan_pivots(groups, rows, columns)  # Refuses before the long work.
    attach_references([result for group in groups for result in group.results], references)
    for group in groups:
        group.scores = score_table(group, also_test)

    answers = [group for group in groups if group.scores_each_example]
    warnings = table_warnings(answers, study.absent)
    tables = across_data_sets(answers, warnings)
    for group in groups:
        tables += result_tables(group, study.absent, len(groups) == 1, scores_only=bool(metrics))
    if not metrics:
        tables += about_answers(answers, warnings)
    chosen = [pivot_table(one, study.absent, all_metrics=bool(metrics)) for one in pivots]
    return Report(study, groups, chosen + tables, chosen or tables)


def write_report(report: Report, out: Path, if_edited: IfEdited) -> list[Path]:
    """Make every file before the first is written, so that a failure changes nothing."""
    charts = _charts(report)
    drawn, notes = draw(charts)
    figures = [(chart, drawn[f"{chart.name}.svg"]) for chart in charts if chart.in_page]
    texts = {
        "index.html": to_html(report.study, report.groups, report.tables, figures, notes),
        "table.tex": to_latex(report.chosen),
        "table.md": to_markdown(report.chosen),
        "table.csv": to_csv(report.groups, report.study.absent),
    }
    # A folder's name need not be valid Unicode.
    files = {name: text.encode(errors="replace") for name, text in texts.items()}
    written = save_report(out, files | drawn, if_edited)
    for note in notes:
        warn(note)
    return written


def _charts(report: Report) -> list[Chart]:
    charts = []
    for number, group in enumerate(report.groups, start=1):
        for chart in score_charts(group):
            if len(report.groups) > 1:
                stem = slug(chart.title)
                chart.name = chart.name.replace(stem, f"{stem}-{number}")
                chart.title += f": {group.title}"
            charts.append(chart)
    answers = [group for group in report.groups if group.scores_each_example]
    if answers:
        charts += answer_charts(answers)
    return charts + training_charts(report.study.trainings)
