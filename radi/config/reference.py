"""docs/configuration.md, written from the schema by `python -m radi.config.reference`."""

from __future__ import annotations

import json
from itertools import groupby

from radi.config.keys import Key, all_keys

_INTRODUCTION = """\
# Configuration

<!-- Written by `make docs` from the schema in radi/config. -->

A recipe is a YAML file of these keys. `extends: NAME_OR_FILE` at its top starts from another
recipe. On the command line, write `key=value`, `key=[a,b]` for a list and `key=null` to unset.
The defaults below are those of a recipe that sets nothing; `radi train RECIPE --dry-run` prints a
recipe's own. [Plugins](extending.md) add values and keys.

`radi generate` and `radi.load` take `seed`, `retrieval.*`, `sample.*` and `eval.weights`.
`radi evaluate` also takes `data.path`, the two column keys, and the `eval` keys other than `every`
and `best_by`. Both refuse any other key, since it could have no effect.
"""


def reference() -> str:
    parts = [_INTRODUCTION]
    for section, keys in groupby(all_keys().items(), lambda item: item[0].rpartition(".")[0]):
        rows = "".join(_row(name, key) for name, key in keys)
        parts.append(
            f"## {section or 'top level'}\n\n| Key | Default | Meaning |\n|---|---|---|\n{rows}"
        )
    return "\n".join(parts)


def _row(name: str, key: Key) -> str:
    default = json.dumps(key.default).replace('"', "")
    values = getattr(key.choices, "built_in", key.choices)
    choices = f" Values: {', '.join(f'`{value}`' for value in values)}." if values else ""
    return f"| `{name}` | `{default}` | {key.meaning}{choices} |\n"


if __name__ == "__main__":
    print(reference(), end="")
