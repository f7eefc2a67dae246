"""Starting Pyserini's Java machine, with a clear word where Java or Pyserini is missing."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

from radi.errors import RadiError, first_line, import_extra

_OLDEST_JAVA = 21
_MOST_QUERY_TERMS = 1 << 20
_REMEDY = (
    f"install Java {_OLDEST_JAVA} (conda install -c conda-forge openjdk={_OLDEST_JAVA}) and point "
    "JAVA_HOME at it, or use the kind bm25, which needs no Java"
)


def check_pyserini() -> str:
    """The home of a Java that is new enough. Pyserini is found, but not yet started."""
    if sys.version_info < (3, 11):
        raise RadiError("Pyserini needs Python 3.11 or later; use that, or the kind bm25")
    if not importlib.util.find_spec("pyserini"):
        import_extra("pyserini", "lucene")
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(str(Path(home) / "bin" / "java") if home else "java")
    if not java:
        raise RadiError(f"lucene needs Java, and {home or 'PATH'} has none; {_REMEDY}")
    return _home_of(java)


@cache
def java_class(name: str) -> Any:
    return _start().autoclass(name)


@cache
def _home_of(java: str) -> str:
    command = [java, "-XshowSettings:properties", "-version"]
    report = subprocess.run(command, capture_output=True, text=True, errors="replace").stderr
    version = re.search(r"java\.specification\.version = (?:1\.)?(\d+)", report)
    home = re.search(r"java\.home = (.+)", report)
    if not (version and home):
        raise RadiError(f"lucene needs Java, and {java} does not start; {_REMEDY}")
    if int(version[1]) < _OLDEST_JAVA:
        raise RadiError(f"lucene needs a newer Java than {java}, version {version[1]}; {_REMEDY}")
    return home[1].strip()


@cache
def _start() -> Any:
    """Import `pyserini.pyclass` alone: `pyserini.search.lucene` demands an OpenAI key."""
    os.environ["JAVA_HOME"] = check_pyserini()
    options = import_extra("jnius_config", "lucene")
    if not options.vm_running:
        options.add_options("-Xrs")  # Ctrl-C and a scheduler's signals must reach Python.
    try:
        pyclass = importlib.import_module("pyserini.pyclass")
    except Exception as error:  # Pyjnius raises plain exceptions.
        raise RadiError(f"Pyserini does not start ({first_line(error)}); {_REMEDY}") from error
    # Anserini logs to stdout, which is for results.
    silent = pyclass.autoclass("org.apache.logging.log4j.Level").OFF
    pyclass.autoclass("org.apache.logging.log4j.core.config.Configurator").setAllLevels("", silent)
    warnings_only = pyclass.autoclass("java.util.logging.Level").WARNING
    pyclass.autoclass("java.util.logging.Logger").getLogger("").setLevel(warnings_only)
    pyclass.autoclass("org.apache.lucene.search.IndexSearcher").setMaxClauseCount(_MOST_QUERY_TERMS)
    return pyclass
