"""The configurations of a hub data set: which of its files make up each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from radi.data.layouts import SPLITS, split_of
from radi.errors import RadiError

Configuration = dict[str, str | None]
"""Its files, each with its split where the file's own name may not tell that."""

DEFAULT = "default"
USUAL_FOLDERS = (".", "data", "plain_text", "qa")
"""The readers look into these. The hub uses `data` and `plain_text`, and TriviaQA `qa`."""
_SPLIT_FOLDERS = (*SPLITS, "validation")
_MOST_LISTED = 30


def in_usual_folders(files: Sequence[str]) -> list[str]:
    return [file for file in files if _folder(file) in USUAL_FOLDERS]


def configurations(files: Sequence[str], card: Mapping[str, Any]) -> dict[str, Configuration]:
    """Those of the card's `configs`, else a configuration for each folder."""
    found: dict[str, Configuration] = {}
    with suppress(AttributeError, KeyError, TypeError, ValueError):  # Anyone writes a card.
        for entry in card["configs"]:
            own = dict(_listed_files(entry, files))
            if own:
                found[str(entry["config_name"])] = own
                if entry.get(DEFAULT):
                    found[DEFAULT] = own
    if found:
        return found
    for file in files:
        folder, split = PurePosixPath(file).parent, None
        if folder.name in _SPLIT_FOLDERS:
            folder, split = folder.parent, folder.name
        name = DEFAULT if str(folder) in (".", "data") else str(folder).removeprefix("data/")
        found.setdefault(name, {})[file] = split
    return found


def are_rivals(offered: Mapping[str, Configuration], files: Sequence[str]) -> bool:
    """Whether `files` hold one split of two configurations, which a reader would mix."""
    distinct = {frozenset(own.keys() & files) for own in offered.values()}
    claims = Counter(split for own in distinct for split in {split_of(Path(f)) for f in own})
    return any(count > 1 for split, count in claims.items() if split)


def chosen(name: str, wanted: str, offered: Mapping[str, Configuration]) -> Configuration:
    if not wanted and len(offered) == 1:
        return next(iter(offered.values()))
    if (wanted or DEFAULT) in offered:
        return offered[wanted or DEFAULT]
    problem = f"no configuration {wanted}" if wanted else "several configurations"
    listed = ", ".join(list(offered)[:_MOST_LISTED])
    if len(offered) > _MOST_LISTED:
        listed += f" and {len(offered) - _MOST_LISTED:,} more"
    raise RadiError(
        f"the hub data set {name} has {problem}; name one of {listed}, "
        f"as in {name}:{next(iter(offered))}"
    )


def own_folder(configuration: Configuration, files: Sequence[str]) -> str | None:
    """The folder that holds just these of `files`, if their names tell their splits."""
    folder = _folder(next(iter(configuration)))
    alone = {file for file in files if _folder(file) == folder} == configuration.keys()
    told = all(
        split is None or split_of(Path(file)) == split_of(Path(split))
        for file, split in configuration.items()
    )
    return folder if alone and told else None


def names_by_split(configuration: Configuration) -> dict[str, str]:
    """For each file, a name under which the readers find it in a single folder."""
    counts, seen, names = Counter(configuration.values()), Counter[str](), {}
    for file, split in configuration.items():
        if split is None:
            names[file] = file.replace("/", "-")
            continue
        kind = ".jsonl.gz" if file.endswith(".gz") else PurePosixPath(file).suffix
        names[file] = f"{split}-{seen[split]:05}-of-{counts[split]:05}{kind}"
        seen[split] += 1
    return names


def _listed_files(
    entry: Mapping[str, Any], files: Sequence[str]
) -> Iterator[tuple[str, str | None]]:
    """`data_files` has patterns, or splits with a `path` of patterns, within `data_dir`."""
    for part in _as_list(entry.get("data_files") or "**"):
        split, patterns = (None, part) if isinstance(part, str) else (part["split"], part["path"])
        if split and "/" in split:  # It becomes part of a file's name.
            continue
        for pattern in _as_list(patterns):
            whole = str(PurePosixPath(entry.get("data_dir") or "", pattern))
            yield from ((file, split) for file in files if _matches(file, whole))


def _matches(file: str, pattern: str) -> bool:
    """In a card only `**` crosses folders, unlike in the patterns of the hub's client."""
    deep_enough = "**" in pattern or file.count("/") == pattern.count("/")
    return deep_enough and fnmatchcase(file, pattern.replace("**/", "*"))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _folder(file: str) -> str:
    return str(PurePosixPath(file).parent)
