"""A Java program that answers lines, kept between calls because it is slow to start."""

from __future__ import annotations

import atexit
import os
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from radi.evaluation.java import crashed, java_command, timed_out, timeout_seconds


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
        command, seconds = java_command(*arguments), timeout_seconds()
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
                return [_exchange(process, line) for line in lines]
            except BaseException as error:
                # After an interruption too: a late reply would pass for the next one.
                ended = isinstance(error, EOFError | BrokenPipeError)
                failure = self._failure(process, expired.is_set()) if ended else None
                self.close()
                if failure:
                    raise failure from None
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
            return timed_out(self._program)
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=5)
        self._errors.seek(0)
        return crashed(self._program, process.returncode, self._errors.read())


def _exchange(process: subprocess.Popen[bytes], line: str) -> str:
    assert process.stdin and process.stdout
    process.stdin.write(line.encode() + b"\n")
    process.stdin.flush()
    reply = process.stdout.readline()
    if not reply.endswith(b"\n"):
        raise EOFError
    return reply.decode()
