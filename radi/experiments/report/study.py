"""The rows that folders hold, be they sweeps, runs or evaluations, under distinct labels."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from radi.config.keys import values_of
from radi.config.recipes import load_config
from radi.errors import RadiError
from radi.experiments.manifest import MANIFEST, read_manifest
from radi.experiments.report.names import (
    KIND,
    NAMED_BY,
    assignments,
    first_distinct,
    grouped,
    one_line,
    only,
    retriever_name,
    unique,
    varying,
)
from radi.experiments.report.results import METRICS_FILE, Result, changed_inputs, read_result
from radi.experiments.report.rows import Row
from radi.experiments.sweep.grid import Settings, row_label
from radi.models.baselines import COPY
from radi.progress import track
from radi.runs.folder import RunFolder, RunLog
from radi.store import CONFIG

FOLDER = "run.dir"
"""The key that tells apart the folders of a joined report."""
_BARE_KIND = re.compile(r"(^|, |evaluated with )(DPR|file)(,|$)")


@dataclass
class Absent:
    """A cell or evaluation without scores. `status` is unfinished, failed or unreadable."""

    label: str
    seed: int | None
    status: str
    reason: str = ""


@dataclass
class Training:
    label: str
    log: list[dict[str, Any]]


@dataclass
class Study:
    name: str
    rows: list[Row] = field(default_factory=list)
    absent: list[Absent] = field(default_factory=list)
    trainings: list[Training] = field(default_factory=list)
    baseline: str | None = None
    renamed: dict[str, str] = field(default_factory=dict)
    """By the label in a sweep's own list of cells, which --baseline takes too."""

    @property
    def labels(self) -> list[str]:
        return unique([one.label for part in (self.rows, self.absent) for one in part])

    def rename(self, labels: dict[str, str]) -> None:
        for part in (self.rows, self.absent, self.trainings):
            for one in part:
                one.label = labels.get(one.label, one.label)
        self.baseline = labels.get(self.baseline or "", self.baseline)
        self.renamed = {old: labels.get(new, new) for old, new in self.renamed.items()}


def read_study(folders: Sequence[Path]) -> Study:
    """The baseline is the first folder's; that of a lone run or evaluation is copying."""
    given = {folder.resolve(): folder for folder in folders}
    alone = len(given) == 1
    # Evaluations of one run are named as in a report of the run.
    sources = grouped(given, lambda path: path if alone else _run_around(path) or path)
    names = [_short_name(path, list(sources)) for path in sources]
    parts = [
        _read(given[path], name, alone) if path in given else _read_run(path, name, within)
        for (path, within), name in zip(sources.items(), names, strict=True)
    ]
    uses = Counter(label for part in parts for label in part.labels)
    study = Study(parts[0].name if alone else " + ".join(names))
    for name, part in zip(names, parts, strict=True):
        if any(uses[label] > 1 for label in part.labels):
            part.rename({label: f"{name}: {label}" for label in part.labels})
        known = {result.folder.resolve() for result in _results(study.rows)}
        study.rows += [r for r in part.rows if {one.folder.resolve() for one in r.results} - known]
        study.absent += part.absent
        study.trainings += part.trainings
        study.renamed = part.renamed | study.renamed
        for row in part.rows:
            row.config[FOLDER] = name
            if row.work and not alone:
                row.settings = row.settings | {FOLDER: name}

    loose = [row for row in study.rows if not row.work]
    keys = varying([row.config for row in loose])
    keys = [key for key in keys if not key.startswith(("run.", "slurm.", "tracking.", "data.path"))]
    for row in loose:
        row.settings = {key: row.config.get(key) for key in keys}
    copies = _copy_rows(loose)
    study.rows += copies
    first = copies if alone and copies else study.rows
    study.baseline = parts[0].baseline or (first[0].label if len(study.rows) > 1 else None)
    return study


def _results(rows: Sequence[Row]) -> list[Result]:
    return [result for row in rows for result in row.results]


def _short_name(path: Path, paths: Sequence[Path]) -> str:
    """The shortest end of the path that no other has."""
    ends = (path.parts[-depth:] for depth in range(1, len(path.parts) + 1))
    own = (end for end in ends if sum(one.parts[-len(end) :] == end for one in paths) == 1)
    return str(Path(*next(own, path.parts)))


def _read(folder: Path, name: str, alone: bool) -> Study:
    if (folder / MANIFEST).is_file():
        return _read_sweep(folder)
    if RunFolder(folder).exists():
        return _read_run(folder, name, sorted(RunFolder(folder).evaluations.glob("[!.]*")))
    if (folder / METRICS_FILE).is_file():
        return _read_evaluation(folder, name, alone)
    if not folder.exists():
        raise RadiError(f"{folder} does not exist; name the folder of a sweep or a run")
    raise RadiError(
        f"{folder} holds no {MANIFEST}, run.json or {METRICS_FILE}; "
        "name the folder of a sweep, a run or an evaluation"
    )


def _read_sweep(folder: Path) -> Study:
    manifest = read_manifest(folder)
    study = Study(manifest.name, baseline=manifest.baseline)
    planned: dict[str, Row] = {}
    configs: dict[str | None, Settings] = {None: {}}
    for cell in track(manifest.cells, "Reading results"):
        if cell.run and cell.run not in configs:
            configs[cell.run] = _config_of(folder / cell.run)
            study.trainings.append(_training(cell.label, folder / cell.run))
        work = "trained" if cell.name == cell.run else "evaluated"
        row = Row(cell.label, [], cell.model, cell.settings, configs[cell.run], work)
        planned.setdefault(cell.label, row)
        failure = cell.failure(folder)
        if failure is not None:
            study.absent.append(Absent(cell.label, cell.seed, "failed", one_line(failure)))
            continue
        result = _result_in(folder / cell.results, study, cell.label, cell.seed)
        if result:
            result.settings["seed"] = cell.seed
            _add_seed(study.rows, row, result)
    study.renamed = _with_retrievers_named(planned | {row.label: row for row in study.rows})
    study.rename(study.renamed)
    return study


def _add_seed(rows: list[Row], new: Row, result: Result) -> None:
    for row in rows:
        # Seeds that were scored differently must not be averaged.
        alike = (row.label, row.first.conditions) == (new.label, result.conditions)
        if alike and len({row.first.inputs, result.inputs} - {""}) < 2:
            # A system without randomness serves every seed from one folder.
            if all(result.folder != other.folder for other in row.results):
                row.results.append(result)
            return
    new.results.append(result)
    rows.append(new)


def _with_retrievers_named(rows: dict[str, Row]) -> dict[str, str]:
    """A sweep labels a cell by its own settings, which seldom name the encoder."""

    def label(old: str, row: Row, brief: bool) -> str:
        return row_label(row.named(row.settings, brief)) if _BARE_KIND.search(old) else old

    choices = ([label(old, row, brief) for old, row in rows.items()] for brief in (True, False))
    return dict(zip(rows, first_distinct(*choices, list(rows)), strict=True))


def _read_evaluation(folder: Path, name: str, alone: bool) -> Study:
    result, run = read_result(folder), _run_around(folder.resolve())
    label = str(result.section("system").get("name") or name) if alone else name
    if run and folder.resolve().name != result.report.get("split"):
        label += f", step={result.settings.get('step')}"
    return Study(name, [Row(label, [result], run_config=_config_of(run) if run else {})])


def _read_run(path: Path, name: str, evaluations: Sequence[Path]) -> Study:
    run, folders = RunFolder(path), [one for one in evaluations if one.is_dir()]
    run.identity()
    study, config = Study(name, trainings=[_training(name, path)]), _config_of(path)
    for folder in folders:
        result = _result_in(folder, study, f"{name}, {folder.name}" if len(folders) > 1 else name)
        if result and not any(_repeats(result, other) for other in _results(study.rows)):
            study.rows.append(Row(name, [result], run_config=config))
    study.rows.sort(key=lambda row: row.config.get("step") or 0)
    _label_by_settings(study.rows, name)
    steps = _steps_to_reach(run, config)
    if not folders:
        reason = "it has no evaluation yet; wait for training to end, or run `radi evaluate`"
        study.absent.append(Absent(name, None, "unfinished", reason))
    elif steps:
        study.absent.append(Absent(name, None, "unfinished", f"it trains to step {steps}"))
        for row in study.rows:
            if ", step=" not in row.label:
                row.label += f" at step {row.config.get('step')}"
    return study


def _repeats(result: Result, other: Result) -> bool:
    """As the last checkpoint's result repeats that of the run's model."""
    same = (result.settings, result.scores) == (other.settings, other.scores)
    return same and result.conditions == other.conditions and not changed_inputs([result, other])


def _label_by_settings(rows: list[Row], name: str) -> None:
    """A digest in a folder's name tells the reader nothing, but the settings behind it do."""
    recorded = unique(key for row in rows for key in row.first.settings)
    keys = varying([only(row.config, recorded) for row in rows])
    folders = [row.first.folder.name for row in rows]
    if all("-" in one for one in folders) or any("-step-" in one for one in folders):
        keys = unique(["step", *keys])

    def label(row: Row, brief: bool) -> str:
        own, parts = only(row.config, keys), []
        if KIND in own and own[KIND] in NAMED_BY:
            parts.append(retriever_name(row.config))
            del own[KIND]
        if brief and KIND in keys:
            own = only(own, [key for key in own if key not in NAMED_BY.values()])
        if len(rows) > 1 and not keys:
            parts.append(row.first.folder.name.partition("-")[0])
        return ", ".join([name, *parts, *assignments(own)])

    choices = [[label(row, brief) for row in rows] for brief in (True, False, True)]
    uses: Counter[str] = Counter()
    for row, text in zip(rows, first_distinct(*choices), strict=True):
        uses[text] += 1
        row.label = text if uses[text] == 1 else f"{text} ({uses[text]})"


def _steps_to_reach(run: RunFolder, config: Settings) -> int | None:
    """None once it has ended. A run that was extended still holds its earlier model and scores."""
    with suppress(RadiError, OSError, ValueError, LookupError, TypeError):
        steps, saved = config["train.steps"], run.saved_steps()
        if (run.model / CONFIG).exists():
            saved = [json.loads((run.model / CONFIG).read_bytes())["origin"]["trained_to"]]
        final = [row["step"] for row in RunLog(run.log).rows() if row["event"] in ("dev", "test")]
        return steps if min([saved[-1], *final[-1:]]) < steps else None
    return None


def _copy_rows(rows: Sequence[Row]) -> list[Row]:
    """A row for each distinct copy baseline."""
    sources = [row for row in rows if row.first.section("copy_baseline") and not row.copies]
    scores = {row: row.first.report["copy_baseline"]["scores"] for row in sources}
    alike = grouped(sources, lambda row: repr((row.first.conditions, scores[row])))
    label = "copy the top passage"
    return [
        Row(f"{label} of {row.label}" if len(alike) > 1 else label, [row.first.of_copying()], COPY)
        for row, *_ in alike.values()
    ]


def _result_in(folder: Path, study: Study, label: str, seed: int | None = None) -> Result | None:
    """If there is none, the study notes why."""
    try:
        if (folder / METRICS_FILE).is_file():
            return read_result(folder)
        study.absent.append(Absent(label, seed, "unfinished"))
    except RadiError as error:
        study.absent.append(Absent(label, seed, "unreadable", str(error)))
    return None


def _run_around(evaluation: Path) -> Path | None:
    run = RunFolder(evaluation.parent.parent)
    inside = evaluation.is_dir() and run.evaluations == evaluation.parent
    return run.path if inside and run.exists() else None


def _config_of(run: Path) -> Settings:
    """Empty before the run has begun, or without its plugins."""
    try:
        return values_of(load_config(str(RunFolder(run).config)))
    except RadiError:
        return {}


def _training(label: str, run: Path) -> Training:
    log = RunLog(RunFolder(run).log).rows()
    return Training(label, [row for row in log if isinstance(row, dict)])
