"""What tests need from outside the repository, and how they say so."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"


def unavailable(reason):
    """Skip for a user, but fail where everything is meant to be there."""
    if os.environ.get("RADI_REQUIRE_ALL") == "1":
        pytest.fail(f"{reason} (RADI_REQUIRE_ALL=1)")
    pytest.skip(reason)


def shared(relative=""):
    path = SHARED / relative
    if not path.exists():
        unavailable(f"needs ../shared/{relative}")
    return path


def need_java():
    if not shutil.which("java"):
        unavailable("needs Java")


def hub_model(name):
    from radi.data.hub import model_file
    from radi.errors import RadiError

    try:
        model_file(name, "config.json")
    except RadiError as error:
        unavailable(f"needs the hub model {name}: {error}")
    return name
