"""Running Java programs so that their failure is one line, and never a hang."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from radi.errors import RadiError

TIMEOUT_VARIABLE = "RADI_JAVA_TIMEOUT"
_DEFAULT_TIMEOUT_SECONDS = 1800.0
# METEOR cannot read its own numbers where the locale has a decimal comma.
_OPTIONS = ("-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8", "-XX:+UseSerialGC")
_CAUSE = re.compile(r"Exception|Error|Could not")


def bundled(relative: str) -> Path:
    """A file that pycocoevalcap ships."""
    spec = find_spec("pycocoevalcap")
    for folder in (spec and spec.submodule_search_locations) or ():
        if (path := Path(folder, relative)).exists():
            return path
    raise RadiError(f"pycocoevalcap lacks {relative}; run: pip install --force pycocoevalcap==1.2")


def java_command(*arguments: str | Path) -> list[str]:
    java = shutil.which("java")
    if not java:
        raise RadiError(
            "needs Java 8 or later on the PATH; install it with "
            "'apt install default-jre-headless' or 'conda install -c conda-forge openjdk'"
        )
    return [str(Path(java).absolute()), *_OPTIONS, *map(str, arguments)]


def timeout_seconds() -> float:
    text = os.environ.get(TIMEOUT_VARIABLE)
    try:
        seconds = float(text) if text else _DEFAULT_TIMEOUT_SECONDS
    except ValueError:
        seconds = 0.0
    if not 0 < seconds < 1e6:
        raise RadiError(f"{TIMEOUT_VARIABLE}={text}: give a number of seconds, such as 3600")
    return seconds


def timed_out(program: str) -> RadiError:
    return RadiError(
        f"{program} did not finish in {timeout_seconds():g} s; raise {TIMEOUT_VARIABLE} (seconds)"
    )


def crashed(program: str, status: int | None, output: bytes) -> RadiError:
    lines = [line.strip() for line in output.decode(errors="replace").splitlines() if line.strip()]
    cause = next((line for line in lines if _CAUSE.search(line)), lines[-1] if lines else "")
    return RadiError(
        f"{program} stopped with status {status} ({cause[:200] or 'no message'}); "
        "check free memory, and run 'radi doctor'"
    )


def run_java(
    program: str, arguments: Sequence[str | Path], text: str = ""
) -> subprocess.CompletedProcess[bytes]:
    """Run Java to its end in an empty folder, with `text` as its input."""
    command = java_command(*arguments)
    with tempfile.TemporaryDirectory(prefix="radi-java-") as folder:
        try:
            result = subprocess.run(
                command,
                input=text.encode(),
                capture_output=True,
                cwd=folder,
                timeout=timeout_seconds(),
            )
        except subprocess.TimeoutExpired:
            raise timed_out(program) from None
    if result.returncode:
        raise crashed(program, result.returncode, result.stdout[-2000:] + b"\n" + result.stderr)
    return result


def java_version() -> str:
    banner = run_java("Java", ["-version"]).stderr.decode(errors="replace")
    match = re.search(r'version "([^"]+)"', banner)
    return match.group(1) if match else "unknown"
