"""From folders to their report, and from the report to its files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radi.console import warn
from radi.experiments.report.answers import across_data_sets, correlations, data_sets
from radi.experiments.report.charts import answer_charts, score_charts, training_charts
from radi.experiments.report.figures import Chart, draw
from radi.experiments.report.formats import row_data, to_csv, to_markdown, to_text
from radi.experiments.report.latex import to_latex
from radi.experiments.report.names import unique
from radi.experiments.report.notes import group_notes, table_warnings
from radi.experiments.report.page import to_html
from radi.experiments.report.pivot import plan_pivots
from radi.experiments.report.rescoring import attach_references
from radi.experiments.report.rows import Group, Row, group_rows
from radi.experiments.report.saving import IfEdited, save_report
from radi.experiments.report.scores import score_table
from radi.experiments.report.study import read_study
from radi.experiments.report.tables import Table, result_tables


@dataclass
class Report:
    name: str
    rows: list[Row]
    """Also those without results, which are in no group."""
    groups: list[Group]
    tables: list[Table]
    pivots: list[Table]
    """If any were asked for, they replace the other tables, except in the page."""

    def text(self) -> str:
        return "\n\n".join(to_text(one) for one in self.pivots or self.tables if not one.minor)

    def summary(self) -> dict[str, Any]:
        """What `radi report --json` prints."""
        return {
            "name": self.name,
            "rows": [row_data(group, row) for group in self.groups for row in group.rows],
            "absent": [{"label": row.label} | one for row in self.rows for one in row.absent],
            "warnings": unique(line for one in self.pivots + self.tables for line in one.warnings),
            "notes": unique(line for group in self.groups for line in group_notes(group)),
        }

    def write(self, out: Path, if_edited: IfEdited) -> list[Path]:
        """Make every file before the first is written, so that a failure changes nothing."""
        charts, chosen = self._charts(), self.pivots or self.tables
        drawn, notes = draw(charts)
        figures = [(chart, drawn[f"{chart.name}.svg"]) for chart in charts if chart.in_page]
        parts = {"name": self.name, "tables": self.pivots + self.tables, "figures": figures}
        texts = {
            "index.html": to_html(self.groups, **parts, figure_notes=notes),
            "table.tex": to_latex(chosen),
            "table.md": "\n".join(map(to_markdown, chosen)),
            "table.csv": to_csv(self.groups, self.rows),
        }
        # A folder's name need not be valid Unicode.
        files = {name: text.encode(errors="replace") for name, text in texts.items()}
        written = save_report(out, files | drawn, if_edited)
        for note in notes:
            warn(note)
        return written

    def _charts(self) -> list[Chart]:
        charts: list[Chart] = []
        for number, group in enumerate(self.groups, start=1):
            charts += score_charts(group, number if len(self.groups) > 1 else None)
        answers = [group for group in self.groups if group.has_answers]
        if answers:
            charts += answer_charts(answers)
        return [*charts, *training_charts(self.rows)]


def build_report(
    folders: Sequence[Path],
    *,
    references: str | None = None,
    baseline: str | None = None,
    also_test: Sequence[str] = (),
    metrics: Sequence[str] = (),
    down: Sequence[str] = (),
    across: Sequence[str] = (),
) -> Report:
    """Read and test the results in `folders`, in which nothing is written."""
    name, rows = read_study(folders)
    groups = group_rows(rows, baseline, metrics)
    plans = plan_pivots(groups, down, across)
    attach_references([result for group in groups for result in group.results], references)
    for group in groups:
        group.scores = score_table(group, also_test)

    tables: list[Table] = []
    answers = [group for group in groups if group.has_answers]
    if len(answers) > 1:
        tables += across_data_sets(answers, table_warnings(answers, rows))
    for group in groups:
        tables += result_tables(group, table_warnings([group], rows), scores_only=bool(metrics))
    if answers and not metrics:
        tables += [*correlations(answers, table_warnings(answers, rows)), data_sets(answers)]
    pivots = [plan.table(table_warnings(plan.groups, rows), bool(metrics)) for plan in plans]
    return Report(name, rows, groups, tables, pivots)
