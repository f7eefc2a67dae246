"""Arguments and output that several commands share."""

from __future__ import annotations

import json
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what --out holds, even if it differs.")
]
Slurm = Annotated[
    bool, typer.Option("--slurm", help="Submit it as a SLURM job; slurm.* keys describe that.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="With --slurm: only print the script.")]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Settings to change.", show_default=False),
]
Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL", help="A run folder, a .ckpt file, an exported folder or a hub name."
    ),
]


def print_json(value: Any) -> None:
    """One JSON value on one line of stdout."""
    print(json.dumps(value), flush=True)
