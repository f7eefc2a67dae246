"""`radi audit`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from radi.cli.options import Json, print_json
from radi.cli.score import Columns, Split, read_references
from radi.cli.tables import print_table

_EXAMPLES_OF_EACH_KIND = 3


def audit(
    data: Annotated[
        str, typer.Option("--data", metavar="PATH", help="A file, a folder or a hub data set.")
    ],
    corpus: Annotated[
        list[str], typer.Option("--corpus", metavar="PATH", help="A file or a folder; repeatable.")
    ],
    columns: Columns = None,
    split: Split = None,
    as_json: Json = False,
) -> None:
    """Find the references that a corpus copies or nearly copies."""
    from radi.data.corpus import corpus_files
    from radi.evaluation.audit import audit as find_leaks

    report = find_leaks(read_references(data, split, columns), corpus_files(corpus))
    (print_json if as_json else _print_audit)(report)


def _print_audit(report: dict[str, Any]) -> None:
    print("{data}, split {split}: {sets:,} sets, {references:,} references".format(**report))
    names = [Path(source["file"]).name for source in report["files"]]
    if len(set(names)) < len(names):
        names = [source["file"] for source in report["files"]]
    rows = [
        [name, *(f"{source[key]:,}" for key in ("passages", "leaked_sets", "near_leaked_sets"))]
        for name, source in zip([*names, "all"], [*report["files"], report], strict=True)
    ]
    print_table(["file", "passages", "sets with a copy", "with a copy or near copy"], rows)
    for exact, kind in ((True, "Copy"), (False, "Near copy")):
        matches = [match for match in report["matches"] if match["exact"] is exact]
        for match in matches[:_EXAMPLES_OF_EACH_KIND]:
            print(f"{kind} for '{match['query']}' at {Path(match['file']).name}:{match['line']}")
            print(f"  reference: {match['reference'].strip()}\n  passage:   {match['passage']}")
    if report["matches"]:
        print("\n--json lists every match. retrieval.filter keeps these passages out of all hits.")
    else:
        print("No passage copies or nearly copies a reference.")
