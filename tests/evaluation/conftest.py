import json
import os
from pathlib import Path

import pytest
from support import need_java, shared, unavailable

from radi.data.records import Example
from radi.errors import RadiError
from radi.metrics.corenlp import corenlp_folder, installed_jars

# Looked up while collecting, before tests get their private cache.
USERS_CORENLP = corenlp_folder()


@pytest.fixture(scope="session")
def dev():
    rows = map(json.loads, shared("metrics/references.dev.jsonl").read_text().splitlines())
    return [Example(tuple(row["concepts"]), tuple(row["references"])) for row in rows]


@pytest.fixture(scope="session")
def bart():
    return shared("metrics/bart.dev.txt").read_text().splitlines()


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RADI_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def cache_with_corenlp(tmp_path_factory):
    cache = tmp_path_factory.mktemp("spice")
    (cache / USERS_CORENLP.name).symlink_to(USERS_CORENLP)
    return cache


@pytest.fixture
def corenlp(cache_with_corenlp, monkeypatch):
    """The jars that `radi setup spice` gave the user, in a cache of the tests' own."""
    need_java()
    monkeypatch.setenv("RADI_CACHE", str(cache_with_corenlp))
    try:
        return installed_jars()
    except RadiError as error:
        unavailable(f"SPICE {error}")


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Replace the PATH by the given shell scripts."""

    def install(**scripts):
        folder = Path(tmp_path, "bin")
        folder.mkdir(exist_ok=True)
        for name, script in scripts.items():
            (folder / name).write_text(f"#!/bin/sh\nPATH={os.defpath}\n{script}\n")
            (folder / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(folder))

    return install
