"""From a folder to the tables of its report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radi.experiments.report import remarks
from radi.experiments.report.data import row_data
from radi.experiments.report.groups import group_rows
from radi.experiments.report.qa_tables import about_answers, across_data_sets
from radi.experiments.report.references import attach_references
from radi.experiments.report.rows import Group
from radi.experiments.report.significance import add_differences
from radi.experiments.report.study import Absent, Training, read_study
from radi.experiments.report.tables import Table, result_tables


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
            "warnings": remarks.unique(line for table in self.tables for line in table.warnings),
            "notes": remarks.unique(line for group in self.groups for line in remarks.notes(group)),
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

    answers = [group for group in groups if group.is_qa]
    tables = across_data_sets(answers, study.absent)
    for group in groups:
        tables += result_tables(group, study.absent, list_absent=len(groups) == 1)
    tables += about_answers(answers, study.absent)
    return Report(study.name, groups, tables, study.absent, study.trainings)
