"""Reading a recipe's YAML, with errors that name the line."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from radi.errors import RadiError, first_line


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML would let a second `train:` replace the first in silence.
        names = [key.value for key, _ in node.value]
        for at, (key, _) in enumerate(node.value):
            if key.value in names[:at]:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                )
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        # Given bytes, the parser finds byte-order marks and UTF-16 by itself.
        settings = yaml.load(path.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise RadiError(f"{path}, line {line}: {error.problem}; mend the YAML there") from error
    except yaml.YAMLError as error:
        raise RadiError(f"{path}: {first_line(error)}; save it as UTF-8 text") from error
    if not isinstance(settings, dict):
        raise RadiError(f"{path}: is not a recipe; write 'key: value' lines, as in configs/")
    return settings
