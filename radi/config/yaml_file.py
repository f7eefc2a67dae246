"""Reading a recipe's YAML with OmegaConf, with errors that name the line."""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from radi.errors import RadiError, first_line
from radi.reading import read_text

MAX_CONFIG = 1_000_000
"""Characters in a YAML file."""
MAX_VALUES = 20_000
"""Keys and values in it. An alias counts as all that it stands for."""
MAX_DEPTH = 20
"""Levels of sections and lists."""
# YAML 1.1 reads 010 as 8, 1:30 as 90 and `no` as false, and OmegaConf 1e3 as a number.
# These stay text, as on the command line, until their key's type is known.
_AMBIGUOUS = re.compile(
    r"(?i)yes|no|on|off|[-+]?(?:0b?[\d_]+|\d[\d_]*(?::[\d_.]+)+|\d[\d_]{100,}|\d+e[-+]?\d+)"
)
_INVISIBLE_MISTAKES = {"\t": "tabs", "\xa0": "no-break spaces"}


def read_yaml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_CONFIG)
    try:
        loaded = OmegaConf.load(io.StringIO(_quoted(text)), max_yaml_expanded_nodes=MAX_VALUES)
        settings: Any = OmegaConf.to_container(loaded) if text.strip() else None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = str(error.problem).partition(". ")[0].rstrip(".")
        raise RadiError(f"{path}, line {line}: {problem}; {_remedy(text, line)}") from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise RadiError(f"{path}, line {line}: holds a control character; delete it") from error
    except (
        OmegaConfBaseException,
        ValueError,
        LookupError,
        OSError,
        OverflowError,
        TypeError,
    ) as error:
        raise RadiError(f"{path}: unusable YAML ({first_line(error)[:100]}); mend it") from error
    if not (settings and isinstance(settings, dict)) and text.strip() != "{}":
        raise RadiError(f"{path}: is not a recipe; write 'key: value' lines, as in configs/")
    return settings


def _quoted(text: str) -> str:
    """With the ambiguous values in quotation marks, after refusing what OmegaConf would take.

    It builds Python objects from tags, overflows the stack on deep nesting, and applies its limit
    of values only once it has parsed them all.
    """
    parts, done, depth = [], 0, 0
    for count, event in enumerate(yaml.parse(text)):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        if isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH:
            raise _problem(f"nested over {MAX_DEPTH} deep", event)
        if count > 2 * MAX_VALUES:
            raise _problem(f"it exceeds the limit of {MAX_VALUES} values", event)
        if isinstance(event, yaml.ScalarEvent):
            if event.tag and not event.tag.endswith((":str", ":int", ":float", ":bool", ":null")):
                raise _problem("a setting is text, a number, true, false or a list", event)
            if event.end_mark and event.implicit[0] and _AMBIGUOUS.fullmatch(event.value):
                parts += [text[done : event.end_mark.index - len(event.value)], f"'{event.value}'"]
                done = event.end_mark.index
    return "".join(parts) + text[done:]


def _problem(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _remedy(text: str, line: int) -> str:
    # The parser may notice a mistake only on the next line.
    near = "".join(text.split("\n")[max(line - 2, 0) : line])
    for character, name in _INVISIBLE_MISTAKES.items():
        if character in near:
            return f"replace the {name} there with spaces"
    return "mend the YAML there"
