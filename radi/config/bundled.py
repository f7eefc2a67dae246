"""Where the recipes and the sample are: inside an installed wheel, or beside a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

RECIPES = _ROOT / "configs"
SAMPLE = _ROOT / "data" / "sample"
SHIPPED_MODEL = _ROOT / "checkpoints" / "commongen-genie"
"""Only a checkout has it."""
SAMPLE_NAME = "sample"
"""Stands for the bundled sample in `data.path` and `retrieval.corpus`."""
