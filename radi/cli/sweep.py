"""`radi sweep`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from radi.cli.options import Json, Overrides, print_json
from radi.cli.report import report_on_sweep
from radi.console import notice, warn
from radi.errors import RadiError

if TYPE_CHECKING:
    from radi.experiments.sweep.cells import Plan


def sweep(
    name: Annotated[
        str, typer.Argument(metavar="SWEEP", help="A name in configs/sweeps/, or a YAML file.")
    ],
    overrides: Overrides = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the cells; with --slurm, print the scripts.")
    ] = False,
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit them as a SLURM array.")] = False,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="Cells at once. Default: one a GPU, else one a core up to 4."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a grid of settings, and report on it. The same command again runs what is unfinished."""
    from radi.experiments.sweep.cells import plan_sweep
    from radi.experiments.sweep.grid import read_grid

    plan = plan_sweep(read_grid(name, overrides or []))
    if plan.merged:
        notice(f"Left out: {plan.merged} duplicate(s) of other cells.")
    if dry_run and slurm and not as_json:
        from radi.experiments.sweep.arrays import array_scripts

        print(*array_scripts(plan, jobs), sep="\n", end="")
        _warn_of_wrong_paths(plan)
    elif dry_run:
        _list_cells(plan, as_json)
        _warn_of_wrong_paths(plan)
    elif slurm:
        from radi.experiments.sweep.arrays import submit_sweep

        submitted = submit_sweep(plan, jobs)
        if as_json:
            print_json({"jobs": submitted})
        else:
            print(*submitted, sep="\n")
    else:
        _run(plan, jobs, as_json)


def _run(plan: Plan, jobs: int | None, as_json: bool) -> None:
    from radi.experiments.sweep.local import run_sweep

    run_sweep(plan, jobs)
    cells = plan.statuses()
    failed = [cell for cell in cells if cell["status"] != "finished"]
    if len(failed) < len(cells):
        report_on_sweep(plan.folder, as_json)
    for cell in failed:
        notice(f"error: {cell['name']} failed: {cell['failure']}")
    if failed:
        notice(f"{len(failed)} of {len(cells)} cells failed; the same command tries them again.")
        raise typer.Exit(1)


def _list_cells(plan: Plan, as_json: bool) -> None:
    from radi.experiments.sweep.outdated import outdated_cells

    outdated, cells = outdated_cells(plan), plan.statuses()
    for cell in cells:
        if cell["name"] in outdated:
            cell["status"] = "outdated"
    if as_json:
        print_json({"dir": str(plan.folder), "cells": cells})
        return
    width = max(len(cell["label"]) for cell in cells)
    for cell in cells:
        print("{label:{0}}  seed {seed}  {work:8}  {status:8}  {results}".format(width, **cell))
    runs = len({cell["run"] for cell in cells} - {None})
    notice(f"{len(cells)} cells, with {runs} training run(s), in {plan.folder}")


def _warn_of_wrong_paths(plan: Plan) -> None:
    from radi.experiments.sweep.jobs import check_shared_inputs, unfinished_jobs

    try:
        check_shared_inputs(unfinished_jobs(plan), download=False)
    except RadiError as error:
        warn(f"the sweep would not start: {error}")
