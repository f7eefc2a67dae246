"""Writing a report into a folder that may also hold the user's own files."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from radi.errors import RadiError
from radi.runs.atomic import atomic_file, write_json

FORMAT_VERSION = 1
_LISTING = ".radi-report.json"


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
