"""The demo: the shipped model writes, and then a `genie` trains for a few minutes."""

from __future__ import annotations

import shlex
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from radi.config.bundled import SAMPLE_NAME, SHIPPED_MODEL
from radi.config.keys import with_absolute_paths
from radi.config.recipes import load_config, parse_overrides
from radi.config.schema import Config
from radi.console import notice
from radi.data.datasets import available_splits
from radi.errors import RadiError
from radi.pipeline import open_pipeline
from radi.runs.folder import RunFolder

_CONCEPT_SETS = (
    "dog frisbee catch throw",
    "farmer tractor plow field",
    "umbrella open rain street",
    "chef onion knife chop",
    "child sand castle build beach",
)


def shipped_model_records() -> list[dict[str, Any]]:
    """None, with a notice, where the model or the hub model under it cannot be had."""
    try:
        return open_pipeline(SHIPPED_MODEL, {}).records(_CONCEPT_SETS)
    except RadiError as error:
        notice(f"Going on without the shipped genie model, which is in radi's clone: {error}")
        return []


def demo_config(data: str | None, overrides: Sequence[str]) -> Config:
    """On CommonGen if it can be had, else on the bundled sample."""
    config = load_config("demo", [*([f"data.path={data}"] if data else []), *overrides])
    given = parse_overrides(overrides)
    if not data and "data.path" not in given:
        try:
            available_splits(config.data.path)
        except RadiError as error:
            notice(f"Using the bundled model-written sample, not CommonGen: {error}")
            config.data.path = SAMPLE_NAME
    if config.data.path == SAMPLE_NAME and "retrieval.corpus" not in given:
        config.retrieval.corpus = [SAMPLE_NAME]
    if "run.dir" not in given:
        config.run.dir = _folder_for(with_absolute_paths(config))
    return config


def next_command(config: Config) -> str:
    """As the user would type it here: `make demo` does not put `radi` on the PATH."""
    program = Path(sys.executable).with_name("radi")
    if shutil.which("radi") == str(program) or not program.exists():
        program = Path("radi")
    with suppress(ValueError):
        program = program.relative_to(Path.cwd())
    return f'{shlex.join([str(program), "generate", config.run.dir])} "dog frisbee catch throw"'


def _folder_for(config: Config) -> str:
    """runs/demo, or runs/demo-2 and so on where a demo of other data or another family is."""
    numbered = (f"{config.run.dir}-{number}" for number in count(2))
    return next(name for name in chain([config.run.dir], numbered) if _is_free(name, config))


def _is_free(folder: str, config: Config) -> bool:
    recipe = RunFolder(Path(folder)).config
    if not recipe.is_file():
        return True
    earlier = load_config(str(recipe))
    return (earlier.data.path, earlier.model.family) == (config.data.path, config.model.family)
