"""From a grid to its different cells, each with its config and its place. Nothing is written."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from radi.config.keys import as_dict, flatten, with_absolute_paths
from radi.config.recipes import load_config, with_settings
from radi.config.schema import Config
from radi.console import warn
from radi.errors import RadiError
from radi.experiments.manifest import Cell, Manifest
from radi.experiments.report.names import with_retrievers_named
from radi.experiments.sweep.grid import (
    AT_EVALUATION,
    EVALUATE,
    Grid,
    Settings,
    row_label,
    slug,
    split_at_evaluation,
)
from radi.experiments.sweep.identity import Digest, result_digest, training_digest
from radi.models.baselines import COPY, absolute_name, check_baseline, is_baseline
from radi.models.keys import (
    ONCE_TRAINED,
    ends_in_scores,
    is_usable,
    unread_by,
    unread_in_training,
    warn_of_unread,
)
from radi.models.lookup import find_model
from radi.runs.folder import RunFolder
from radi.store import StoredModel


class Planned(NamedTuple):
    cell: Cell
    config: Config
    training: Config | None
    """How its model is trained. The same as `config` for the cell that the run itself evaluates."""
    title: str
    """The cell's label as a report shows it."""


@dataclass
class Plan:
    folder: Path
    manifest: Manifest
    cells: list[Planned]
    merged: int
    """Cells of the grid that equal an earlier one."""

    def statuses(self) -> list[dict[str, Any]]:
        listed = []
        for planned in self.cells:
            cell, failure = planned.cell, planned.cell.failure(self.folder)
            status = "finished"
            if not cell.finished(self.folder):
                status = "failed" if failure else "waiting"
            work = "train" if cell.name == cell.run else "evaluate"
            progress = {"work": work, "status": status, "failure": failure}
            listed.append(asdict(cell) | {"label": planned.title} | progress)
        return listed


class _Point(NamedTuple):
    """A row of the grid at one seed. Points with one digest are one cell."""

    row: Settings
    model: str | None
    config: Config
    training: Config | None
    digest: Digest
    unread: dict[str, str]
    """The keys that have no effect on it, each with the component that ignores it."""


def plan_sweep(grid: Grid) -> Plan:
    folder, resolver = grid.folder.resolve(), _Resolver(grid)
    points = [resolver.point(row, seed) for row in grid.rows for seed in grid.seeds]
    _check_keys_are_read(grid, points)
    points = _with_one_k_for_copying(points)
    different: dict[Digest, _Point] = {}
    for point in points:
        different.setdefault(point.digest, point)
    folders = _Folders(folder, list(different.values()))
    cells = list(map(folders.planned, different.values()))
    label_of = {digest: one.cell.label for digest, one in zip(different, cells, strict=True)}
    baseline = _baseline(grid, points)
    manifest = Manifest(grid.path.stem, label_of[baseline.digest], [one.cell for one in cells])
    return Plan(folder, manifest, cells, len(points) - len(cells))


def _check_keys_are_read(grid: Grid, points: list[_Point]) -> None:
    """An axis that no cell reads would give a table of equal models."""
    for name in dict.fromkeys(name for point in points for name in point.row):
        having = [point for point in points if name in point.row]
        readers = [point.unread.get(name) for point in having]
        if all(readers) and any(point.row[name] != having[0].row[name] for point in having):
            raise RadiError(
                f"{grid.path}: the axis {name} would give equal results, as {readers[0]} does not "
                "read it; sweep another key, or another recipe"
            )
    idle = [name for name in grid.shared if all(name in point.unread for point in points)]
    warn_of_unread({name: points[0].unread[name] for name in idle})


def _with_one_k_for_copying(points: list[_Point]) -> list[_Point]:
    """The top passage is the same for every k, so the first k stands for all."""
    alike: dict[Digest, list[int]] = {}
    for at, point in enumerate(points):
        if point.model == COPY:
            retrieval = replace(point.config.retrieval, top_k=1)
            digest = result_digest(replace(point.config, retrieval=retrieval), COPY)
            alike.setdefault(digest, []).append(at)
    merged = list(points)
    for places in alike.values():
        first = points[places[0]]
        if any(points[at].digest != first.digest for at in places):
            row = {name: v for name, v in first.row.items() if not name.endswith("retrieval.top_k")}
            for at in places:
                merged[at] = first._replace(row=row)
    return merged


class _Resolver:
    def __init__(self, grid: Grid) -> None:
        self._grid, self._origin = grid, str(grid.path)
        self._recipe = load_config(grid.recipe) if grid.recipe else None
        self._found = cache(self._find)

    def point(self, row: Settings, seed: int | None) -> _Point:
        seeded = {} if seed is None else {"seed": seed}
        given, later = split_at_evaluation(self._grid.shared | seeded | row)
        model = given.pop(EVALUATE, None)
        self._refuse_idle(later)
        if model is None:
            return self._to_train(row, given, later)
        model = absolute_name(str(model))
        weights: object = model
        stored = self._found(model, given.get("data.task"))
        if stored and not stored.bare:
            self._refuse_idle({name: row[name] for name in given if name in row})
            given = {name: v for name, v in given.items() if is_usable(name, ONCE_TRAINED)}
            base, weights = stored.config, [model, stored.origin.get("step")]
        else:
            base = self._recipe or (stored.config if stored else Config())
        config = self._changed(base, given | later)
        if is_baseline(model):
            check_baseline(model, config)
        unread = unread_by(stored, config, [*row, *given, *later]) if stored else {}
        unread |= {AT_EVALUATION + name: reader for name, reader in unread.items()}
        return _Point(row, model, config, None, result_digest(config, weights, stored), unread)

    def _find(self, model: str, task: str | None) -> StoredModel | None:
        try:
            return find_model(model, {"data.task": task})
        except RadiError:
            if self._recipe is None:
                raise
            return None  # Its own cells will say what is wrong, and the others can run.

    def _to_train(self, row: Settings, given: Settings, later: Settings) -> _Point:
        if self._recipe is None:
            raise RadiError(
                f"{self._origin}: has nothing to run; name a recipe to train, or {EVALUATE}=MODEL"
            )
        training = self._changed(self._recipe, given)
        if not ends_in_scores(training):
            raise RadiError(
                f"{self._origin}: a retriever's run has no scores to compare; train it with "
                "`radi train`, and sweep over retrieval.encoder or retrieval.reranker"
            )
        config = self._changed(training, later)
        digest = result_digest(config, training_digest(training))
        # What training ignores may still be read at evaluation.
        unread = unread_in_training(config, unread_in_training(training, given))
        for name, reader in unread_in_training(config, later).items():
            unread[AT_EVALUATION + name] = reader
        return _Point(row, None, config, training, digest, unread)

    def _changed(self, config: Config, settings: Settings) -> Config:
        return with_absolute_paths(with_settings(config, settings, self._origin))

    def _refuse_idle(self, settings: Settings) -> None:
        idle = [name for name in settings if not is_usable(name, ONCE_TRAINED)]
        if idle:
            raise RadiError(
                f"{self._origin}: {idle[0]} has no effect on a model that is already trained; "
                "take it out of that part of the grid"
            )


class _Folders:
    """Folders end in their digest, by which they are found again whatever their rows are called."""

    def __init__(self, folder: Path, points: list[_Point]) -> None:
        self._folder, self._runs = folder, dict[Digest, tuple[str, Config]]()
        rows = {row_label(point.row, exact=True): point for point in points}.values()
        self._uses = Counter(row_label(point.row) for point in rows)
        self._titles = Counter(row_label(_with_encoders_named(point)) for point in rows)
        self._seeded = len({point.config.seed for point in points}) > 1

    def planned(self, point: _Point) -> Planned:
        exact = self._uses[row_label(point.row)] > 1
        shown = row_label(point.row, exact)
        words = f"{slug(shown)}-seed{point.config.seed}" if self._seeded else slug(shown)
        name, split = self._name(words, point.digest), point.config.eval.split
        run, training, results = None, None, f"{name}/eval/{split}"
        if point.training:
            run, training = self._run(words, point.training)
            if result_digest(training, training_digest(training)) == point.digest:
                name, results = run, f"{run}/eval/{split}"
            else:
                ending = point.digest.within(RunFolder(self._folder / run).evaluations)
                results = f"{run}/eval/{split}-{ending}"
        cell = Cell(name, shown, point.row, point.config.seed, point.model, run, results)
        named = row_label(_with_encoders_named(point))
        title = shown if exact or self._titles[named] > 1 else named
        return Planned(cell, point.config, training, title)

    def _run(self, words: str, training: Config) -> tuple[str, Config]:
        digest = training_digest(training)
        if digest not in self._runs:
            name = self._name(words, digest)
            run = RunFolder(self._folder / name)
            reports = (run.evaluations / split / "metrics.json" for split in ("dev", "test"))
            if any(report.exists() for report in reports):  # It was scored with its own decoding.
                training = load_config(str(run.config))
            training = replace(training, run=replace(training.run, dir=str(run.path)))
            self._runs[digest] = name, training
        return self._runs[digest]

    def _name(self, words: str, digest: Digest) -> str:
        ending = digest.within(self._folder)
        earlier = sorted(self._folder.glob(f"*-{ending}"))
        return earlier[0].name if earlier else f"{words}-{ending}"


def _with_encoders_named(point: _Point) -> Settings:
    """Its row, with each dense retriever's encoder in place of its kind."""
    evaluation = flatten(as_dict(point.config))
    training = flatten(as_dict(point.training)) if point.training else evaluation
    return with_retrievers_named(point.row, training, evaluation, kinds=["dpr"])


def _baseline(grid: Grid, points: list[_Point]) -> _Point:
    """The first row with the settings that the sweep names; the first of all if none has them."""
    for point in points:
        if all(point.row.get(name) == value for name, value in (grid.baseline or {}).items()):
            return point
    warn(f"no row is the sweep's baseline, so the tests are against {row_label(points[0].row)}")
    return points[0]
