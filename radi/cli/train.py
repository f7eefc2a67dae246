"""`radi train`."""

from __future__ import annotations

from typing import Annotated

import typer

from radi.cli.options import Json, Overrides, print_json


def train(
    recipe: Annotated[str, typer.Argument(help="A name in configs/, or a YAML file.")],
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Index, retrieve, train, export and evaluate. The same command again resumes."""
    from radi.config.loading import load_config

    config = load_config(recipe, overrides or [])

    from radi.cli.tables import print_report
    from radi.training import run

    if evaluation := run.train(config):
        (print_json if as_json else print_report)(evaluation.report)
