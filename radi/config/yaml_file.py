"""Reading a recipe's YAML, with errors that name the line."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from radi.errors import RadiError, first_line
from radi.reading import read_text

MAX_CONFIG = 1_000_000
"""Characters in a YAML file."""
MAX_VALUES = 20_000
"""Keys and values in it. An alias counts as all that it stands for."""
MAX_DEPTH = 20
"""Levels of sections and lists."""

_TAG = "tag:yaml.org,2002:"
# YAML 1.1 also reads 010 as 8, 1:30 as 90, `no` as false and 2024-01-02 as a date.
# These stay text here, until their key's type is known.
_UNAMBIGUOUS = {
    f"{_TAG}bool": re.compile("(?i)true|false"),
    f"{_TAG}int": re.compile(r"[-+]?(?:0|[1-9][\d_]{0,99}|0x[\da-fA-F]{1,99})"),
    f"{_TAG}float": re.compile("[^:]*"),
    f"{_TAG}timestamp": re.compile(""),
}
_INVISIBLE_MISTAKES = {"\t": "tabs", "\xa0": "no-break spaces"}


class _Loader(yaml.SafeLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._values = 0
        self._sizes: dict[int, int] = {}

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        ambiguous = tag in _UNAMBIGUOUS and not _UNAMBIGUOUS[tag].fullmatch(value)
        return f"{_TAG}str" if ambiguous else tag

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self._values
        if self._depth > MAX_DEPTH:
            raise _problem(f"nested over {MAX_DEPTH} deep", event)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self._values += 1
            self._sizes[id(node)] = self._values - before
        elif id(node) in self._sizes:
            self._values += self._sizes[id(node)]
        else:
            raise _problem(f"the alias *{event.anchor} contains itself", event)
        if self._values > MAX_VALUES:
            raise _problem(f"over {MAX_VALUES:,} values, with those that aliases repeat", event)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        # PyYAML would let a second `train:` replace the first in silence.
        node, names = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _problem("a key must be a name", key)
            if key.value in names:
                raise _problem(f"'{key.value}' is given twice", key)
            names.add(key.value)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag.removeprefix(_TAG) in ("binary", "set", "omap", "pairs", "timestamp"):
            raise _problem("a setting is text, a number, true, false or a list", node)
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError) as error:
            raise _problem(f"unusable value ({first_line(error)[:100]})", node) from None


def read_yaml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_CONFIG)
    try:
        settings = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise RadiError(f"{path}, line {line}: {error.problem}; {_remedy(text, line)}") from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise RadiError(f"{path}, line {line}: holds a control character; delete it") from error
    except (ValueError, OverflowError, RecursionError) as error:
        raise RadiError(f"{path}: unusable YAML ({first_line(error)[:100]}); mend it") from error
    if not isinstance(settings, dict):
        raise RadiError(f"{path}: is not a recipe; write 'key: value' lines, as in configs/")
    return settings


def _problem(problem: str, place: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=place.start_mark)


def _remedy(text: str, line: int) -> str:
    # The parser may notice a mistake only on the next line.
    near = "".join(text.split("\n")[max(line - 2, 0) : line])
    for character, name in _INVISIBLE_MISTAKES.items():
        if character in near:
            return f"replace the {name} there with spaces"
    return "mend the YAML there"
