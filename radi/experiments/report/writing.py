"""A report's files: the page, the tables and the figures."""

from __future__ import annotations

from pathlib import Path

from radi.console import track, warn
from radi.experiments.report.building import Report
from radi.experiments.report.data import to_csv
from radi.experiments.report.drawing import Chart, draw
from radi.experiments.report.k_charts import k_charts
from radi.experiments.report.latex import to_latex
from radi.experiments.report.page import to_html
from radi.experiments.report.plain import to_markdown
from radi.experiments.report.qa_charts import qa_charts
from radi.experiments.report.saving import save_report
from radi.experiments.report.training_charts import training_charts

PAGE = "index.html"
_NO_GLYPHS = "The figures' font lacks some characters of the labels, which show as boxes."


def write_report(report: Report, out: Path) -> list[Path]:
    """Make every file before the first is written, so that a failure changes nothing."""
    figures = [(chart, draw(chart)) for chart in track(_charts(report), "Drawing")]
    notes = [_NO_GLYPHS] * any(drawn.lacks_glyphs for _, drawn in figures)
    texts = {
        PAGE: to_html(report, figures, notes),
        "table.tex": to_latex(report.tables),
        "table.md": to_markdown(report.tables),
        "table.csv": to_csv(report.groups, report.absent),
    }
    # A folder's name need not be valid Unicode.
    files = {name: text.encode(errors="replace") for name, text in texts.items()}
    for chart, drawn in figures:
        files |= {f"{chart.name}.{ending}": content for ending, content in drawn.files.items()}
    save_report(out, files)
    for note in notes:
        warn(note)
    return [out / name for name in files]


def _charts(report: Report) -> list[Chart]:
    charts, several = [], len(report.groups) > 1
    for number, group in enumerate(report.groups, start=1):
        name, title = "score-against-k", "Score against k"
        if several:
            name, title = f"{name}-{number}", f"{title}: {group.title}"
        charts += k_charts(group, name, title)
    charts += qa_charts([group for group in report.groups if group.is_qa])
    return charts + training_charts(report.trainings)
