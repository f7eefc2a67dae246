"""The rows that folders hold, be they sweeps, runs or evaluations, under distinct labels."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from radi.config.keys import values_of
from radi.config.recipes import load_config
from radi.errors import RadiError
from radi.experiments.manifest import MANIFEST, read_manifest
from radi.experiments.report.names import (
    KIND,
    NAMED_BY,
    grouped,
    one_line,
    only,
    spelled_out,
    unique,
    varying,
)
from radi.experiments.report.results import (
    METRICS_FILE,
    changed_inputs,
    comparable_sets,
    read_result,
)
from radi.experiments.report.rows import Row
from radi.experiments.sweep.grid import Settings, row_label
from radi.models.baselines import COPY
from radi.progress import track
from radi.runs.folder import RunFolder, RunLog
from radi.store import CONFIG


def read_study(folders: Sequence[Path]) -> tuple[str, list[Row]]:
    """Its name, and its rows with or without results. The baseline is the first folder's."""
    given = {folder.resolve(): folder for folder in folders}
    alone = len(given) == 1
    # Evaluations of one run are named as in a report of the run.
    sources = grouped(given, lambda path: path if alone else _run_around(path) or path)
    parts = {}
    for path, within in sources.items():
        name = _short_name(path, list(sources))
        parts[name] = _read(given[path], name, alone) if path in given else _run(path, name, within)
    rows = _joined(parts)

    loose = [row for row in rows if row.results and not row.work]
    keys = varying([row.config for row in loose])
    keys = [key for key in keys if not key.startswith(("run.", "slurm.", "tracking.", "data.path"))]
    for row in loose:
        row.settings = {key: row.config.get(key) for key in keys}
    copies = _copy_rows(loose)
    rows += copies
    finished = [row for row in rows if row.results]
    if len(finished) > 1 and not any(row.is_baseline for row in rows):
        (copies if alone and copies else finished)[0].is_baseline = True
    if alone and (folders[0] / MANIFEST).is_file():
        return read_manifest(folders[0]).name, rows
    return " + ".join(parts), rows


def _joined(parts: dict[str, list[Row]]) -> list[Row]:
    """A result counts once, and a label that several folders use is prefixed by the folder."""
    uses = Counter(label for part in parts.values() for label in {row.label for row in part})
    rows: list[Row] = []
    for name, part in parts.items():
        known = {result.folder.resolve() for row in rows for result in row.results}
        clashes = any(uses[row.label] > 1 for row in part)
        for row in part:
            row.label = f"{name}: {row.label}" if clashes else row.label
            row.is_baseline = row.is_baseline and not rows
            row.config["run.dir"] = name
            if row.work and len(parts) > 1:
                row.settings = row.settings | {"run.dir": name}
            if all(result.folder.resolve() in known for result in row.results):
                row.results = []
        rows += [row for row in part if row.results or row.absent or row.logs]
    return rows


def _short_name(path: Path, paths: Sequence[Path]) -> str:
    """The shortest end of the path that no other has."""
    for depth in range(1, len(path.parts)):
        if sum(other.parts[-depth:] == path.parts[-depth:] for other in paths) == 1:
            return str(Path(*path.parts[-depth:]))
    return str(path)


def _read(folder: Path, name: str, alone: bool) -> list[Row]:
    if (folder / MANIFEST).is_file():
        return _sweep(folder)
    if RunFolder(folder).exists():
        evaluations = RunFolder(folder).evaluations.glob("[!.]*")
        return _run(folder, name, sorted(one for one in evaluations if one.is_dir()))
    if (folder / METRICS_FILE).is_file():
        return [_evaluation(folder, name, alone)]
    if not folder.exists():
        raise RadiError(f"{folder} does not exist; name the folder of a sweep or a run")
    raise RadiError(
        f"{folder} holds no {MANIFEST}, run.json or {METRICS_FILE}; "
        "name the folder of a sweep, a run or an evaluation"
    )


def _sweep(folder: Path) -> list[Row]:
    manifest = read_manifest(folder)
    rows: dict[str, Row] = {}
    configs: dict[str | None, Settings] = {None: {}}
    for cell in track(manifest.cells, "Reading results"):
        work = "trained" if cell.name == cell.run else "evaluated"
        new = Row(cell.label, [], cell.model, cell.settings, work=work, sweep_label=cell.label)
        row = rows.setdefault(cell.label, new)
        if cell.run and cell.run not in configs:
            configs[cell.run] = _config_of(folder / cell.run)
            row.logs.append(RunLog(RunFolder(folder / cell.run).log).rows())
        if not row.results:
            row.run_config = configs[cell.run]
        row.is_baseline = cell.label == manifest.baseline
        failure = cell.failure(folder)
        if failure is not None:
            row.absent.append({"seed": cell.seed, "status": "failed", "reason": one_line(failure)})
        # A system without randomness serves every seed from one folder.
        elif all(result.folder != folder / cell.results for result in row.results):
            _add_result(row, folder / cell.results, cell.seed)

    labels = [_naming_retrievers(row) for row in rows.values()]
    if unique(labels) == labels:
        for row, label in zip(rows.values(), labels, strict=True):
            row.label = label
    return [part for row in rows.values() for part in _by_conditions(row)]


def _naming_retrievers(row: Row) -> str:
    """A sweep labels a cell by its own settings, which seldom name the encoder."""
    vague = {"DPR", "file"} & set(row.label.replace("evaluated with ", "").split(", "))
    return row_label(row.named(row.settings)) if vague else row.label


def _by_conditions(row: Row) -> list[Row]:
    """Seeds that were scored differently must not be averaged."""
    first, *others = grouped(row.results, comparable_sets(row.results).get).values() or [[]]
    row.results = first
    return [row, *(replace(row, results=results, absent=[], logs=[]) for results in others)]


def _add_result(row: Row, folder: Path, seed: int | None = None) -> None:
    if not (folder / METRICS_FILE).is_file():
        row.absent.append({"seed": seed, "status": "unfinished", "reason": ""})
        return
    try:
        result = read_result(folder)
    except RadiError as error:
        row.absent.append({"seed": seed, "status": "unreadable", "reason": str(error)})
        return
    if seed is not None:
        result.settings["seed"] = seed
    row.results.append(result)


def _evaluation(folder: Path, name: str, alone: bool) -> Row:
    result, run = read_result(folder), _run_around(folder.resolve())
    label = str(result.report["system"].get("name") or name) if alone else name
    if run and folder.resolve().name != result.report.get("split"):
        label += f", step={result.settings.get('step')}"
    return Row(label, [result], run_config=_config_of(run) if run else {})


def _run(path: Path, name: str, evaluations: Sequence[Path]) -> list[Row]:
    """A row for each evaluation, and one without results for the training."""
    run, config = RunFolder(path), _config_of(path)
    run.identity()  # Refuses a damaged run, or one of a later release.
    finished: list[Row] = []
    waiting = []
    for folder in evaluations:
        row = Row(f"{name}, {folder.name}" if len(evaluations) > 1 else name, run_config=config)
        _add_result(row, folder)
        if not row.results:
            waiting.append(row)
        elif not any(_repeats(row, other) for other in finished):
            finished.append(row)
    finished.sort(key=lambda row: row.config.get("step") or 0)
    _label_by_settings(finished, name)

    reason = ""
    if not evaluations:
        reason = "it has no evaluation yet; wait for training to end, or run `radi evaluate`"
    elif _still_trains(run, config):
        reason = f"it trains to step {config['train.steps']}"
        for row in finished:
            if ", step=" not in row.label:
                row.label += f" at step {row.config.get('step')}"
    absent = [{"seed": None, "status": "unfinished", "reason": reason}] if reason else []
    return [*finished, *waiting, Row(name, absent=absent, logs=[RunLog(run.log).rows()])]


def _repeats(row: Row, other: Row) -> bool:
    """As the last checkpoint's result repeats that of the run's model."""
    a, b = row.first, other.first
    same = (a.settings, a.scores, a.conditions) == (b.settings, b.scores, b.conditions)
    return same and not changed_inputs([a, b])


def _label_by_settings(rows: list[Row], name: str) -> None:
    """A digest in a folder's name tells the reader nothing, but the settings behind it do."""
    recorded = unique(key for row in rows for key in row.first.settings)
    keys = varying([only(row.config, recorded) for row in rows])
    folders = [row.first.folder.name for row in rows]
    if all("-" in one for one in folders) or any("-step-" in one for one in folders):
        keys = unique(["step", *keys])
    uses: Counter[str] = Counter()
    for row, folder in zip(rows, folders, strict=True):
        own = {key: value for key, value in only(row.config, keys).items() if value is not None}
        named = row.named(own)
        retriever = named.pop(KIND) if own.get(KIND) in NAMED_BY else ""
        detail = spelled_out(named)
        if len(rows) > 1 and not keys:
            detail = folder.partition("-")[0]
        label = ", ".join(filter(None, [name, retriever, detail]))
        uses[label] += 1
        row.label = label if uses[label] == 1 else f"{label} ({uses[label]})"


def _still_trains(run: RunFolder, config: Settings) -> bool:
    """A run that was extended still holds its earlier model and scores."""
    with suppress(RadiError, OSError, ValueError, LookupError, TypeError):
        saved = run.saved_steps()
        if (run.model / CONFIG).exists():
            saved = [json.loads((run.model / CONFIG).read_bytes())["origin"]["trained_to"]]
        final = [row["step"] for row in RunLog(run.log).rows() if row["event"] in ("dev", "test")]
        return min([saved[-1], *final[-1:]]) < config["train.steps"]
    return False


def _copy_rows(rows: Sequence[Row]) -> list[Row]:
    """A row for each distinct copy baseline."""
    sources = [row for row in rows if row.first.report["copy_baseline"] and not row.copies]
    copied = {row: row.first.of_copying() for row in sources}
    alike = grouped(copied, lambda row: repr((copied[row].conditions, copied[row].scores)))
    label = "copy the top passage"
    return [
        Row(f"{label} of {row.label}" if len(alike) > 1 else label, [copied[row]], COPY)
        for row, *_ in alike.values()
    ]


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
