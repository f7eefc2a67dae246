"""Running all the checks within eight minutes, and the file that records them."""

from __future__ import annotations

import platform
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import TimeoutError as Overdue
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch

from radi.errors import RadiError, first_line
from radi.experiments.gpu_check import checks
from radi.experiments.gpu_check.timing import times_radi4gcr
from radi.experiments.gpu_check.worker import Worker
from radi.runs import nvidia, provenance
from radi.runs.atomic import write_json
from radi.runs.devices import core_count, gpu_count, gpu_problem

FORMAT_VERSION = 1
_SECONDS_FOR_ALL_CHECKS, _SECONDS_FOR_ONE = 370, 100
_PATIENCE_WITH_CPUS = 4
_LOG_BYTES = 3000


class _Check(NamedTuple):
    name: str
    call: Callable[[], str | dict[str, Any]]
    """Gives what it saw: a line, or figures with that line as their `detail`."""
    lacks: str | None = None
    kill: Callable[[], None] | None = None
    """Comes before `call`, and ends its own process."""


def check_gpus(device: str, out: Path, show: Callable[[dict[str, Any]], None]) -> dict[str, Any]:
    """`show` gets each result as it comes, and `out` always holds those so far."""
    if device == "cuda" and (gpu_problem() or not gpu_count()):
        problem = gpu_problem() or "no GPU is visible"
        raise RadiError(f"{problem}; add --device cpu to run the same checks without one")
    started, patience = time.monotonic(), 1 if device == "cuda" else _PATIENCE_WITH_CPUS
    report: dict[str, Any] = {"format_version": FORMAT_VERSION, **_machine(device), "checks": []}
    write_json(out, report)
    planned = list(_checks(device))
    with (
        TemporaryDirectory(prefix="radi-") as scratch,
        closing(Worker(Path(scratch), device)) as worker,
    ):
        for check in planned:
            seconds: float = patience * _SECONDS_FOR_ONE
            if check is not planned[-1]:  # The speed is timed however long the others took.
                left = started + patience * _SECONDS_FOR_ALL_CHECKS - time.monotonic()
                seconds = min(seconds, left)
            result = {"name": check.name} | _run(check, worker, seconds)
            report["checks"].append(result)
            report["seconds"] = round(time.monotonic() - started, 1)
            write_json(out, report)
            show(result)
    return report


def _checks(device: str) -> Iterator[_Check]:
    yield _Check("makes random backbones", checks.make_backbones)
    for family in checks.FAMILIES:
        for precision in ("bf16", "fp16"):
            trains = partial(checks.trains, checks.ShortRun(family, device, precision))
            yield _Check(f"{family} trains in {precision}", trains)
        run = checks.ShortRun(family, device)
        kill = partial(checks.is_killed, run)
        yield _Check(f"{family} resumes after a kill", partial(checks.resumes, run), kill=kill)
    for family in checks.GENERATING_FAMILIES:
        yield _Check(f"{family} samples", partial(checks.samples, family, device))
    yield _Check("the dense encoder", partial(checks.encodes, device))
    yield _Check("a dense index", checks.searches, None if find_spec("faiss") else "FAISS")
    lacks = "a second GPU" if device == "cuda" and gpu_count() < 2 else None
    for family, strategy in (("genie", "ddp"), ("masked", "fsdp")):
        run = checks.ShortRun(family, device, "bf16", strategy)
        yield _Check(f"{family} on two devices, {strategy}", partial(checks.trains, run), lacks)
    yield _Check("evaluation on two devices", checks.evaluates_on_two, lacks)
    yield _Check("radi4gcr's speed", partial(times_radi4gcr, device))


def _run(check: _Check, worker: Worker, seconds: float) -> dict[str, Any]:
    if check.lacks:
        return {"status": "skipped", "detail": f"needs {check.lacks}"}
    if seconds <= 0:
        return {"status": "failed", "detail": "no time was left for it"}
    started = time.monotonic()
    worker.log.write_bytes(b"")
    try:
        if check.kill:
            with suppress(BrokenProcessPool):
                worker.call(check.kill, seconds)
        seen = worker.call(check.call, started + seconds - time.monotonic())
        result = {"status": "ok"} | (seen if isinstance(seen, dict) else {"detail": seen})
    except Exception as error:
        late = isinstance(error, Overdue)
        result = {
            "status": "failed",
            "detail": f"not done after {seconds:.0f} seconds" if late else first_line(error),
            "traceback": traceback.format_exc(),
            "log": worker.log.read_bytes()[-_LOG_BYTES:].decode(errors="replace"),
        }
    return result | {"seconds": round(time.monotonic() - started, 1)}


def _machine(device: str) -> dict[str, Any]:
    return {
        "device": device,
        "gpus": [torch.cuda.get_device_name(gpu) for gpu in range(gpu_count())],
        "driver": next((card.driver for card in nvidia.cards()), None),
        "cuda": torch.version.cuda,
        "cores": core_count(),
        "system": platform.platform(),
        "versions": provenance.versions(),
        "commit": provenance.commit(),
    }
