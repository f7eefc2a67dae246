"""`--slurm`, for the commands that a job simply repeats."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from radi.cli.options import print_json
from radi.errors import RadiError


def without_slurm_keys(
    arguments: Sequence[str] | None, slurm: bool, dry_run: bool
) -> tuple[list[str], list[str]]:
    """The command's own arguments, and those that describe its job."""
    given = list(arguments or [])
    keys = [word for word in given if word.startswith("slurm.") and "=" in word]
    if (keys or dry_run) and not slurm:
        raise RadiError(f"{(keys or ['--dry-run'])[0]} is for a job; add --slurm, or leave it out")
    return [word for word in given if word not in keys], keys


def submit_command(
    words: Sequence[str],
    options: Mapping[str, object],
    keys: Sequence[str],
    results: Path,
    devices: int,
    dry_run: bool,
    as_json: bool,
) -> None:
    """`words` are the command and its arguments. An option that is True is a flag."""
    from radi.config.recipes import with_overrides
    from radi.config.schema import Config
    from radi.experiments.slurm import command_job

    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value is not None and value is not False
    ]
    slurm, arguments = with_overrides(Config(), keys).slurm, [words[0], *flags, "--", *words[1:]]
    said = command_job(arguments, slurm, results.expanduser().absolute(), devices, dry_run)
    if as_json:
        print_json({"job_script" if dry_run else "job": said})
    else:
        print(said.rstrip())
