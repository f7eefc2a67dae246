"""A split of a data set, as one example for each concept set or source."""

from __future__ import annotations

import gc
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from radi.config.bundled import SAMPLE, SAMPLE_NAME
from radi.config.data import DataConfig
from radi.data import hub, layouts
from radi.data.layouts import SPLITS, Layout
from radi.data.pairs import Columns, Pair
from radi.data.records import Example
from radi.errors import RadiError
from radi.text.words import normalise

COMMONGEN = "CommonGen"
SAMPLE_TITLE = "the bundled model-written sample"
KNOWN_DATA = (COMMONGEN, SAMPLE_TITLE)
_COMMONGEN_ON_THE_HUB = ("allenai/common_gen", "common_gen")
_COMMONGEN_DEV_DIGEST = "7422eb2811638e83"


@contextmanager
def collector_paused() -> Iterator[None]:
    """Records hold no cycles, and searching them for some costs more the more there are."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@collector_paused()
def load_split(
    path: str, split: str, *, source_column: str | None = None, target_column: str | None = None
) -> list[Example]:
    """The examples of `split`, in file order, with their references exactly as written.

    `path` is a folder, a hub data set, `sample`, or one file, which serves as any split.
    """
    groups = _group(_read_pairs(path, split, source_column, target_column))
    return [merged([row.example for row in rows]) for rows in groups]


def merged(rows: Sequence[Example]) -> Example:
    """The first of several rows with one source, with the references of all."""
    return replace(rows[0], references=tuple(text for row in rows for text in row.references))


@collector_paused()
def load_rows(data: DataConfig, split: str) -> list[Example]:
    """An example for each row of `split`, with its source as it is written."""
    pairs = _read_pairs(data.path, split, data.source_column, data.target_column, as_text=True)
    return [pair.example for pair in pairs]


def input_lines_per_example(data: DataConfig, split: str) -> list[int]:
    """How many rows of the input file each example of `load_split` has."""
    pairs = _read_pairs(data.path, split, data.source_column, data.target_column)
    return [len(rows) for rows in _group(pairs)]


def columns_read(data: DataConfig, split: str) -> dict[str, str]:
    """By role, in the first row. Parallel text has none."""
    columns = Columns(data.source_column, data.target_column)
    first = next(_find_layout(data.path, split, columns).read(columns), None)
    return dict(first.columns) if first else {}


def available_splits(path: str) -> list[str]:
    """Which of train, dev and test there are. One file is the split in its name, or train."""
    root = _locate(path)
    if not root.is_dir():
        return [layouts.split_of(root) or "train"]
    return [split for split in SPLITS if layouts.layouts_in(root, split)]


def data_name(path: str, examples: Sequence[Example]) -> str:
    """What to call the data beside a score."""
    if path in _COMMONGEN_ON_THE_HUB and not Path(path).exists():
        return COMMONGEN
    root = SAMPLE if path == SAMPLE_NAME else Path(path).expanduser()
    if SAMPLE.resolve() in (root.resolve(), root.resolve().parent):
        return SAMPLE_TITLE
    named = any(map(layouts.names_commongen, layouts.visible_files(root) or [root]))
    return COMMONGEN if named or _digest(examples) == _COMMONGEN_DEV_DIGEST else path


def _digest(examples: Sequence[Example]) -> str:
    sets = [(sorted(one.concepts), [normalise(r) for r in one.references]) for one in examples]
    return hashlib.sha256(ascii(sets).encode()).hexdigest()[:16]


def _locate(path: str) -> Path:
    return SAMPLE if path == SAMPLE_NAME else hub.dataset_path(path, hub.DATA_FILES)


def _find_layout(path: str, split: str, columns: Columns) -> Layout:
    layouts.check_split(split)
    root = _locate(path)
    if not root.is_dir():
        return layouts.layout_of_file(root)
    found = layouts.layouts_in(root, split)
    if len(found) > 1:  # As in E2E, the inputs may come once more without their references.
        found = [layout for layout in found if _has_targets(layout, columns)] or found
    if len(found) > 1:
        names = " and ".join(dict.fromkeys(file.name for one in found for file in one.files))
        raise RadiError(f"{path} holds its {split} split more than once ({names}); keep one")
    if not found:
        raise RadiError(f"{path} has no {split} split; {_remedy(root, split)}")
    return found[0]


def _has_targets(layout: Layout, columns: Columns) -> bool:
    return any(
        pair.example.references for pair in layout.read(replace(columns, needs_target=False))
    )


def _remedy(folder: Path, split: str) -> str:
    inner = [sub for sub in sorted(folder.glob("*/")) if layouts.layouts_in(sub, split)]
    if inner:
        return "name one of " + ", ".join(map(str, inner))
    return f"add {split}.jsonl, {split}.csv, {split}.tsv, or {split}.src with {split}.tgt"


def _read_pairs(
    path: str, split: str, source: str | None, target: str | None, as_text: bool = False
) -> list[Pair]:
    needs_target = split == "train" or (split == "dev" and bool(target))
    columns = Columns(source, target, needs_target, as_text)
    layout = _find_layout(path, split, columns)
    pairs = list(layout.read(columns))
    if not pairs:
        raise RadiError(f"{layout.files[0]} has no examples; is it the right file?")
    lacking = [pair for pair in pairs if not pair.example.references]
    if lacking and len(lacking) < len(pairs):
        raise RadiError(f"{lacking[0].location}: the target is empty; fill it in or delete the row")
    if lacking and columns.needs_target:
        raise RadiError(f"{layout.files[0]} has no targets; add a target column or a .tgt file")
    return pairs


def _group(pairs: Iterable[Pair]) -> list[list[Pair]]:
    groups: list[list[Pair]] = []
    indexed: dict[str, list[Pair]] = {}
    for pair in pairs:
        if pair.group in indexed:
            rows = indexed[pair.group]
            if not _same_source(rows[0], pair):
                raise RadiError(
                    f"{pair.location}: set {pair.group} has another source or constraint than at "
                    f"{rows[0].location}; correct the index"
                )
            rows.append(pair)
        elif groups and _continues(groups[-1][-1], pair):
            groups[-1].append(pair)
        else:
            if groups:
                _check_border(groups[-1][-1], groups[-1][0].group, pair)
            groups.append([pair])
            if pair.group is not None:
                indexed[pair.group] = groups[-1]
    return groups


def _check_border(above: Pair, index_above: str | None, pair: Pair) -> None:
    """A damaged index must not cut a set in two."""
    if _is_number(index_above) == _is_number(pair.group):
        return
    if _same_source(above, pair) and not (pair.whole or above.whole):
        damaged, index = (pair, pair.group) if _is_number(index_above) else (above, index_above)
        raise RadiError(
            f"{damaged.location}: the set's index is {repr(index) if index else 'empty'}, but a "
            "row beside it has the same source and a number; correct the index"
        )


def _is_number(index: str | None) -> bool:
    return index is not None and index.isdecimal()


def _continues(above: Pair, pair: Pair) -> bool:
    return pair.group is None and not (pair.whole or above.whole) and _same_source(above, pair)


def _same_source(first: Pair, second: Pair) -> bool:
    one, other = first.example, second.example
    same_concepts = set(one.concepts) == set(other.concepts)
    return same_concepts and (one.text, one.constraints) == (other.text, other.constraints)
