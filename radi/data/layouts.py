"""Which files of a data folder make up each split."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from radi.data.delimited import DELIMITED
from radi.data.files import JSON, check_format, ending
from radi.data.pairs import Columns, Pair, read_parallel, read_table
from radi.data.rows import is_plain_text
from radi.errors import RadiError
from radi.reading import read_start

SPLITS = ("train", "dev", "test")

_TABLES = (*DELIMITED, *JSON, ".parquet")
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "validation", "valid", "val"), "dev"),
    "test": "test",
}
_ROLE = re.compile(
    r"(?<![a-z])(?:(?P<source>src_alpha|src|source|concepts)|(?P<target>tgt|target)|(?P<index>index))"
    r"(?![a-z])"
)
_SHARD = re.compile(r"-\d+-of-(\d+)(?:-[0-9a-f]+)?(?=\.)")
_COMMONGEN = re.compile(r"(?:individual-)?common[-_]?gen[._-](?:train|dev|validation|test)[._]")


@dataclass(frozen=True)
class Table:
    """One table, in one file or several shards."""

    files: tuple[Path, ...]

    def read(self, columns: Columns) -> Iterator[Pair]:
        for file in self.files:
            yield from read_table(file, columns)


@dataclass(frozen=True)
class ParallelText:
    source: Path
    target: Path | None = None
    index: Path | None = None

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(file for file in (self.source, self.target, self.index) if file)

    def read(self, columns: Columns) -> Iterator[Pair]:
        if columns.source or columns.target:
            raise RadiError(
                f"{self.source} is plain text without columns; "
                "leave out data.source_column and data.target_column"
            )
        role = _role(self.source)
        free_text = role and role.group() in ("src", "source") and not names_commongen(self.source)
        concepts = not (free_text or columns.as_text)
        return read_parallel(self.source, self.target, self.index, concepts)


Layout = Table | ParallelText


def names_commongen(path: Path) -> bool:
    return bool(_COMMONGEN.match(path.name.lower()))


def check_split(split: str) -> None:
    if split not in SPLITS:
        raise RadiError(f"there is no split named {split!r}; choose from {', '.join(SPLITS)}")


def split_of(file: Path) -> str | None:
    """The split that a file's name tells; the last word counts, and `dev` before `devset`."""
    return _split_word(file) or _split_word(file, "set")


def _split_word(file: Path, suffix: str = "") -> str | None:
    words = (word.removesuffix(suffix) for word in re.findall(r"[a-z]+", file.name.lower())[::-1])
    return next((_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS), None)


def layout_of_file(file: Path) -> Layout:
    """A table, or the parallel text that `file` is part of."""
    check_format(file)
    if not is_plain_text(file):
        return Table((file,))
    if not _role(file):
        return Table((file,)) if _has_tab_in_first_line(file) else ParallelText(file)
    siblings = [other for other in visible_files(file.parent) if other.name != file.name]
    for layout in _parallel_texts([file, *siblings]):
        if file in layout.files:
            return layout
    raise RadiError(f"{file} has no source file beside it; add one, named with src for tgt")


def is_plain_lines(file: Path) -> bool:
    """Whether it is text without columns, and no part of a parallel text."""
    if not (file.is_file() and is_plain_text(file)) or _has_tab_in_first_line(file):
        return False
    return not any(file in layout.files for layout in _parallel_texts(visible_files(file.parent)))


def _has_tab_in_first_line(file: Path) -> bool:
    return "\t" in read_start(file).partition("\n")[0].strip()


def layouts_in(folder: Path, split: str) -> list[Layout]:
    """Every way to read `split` from a folder, or from its `data` folder as on the hub."""
    for root in (folder, folder / "data"):
        present = visible_files(root)
        # Beside `train`, a `devset` is no split: it would change the data of a stored run.
        named_split = _split_word if "train" in map(_split_word, present) else split_of
        files = [file for file in present if named_split(file) == split]
        texts = _parallel_texts(files)
        found = [*_tables(files), *([text for text in texts if text.target] or texts)]
        # CommonGen's `individual-` files repeat the inputs without the line structure.
        preferred = [one for one in found if not one.files[0].name.startswith("individual-")]
        if found:
            return preferred or found
    return []


def visible_files(folder: Path) -> list[Path]:
    try:
        entries = sorted(folder.iterdir()) if folder.is_dir() else []
    except OSError as error:
        raise RadiError(f"{folder} cannot be read: {error.strerror}") from None
    return [file for file in entries if not file.name.startswith((".", "~$")) and not file.is_dir()]


def _tables(files: list[Path]) -> list[Layout]:
    shards: dict[str, list[Path]] = {}
    for file in files:
        if ending(file) in _TABLES:
            shards.setdefault(_SHARD.sub("", file.name), []).append(file)
    for first, *rest in shards.values():
        match = _SHARD.search(first.name)
        if match and int(match[1]) != len(rest) + 1:
            raise RadiError(
                f"{first} is one of {int(match[1])} parts, but its folder has {len(rest) + 1}; "
                "get them again"
            )
    return [Table(tuple(group)) for group in shards.values()]


def _parallel_texts(files: list[Path]) -> list[ParallelText]:
    """Files belong together when their names differ only in the role."""
    roles: dict[tuple[str, str | None], list[Path]] = {}
    for file in files:
        role = _role(file)
        if role and ending(file) not in _TABLES:
            rest = role.string[: role.start()] + "*" + role.string[role.end() :]
            roles.setdefault((rest.removesuffix(".gz"), role.lastgroup), []).append(file)
    return [
        ParallelText(source, target, index)
        for (name, kind), sources in roles.items()
        if kind == "source"
        for source in sources
        for target in roles.get((name, "target")) or (None,)
        for index in roles.get((name, "index")) or (None,)
    ]


def _role(file: Path) -> re.Match[str] | None:
    return next(reversed(list(_ROLE.finditer(file.name.lower()))), None)
