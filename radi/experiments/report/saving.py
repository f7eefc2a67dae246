"""Writing a report's files beside the user's own, and beside those that the user has edited."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from radi.console import warn
from radi.errors import RadiError
from radi.runs.atomic import atomic_file, write_json

FORMAT_VERSION = 1
_LISTING = ".radi-report.json"
IfEdited = Literal["refuse", "keep", "overwrite"]
Listing = dict[str, list[str]]
"""By file, the checksums that it may have. Earlier releases listed none, and then any will do."""


def save_report(folder: Path, files: Mapping[str, bytes], if_edited: IfEdited) -> list[Path]:
    """Replace the files of the last report, each atomically, and touch no others."""
    if folder.exists() and not folder.is_dir():
        raise RadiError(f"{folder}: is a file; move it, or choose another folder with --out")
    present = {path.name: path for path in folder.glob("*")}
    listed = {name: sums for name, sums in _read_listing(folder).items() if name in present}
    kept = {
        name: "has been edited" if name in listed else "was not written by radi report"
        for name in sorted(present.keys() & {*files, *listed})
        if not _may_go(present[name], listed.get(name), if_edited)
    }
    needed = [name for name in kept if name in files]
    if needed and if_edited != "keep":
        raise RadiError(
            f"{folder / needed[0]}: {kept[needed[0]]}; "
            "move it, choose another folder with --out, or add --overwrite"
        )
    for name, why in kept.items():
        warn(f"{folder / name}: {why}, so it stays until `radi report --overwrite`")

    fresh = {name: content for name, content in files.items() if name not in kept}
    sums = {name: [_checksum(content)] for name, content in fresh.items()}
    # Listed before they are written, so that a kill leaves none that looks foreign or edited.
    both = {
        name: [_checksum(present[name].read_bytes()), *sums[name]]
        for name in fresh.keys() & present
    }
    _write_listing(folder, listed | sums | both)
    for name, content in fresh.items():
        with atomic_file(folder / name) as file:
            file.write(content)
    for name in listed.keys() - kept.keys() - fresh.keys():
        present[name].unlink(missing_ok=True)
    _write_listing(folder, {name: listed[name] for name in listed.keys() & kept} | sums)
    return [folder / name for name in fresh]


def _may_go(file: Path, sums: list[str] | None, if_edited: IfEdited) -> bool:
    if not file.is_file():
        return False
    if if_edited == "overwrite":
        return True
    return sums is not None and (not sums or _checksum(file.read_bytes()) in sums)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _read_listing(folder: Path) -> Listing:
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        saved = json.loads((folder / _LISTING).read_bytes())
        if saved["format_version"] > FORMAT_VERSION:
            raise RadiError(f"{folder}: has report format {saved['format_version']}; upgrade radi")
        return {name: list(saved.get("checksums", {}).get(name, [])) for name in saved["files"]}
    return {}


def _write_listing(folder: Path, listing: Listing) -> None:
    saved = {"files": sorted(listing), "checksums": dict(sorted(listing.items()))}
    write_json(folder / _LISTING, {"format_version": FORMAT_VERSION} | saved)
