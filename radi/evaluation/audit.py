"""Which references a retrieval corpus contains."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from radi.data.corpus import read_numbered_passages
from radi.evaluation.files import ReferenceSet
from radi.progress import track
from radi.text.copies import CopyFinder

FORMAT_VERSION = 1


def audit(references: ReferenceSet, files: Sequence[Path]) -> dict[str, Any]:
    """Stream `files` past the references. Counts of near copies include the exact copies.

    `matches` has, for each reference and file, the first copy, or else the first near copy.
    """
    examples = references.examples
    owners = [(at, text) for at, example in enumerate(examples) for text in example.references]
    finder = CopyFinder(text for _, text in owners)
    sources: list[dict[str, Any]] = []
    matches: list[dict[str, Any]] = []
    for file in files:
        found: dict[int, dict[str, Any]] = {}
        passages = 0
        for line, passage in track(read_numbered_passages(file), f"Reading {file.name}"):
            passages += 1
            for position, exact in finder.find(passage.text):
                if position not in found or (exact and not found[position]["exact"]):
                    at, reference = owners[position]
                    found[position] = {
                        "set": at,
                        "query": examples[at].query,
                        "reference": reference,
                        "exact": exact,
                        "file": str(file),
                        "line": line,
                        "passage": passage.text,
                    }
        sources.append({"file": str(file), "passages": passages, **_leaks(found.values())})
        matches += found.values()
    return {
        "format_version": FORMAT_VERSION,
        "data": references.data,
        "split": references.split,
        "sets": len(examples),
        "references": len(owners),
        "passages": sum(source["passages"] for source in sources),
        **_leaks(matches),
        "files": sources,
        "matches": sorted(matches, key=lambda match: match["set"]),
    }


def _leaks(matches: Iterable[dict[str, Any]]) -> dict[str, int]:
    found = {(match["set"], match["exact"]) for match in matches}
    return {
        "leaked_sets": sum(exact for _, exact in found),
        "near_leaked_sets": len({at for at, _ in found}),
    }
