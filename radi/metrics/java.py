"""Running Java programs so that their failure is one line, and never a hang."""

from __future__ import annotations

import atexit
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from radi.errors import RadiError
from radi.progress import track

TIMEOUT_VARIABLE = "RADI_JAVA_TIMEOUT"
_DEFAULT_TIMEOUT_SECONDS = 1800.0
# METEOR cannot read its own numbers where the locale has a decimal comma.
_OPTIONS = ("-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8", "-XX:+UseSerialGC")
_CAUSE = re.compile(r"Exception|Error|Could not")


def bundled(relative: str) -> Path:
    """A file that pycocoevalcap ships."""
    spec = find_spec("pycocoevalcap")
    for folder in (spec and spec.submodule_search_locations) or ():
        path = Path(folder, relative)
        if path.exists():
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


def _timeout_seconds() -> float:
    text = os.environ.get(TIMEOUT_VARIABLE)
    try:
        seconds = float(text) if text else _DEFAULT_TIMEOUT_SECONDS
    except ValueError:
        seconds = 0.0
    if not 0 < seconds < 1e6:
        raise RadiError(f"{TIMEOUT_VARIABLE}={text}: give a number of seconds, such as 3600")
    return seconds


def _timed_out(program: str) -> RadiError:
    return RadiError(
        f"{program} did not finish in {_timeout_seconds():g} s; raise {TIMEOUT_VARIABLE} (seconds)"
    )


def _crashed(program: str, status: int | None, output: bytes) -> RadiError:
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
                timeout=_timeout_seconds(),
            )
        except subprocess.TimeoutExpired:
            raise _timed_out(program) from None
    if result.returncode:
        raise _crashed(program, result.returncode, result.stdout[-2000:] + b"\n" + result.stderr)
    return result


def java_version() -> str:
    banner = run_java("Java", ["-version"]).stderr.decode(errors="replace")
    match = re.search(r'version "([^"]+)"', banner)
    return match.group(1) if match else "unknown"


class JavaServer:
    """Starts on the first request and again after a failure, and ends with this process."""

    def __init__(self, program: str) -> None:
        self._program = program
        self._process: subprocess.Popen[bytes] | None = None
        self._started_as: tuple[int, list[str]] | None = None
        self._lock = threading.Lock()
        atexit.register(self.close)

    def ask(self, arguments: Sequence[str | Path], lines: Sequence[str]) -> list[str]:
        """The reply to each line, from Java run with `arguments`."""
        command, seconds = java_command(*arguments), _timeout_seconds()
        with self._lock:
            process = self._running(command)
            expired = threading.Event()

            def expire() -> None:
                expired.set()
                process.kill()

            watchdog = threading.Timer(seconds, expire)
            watchdog.daemon = True
            watchdog.start()
            try:
                return [
                    _exchange(process, line) for line in track(lines, f"Scoring {self._program}")
                ]
            except (EOFError, BrokenPipeError):
                failure = self._failure(process, expired.is_set())
                self.close()
                raise failure from None
            except BaseException:
                self.close()  # After an interruption, a late reply would pass for the next one.
                raise
            finally:
                watchdog.cancel()

    def close(self) -> None:
        process, self._process = self._process, None
        if process and self._started_as and self._started_as[0] == os.getpid():
            process.kill()
            with suppress(OSError), process:
                self._errors.close()

    def _running(self, command: list[str]) -> subprocess.Popen[bytes]:
        wanted = (os.getpid(), command)
        if not self._process or self._started_as != wanted or self._process.poll() is not None:
            self.close()
            self._errors = tempfile.TemporaryFile()  # noqa: SIM115
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                cwd=tempfile.gettempdir(),
            )
            self._started_as = wanted
        return self._process

    def _failure(self, process: subprocess.Popen[bytes], expired: bool) -> Exception:
        if expired:
            return _timed_out(self._program)
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=5)
        self._errors.seek(0)
        return _crashed(self._program, process.returncode, self._errors.read())


def _exchange(process: subprocess.Popen[bytes], line: str) -> str:
    assert process.stdin and process.stdout
    process.stdin.write(line.encode() + b"\n")
    process.stdin.flush()
    reply = process.stdout.readline()
    if not reply.endswith(b"\n"):
        raise EOFError
    return reply.decode()
