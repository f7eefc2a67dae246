"""From a folder to its report, whose files may lie beside the user's own."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radi.console import warn
from radi.errors import RadiError
from radi.experiments.report.charts import k_charts, qa_charts, time_charts, training_charts
from radi.experiments.report.figures import Chart, draw
from radi.experiments.report.latex import to_latex
from radi.experiments.report.names import unique
from radi.experiments.report.notes import group_notes
from radi.experiments.report.page import to_html
from radi.experiments.report.results import Group
from radi.experiments.report.significance import add_differences, attach_references
from radi.experiments.report.study import Absent, Training, group_rows, read_study
from radi.experiments.report.tables import Table, about_answers, across_data_sets, result_tables
from radi.experiments.report.text import row_data, to_csv, to_markdown
from radi.progress import track
from radi.runs.atomic import atomic_file, write_json

PAGE = "index.html"
_NO_GLYPHS = "The figures' font lacks some characters of the labels, which show as boxes."
FORMAT_VERSION = 1
_LISTING = ".radi-report.json"


@dataclass
class Report:
    name: str
    groups: list[Group]
    tables: list[Table]
    absent: list[Absent]
    trainings: list[Training]

    def summary(self) -> dict[str, Any]:
        """What `radi report --json` prints."""
        return {
            "name": self.name,
            "rows": [row_data(group, row) for group in self.groups for row in group.rows],
            "absent": [one._asdict() for one in self.absent],
            "warnings": unique(line for table in self.tables for line in table.warnings),
            "notes": unique(line for group in self.groups for line in group_notes(group)),
        }


def build_report(
    folder: Path,
    *,
    references: str | None = None,
    baseline: str | None = None,
    also_test: Sequence[str] = (),
) -> Report:
    """Read and test the results in `folder`, in which nothing is written."""
    study = read_study(folder)
    groups = group_rows(study, baseline)
    attach_references([result for group in groups for result in group.results], references)
    for group in groups:
        add_differences(group, also_test)

    answers = [group for group in groups if group.scores_each_example]
    tables = across_data_sets(answers, study.absent)
    for group in groups:
        tables += result_tables(group, study.absent, list_absent=len(groups) == 1)
    tables += about_answers(answers, study.absent)
    return Report(study.name, groups, tables, study.absent, study.trainings)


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
        for make, name, title in (
            (k_charts, "score-against-k", "Score against k"),
            (time_charts, "quality-against-time", "Quality against time"),
        ):
            own = (f"{name}-{number}", f"{title}: {group.title}") if several else (name, title)
            charts += make(group, *own)
    charts += qa_charts([group for group in report.groups if group.scores_each_example])
    return charts + training_charts(report.trainings)


def save_report(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace the files of the last report, each atomically, and touch no others."""
    if folder.exists() and not folder.is_dir():
        raise RadiError(f"{folder}: is a file; move it, or choose another folder with --out")
    present = {path.name for path in folder.glob("*")}
    ours = _listed(folder) & present
    if foreign := sorted((present - ours) & set(files)):
        raise RadiError(
            f"{folder / foreign[0]}: was not written by radi report; "
            "move it, or choose another folder with --out"
        )
    # Listed before they are written, so that a kill leaves none that looks foreign.
    _list(folder, ours | set(files))
    for name, content in files.items():
        with atomic_file(folder / name) as file:
            file.write(content)
    for name in ours - set(files):
        (folder / name).unlink(missing_ok=True)
    _list(folder, set(files))


def _listed(folder: Path) -> set[str]:
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        listing = json.loads((folder / _LISTING).read_bytes())
        if listing["format_version"] > FORMAT_VERSION:
            raise RadiError(
                f"{folder}: has report format {listing['format_version']}; upgrade radi"
            )
        return set(listing["files"])
    return set()


def _list(folder: Path, names: set[str]) -> None:
    write_json(folder / _LISTING, {"format_version": FORMAT_VERSION, "files": sorted(names)})
