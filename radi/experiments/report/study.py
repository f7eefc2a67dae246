"""What a folder holds for a report, be it a sweep, a run or an evaluation, and its tables' rows."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from radi.config.recipes import load_config
from radi.errors import RadiError
from radi.experiments.manifest import MANIFEST, Cell, read_manifest
from radi.experiments.report.names import COPY_LABEL, assignments, one_line, varying
from radi.experiments.report.results import METRICS_FILE, Group, Row, read_result
from radi.experiments.sweep.grid import AT_EVALUATION, EVALUATE, row_label
from radi.models.baselines import COPY
from radi.progress import track
from radi.runs.folder import RunFolder, RunLog
from radi.store import CONFIG

_STRATEGY = "masked.strategy"


class Absent(NamedTuple):
    """A cell or evaluation without scores. `status` is unfinished, failed or unreadable."""

    label: str
    seed: int | None
    status: str
    reason: str = ""


class Training(NamedTuple):
    label: str
    retriever: str
    log: list[dict[str, Any]]


@dataclass
class Study:
    name: str
    rows: list[Row] = field(default_factory=list)
    baseline: str | None = None
    absent: list[Absent] = field(default_factory=list)
    trainings: list[Training] = field(default_factory=list)


def read_study(folder: Path) -> Study:
    if (folder / MANIFEST).is_file():
        return _read_sweep(folder)
    if RunFolder(folder).exists():
        return _read_run(RunFolder(folder))
    if (folder / METRICS_FILE).is_file():
        name = folder.resolve().name
        result = read_result(folder)
        label = str(result.section("system").get("name") or name)
        return _with_copying(Study(name, [Row(label, [result])]))
    if not folder.exists():
        raise RadiError(f"{folder} does not exist; name the folder of a sweep or a run")
    raise RadiError(
        f"{folder} holds no {MANIFEST}, run.json or {METRICS_FILE}; "
        "name the folder of a sweep, a run or an evaluation"
    )


def _read_sweep(folder: Path) -> Study:
    manifest = read_manifest(folder)
    study = Study(manifest.name, baseline=manifest.baseline)
    for cell in track(manifest.cells, "Reading results"):
        _add_cell(study, cell, folder)
    runs: dict[str, Cell] = {}
    for cell in manifest.cells:
        if cell.run:
            runs.setdefault(cell.run, cell)
    for run, cell in runs.items():
        retriever = str(cell.settings.get("retrieval.kind", ""))
        study.trainings += _training(cell.label, retriever, RunFolder(folder / run))
    return study


def _add_cell(study: Study, cell: Cell, folder: Path) -> None:
    if not cell.finished(folder):
        failure = cell.failure(folder)
        status = "unfinished" if failure is None else "failed"
        study.absent.append(Absent(cell.label, cell.seed, status, one_line(failure or "")))
        return
    try:
        result = read_result(folder / cell.results)
    except RadiError as error:
        study.absent.append(Absent(cell.label, cell.seed, "unreadable", str(error)))
        return
    result.settings["seed"] = cell.seed
    for row in study.rows:
        # Seeds that were scored differently must not be averaged.
        inputs = {row.first.inputs, result.inputs} - {""}
        if (row.label, row.conditions) == (cell.label, result.conditions) and len(inputs) < 2:
            # A system without randomness serves every seed from one folder.
            if all(result.folder != other.folder for other in row.results):
                row.results.append(result)
            return
    work = "trained" if cell.name == cell.run else "evaluated"
    study.rows.append(Row(cell.label, [result], cell.model, cell.settings, work))


def _read_run(run: RunFolder) -> Study:
    run.identity()
    name = run.path.resolve().name
    study = Study(name, trainings=_training(name, "", run))
    folders = sorted(path for path in run.evaluations.glob("[!.]*") if path.is_dir())
    for folder in folders:
        label = f"{name}, {folder.name}" if folders[1:] else name
        try:
            if (folder / METRICS_FILE).is_file():
                study.rows.append(Row(label, [read_result(folder)]))
            else:
                study.absent.append(Absent(label, None, "unfinished"))
        except RadiError as error:
            study.absent.append(Absent(label, None, "unreadable", str(error)))
    if not folders:
        reason = "it has no evaluation yet; wait for training to end, or run `radi evaluate`"
        study.absent.append(Absent(name, None, "unfinished", reason))
    _name_by_settings(study.rows, name)
    if steps := _steps_to_reach(run):
        for row in study.rows:
            step = row.first.settings.get("step") or row.first.section("system").get("step")
            row.label += f" at step {step}" * (f"step={step}" not in row.label)
        if folders:
            study.absent.append(Absent(name, None, "unfinished", f"it trains to step {steps}"))
    return _with_copying(study)


def _steps_to_reach(run: RunFolder) -> int | None:
    """None once it has ended. A run that was extended still holds its earlier model and scores."""
    with suppress(RadiError, OSError, ValueError, LookupError, TypeError):
        steps, saved = load_config(str(run.config)).train.steps, run.saved_steps()
        if (run.model / CONFIG).exists():
            saved = [json.loads((run.model / CONFIG).read_bytes())["origin"]["trained_to"]]
        final = [row["step"] for row in RunLog(run.log).rows() if row["event"] in ("dev", "test")]
        return steps if min([saved[-1], *final[-1:]]) < steps else None
    return None


def _name_by_settings(rows: list[Row], name: str) -> None:
    """A digest in a folder's name tells the reader nothing, but the settings behind it do."""
    keys = varying([row.first.settings for row in rows])
    labels = [", ".join([name, *assignments(row.first.settings, keys)]) for row in rows]
    for row, label in zip(rows, labels, strict=True):
        row.settings = {key: row.first.settings.get(key) for key in keys}
        if keys and labels.count(label) == 1:
            row.label = label


def _with_copying(study: Study) -> Study:
    """Add each distinct copy baseline as a row. The first is the baseline, else the first row."""
    sources: dict[str, Row] = {}
    for row in study.rows:
        if (copied := row.first.section("copy_baseline")) and not row.copies:
            sources.setdefault(repr((row.conditions, copied["scores"])), row)
    copies = [
        Row(
            COPY_LABEL + (f" of {row.label}" if len(sources) > 1 else ""),
            [row.first.of_copying()],
            COPY,
        )
        for row in sources.values()
    ]
    study.rows += copies
    study.baseline = (copies or study.rows)[0].label if study.rows[1:] else None
    return study


def _training(label: str, retriever: str, run: RunFolder) -> list[Training]:
    log = [row for row in RunLog(run.log).rows() if isinstance(row, dict) and "step" in row]
    return [Training(label, retriever, log)] if log else []


def group_rows(study: Study, baseline: str | None = None) -> list[Group]:
    wanted = baseline or study.baseline
    sentences = [row for row in study.rows if not row.first.task.scores_each_example]
    answers = _by_data_set([row for row in study.rows if row.first.task.scores_each_example])
    chosen = next((row for row in study.rows if row.label == wanted), None)
    if len(answers) > 1:
        _name_across_data_sets(answers)
    wanted = chosen.label if chosen else wanted
    named = [row.label for row in study.rows] + [cell.label for cell in study.absent]
    labels = list(dict.fromkeys(named))
    if baseline and wanted not in labels:
        raise RadiError(f"no row is labelled '{baseline}'; choose one of: {'; '.join(labels)}")

    groups = [Group("Results", sentences)] * bool(sentences or not answers) + answers
    for group in groups:
        group.baseline = next((row for row in group.rows if row.label == wanted), None)
        if group.rows and not group.baseline:
            group.untested.append(
                f"No significance tests: the baseline, {wanted}, has no result here."
                if wanted
                else "No significance tests: there is no baseline; name a row with --baseline."
                if group.rows[1:]
                else "No significance tests: there is only one system."
            )
    return groups


def model_name(row: Row) -> str:
    return row_label({EVALUATE: row.model}) if row.model else "trained model"


def _by_data_set(rows: list[Row]) -> list[Group]:
    sets: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        location = str(row.first.settings.get("data") or "")
        sets.setdefault((row.conditions.data, location), []).append(row)
    choices = (
        [Path(name).name.removesuffix(".gz").rsplit(".json", 1)[0] for name, _ in sets],
        [name for name, _ in sets],
        [f"{name} ({Path(location).name})" for name, location in sets],
        [f"{name} ({location})" for name, location in sets],
    )
    titles = next(titles for titles in choices if len(set(titles)) == len(sets))
    return [Group(t or "Results", rows) for t, rows in zip(titles, sets.values(), strict=True)]


def _name_across_data_sets(groups: list[Group]) -> None:
    """Give a system one label in all tables: a sweep's own labels also name the data set."""
    keys = {key for group in groups for key in varying([row.settings for row in group.rows])}
    keys = {key for key in keys if not key.removeprefix(AT_EVALUATION).startswith("data.")}
    keys |= {EVALUATE, _STRATEGY, AT_EVALUATION + _STRATEGY}
    rows = [row for group in groups for row in group.rows]
    for exact in (False, True):
        labels = {}
        for row in rows:
            own = {key: value for key, value in row.settings.items() if key in keys}
            labels[row] = row_label(own, exact) if own else model_name(row)
        if all(len({labels[row] for row in group.rows}) == len(group.rows) for group in groups):
            for row in rows:
                row.label = labels[row]
            return
