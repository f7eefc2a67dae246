"""A split of a data set, as one example for each concept set or source."""

from __future__ import annotations

import gc
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from radi.config.bundled import SAMPLE, SAMPLE_NAME
from radi.data import hub, layouts
from radi.data.layouts import SPLITS, Layout
from radi.data.pairs import Columns, Pair
from radi.data.records import Example
from radi.errors import RadiError
from radi.text.words import normalise

KNOWN_DATA = COMMONGEN, SAMPLE_TITLE = "CommonGen", "the bundled model-written sample"
_COMMONGEN_ON_THE_HUB = ("allenai/common_gen", "common_gen")
_COMMONGEN_DEV_DIGEST = "7422eb2811638e83"


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Records hold no cycles, and searching them for some costs more the more there are."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_collector_paused()
def load_split(
    path: str, split: str, *, source_column: str | None = None, target_column: str | None = None
) -> list[Example]:
    """The examples of `split`, in file order, with their references exactly as written.

    `path` is a folder, a hub data set, `sample`, or one file, which serves as any split.
    """
    groups = _group(_read_pairs(path, split, source_column, target_column))
    return [
        replace(
            rows[0].example, references=tuple(r for row in rows for r in row.example.references)
        )
        for rows in groups
    ]


@_collector_paused()
def load_rows(
    path: str, split: str, *, source_column: str | None = None, target_column: str | None = None
) -> list[Example]:
    """An example for each row of `split`, with its source as it is written."""
    pairs = _read_pairs(path, split, source_column, target_column, as_text=True)
    return [pair.example for pair in pairs]


def input_lines_per_example(
    path: str, split: str, *, source_column: str | None = None, target_column: str | None = None
) -> list[int]:
    """How many rows of the input file each example of `load_split` has."""
    return [len(rows) for rows in _group(_read_pairs(path, split, source_column, target_column))]


def columns_read(
    path: str, split: str, *, source_column: str | None = None, target_column: str | None = None
) -> dict[str, str]:
    """By role, in the first row. Parallel text has none."""
    columns = Columns(source_column, target_column)
    first = next(_find_layout(path, split, columns).read(columns), None)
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
    if split not in SPLITS:
        raise RadiError(f"there is no split named {split!r}; choose from {', '.join(SPLITS)}")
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
    columns = Columns(
        source, target, split == "train" or (split == "dev" and bool(target)), as_text
    )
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
    numbered = [bool(index and index.isdecimal()) for index in (index_above, pair.group)]
    if numbered[0] != numbered[1] and _same_source(above, pair) and not (pair.whole or above.whole):
        location, index = (
            (pair.location, pair.group) if numbered[0] else (above.location, index_above)
        )
        raise RadiError(
            f"{location}: the set's index is {repr(index) if index else 'empty'}, but a row beside "
            "it has the same source and a number; correct the index"
        )


def _continues(above: Pair, pair: Pair) -> bool:
    return pair.group is None and not (pair.whole or above.whole) and _same_source(above, pair)


def _same_source(first: Pair, second: Pair) -> bool:
    one, other = first.example, second.example
    same_concepts = set(one.concepts) == set(other.concepts)
    return same_concepts and (one.text, one.constraints) == (other.text, other.constraints)
