"""Running all the checks within eight minutes, and the file that records them."""

from __future__ import annotations

import platform
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import TimeoutError as Overdue
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch

from radi.errors import RadiError, first_line
from radi.experiments.gpu_check.worker import LOG, Worker
from radi.runs import nvidia, provenance
from radi.runs.atomic import write_json
from radi.runs.devices import core_count, gpu_count, gpu_problem

FORMAT_VERSION = 1
_SAMPLING_PRECISION = dict.fromkeys(
    ("genie", "genie from T5", "pointer", "seq2seq"), "sample.precision"
)
_SAMPLING_PRECISION["masked"] = "masked.precision"
_FAMILIES = (*_SAMPLING_PRECISION, "dpr", "ranker")
_SECONDS_FOR_ALL_CHECKS, _SECONDS_FOR_ONE = 370, 100
_PATIENCE_WITH_CPUS = 4
_LOG_BYTES = 3000
_TIMING = "timing.times_radi4gcr"


class _Check(NamedTuple):
    name: str
    function: str
    arguments: tuple[str, ...] = ()
    lacks: str | None = None


def check_gpus(device: str, out: Path, show: Callable[[dict[str, Any]], None]) -> dict[str, Any]:
    """`show` gets each result as it comes, and `out` always holds those so far."""
    if device == "cuda" and (problem := gpu_problem() or (not gpu_count() and "no GPU is visible")):
        raise RadiError(f"{problem}; add --device cpu to run the same checks without one")
    started, patience = time.monotonic(), 1 if device == "cuda" else _PATIENCE_WITH_CPUS
    report: dict[str, Any] = {"format_version": FORMAT_VERSION, **_machine(device), "checks": []}
    write_json(out, report)
    with (
        TemporaryDirectory(prefix="radi-") as scratch,
        closing(Worker(Path(scratch), device)) as worker,
    ):
        for check in _checks(device):
            left = started + patience * _SECONDS_FOR_ALL_CHECKS - time.monotonic()
            most = patience * _SECONDS_FOR_ONE
            seconds = most if check.function == _TIMING else min(left, most)
            report["checks"].append(result := _run(check, worker, seconds, Path(scratch, LOG)))
            report["seconds"] = round(time.monotonic() - started, 1)
            write_json(out, report)
            show(result)
    return report


def _checks(device: str) -> Iterator[_Check]:
    yield _Check("makes random backbones", "checks.make_backbones")
    for family in _FAMILIES:
        for precision in ("bf16", "fp16"):
            yield _Check(
                f"{family} trains in {precision}", "checks.trains", (family, device, precision)
            )
        yield _Check(f"{family} resumes after a kill", "checks.resumes", (family, device))
    for family, key in _SAMPLING_PRECISION.items():
        yield _Check(f"{family} samples", "checks.samples", (family, device, key))
    yield _Check("the dense encoder", "checks.encodes", (device,))
    yield _Check("a dense index", "checks.searches", lacks=None if find_spec("faiss") else "FAISS")
    second = "a second GPU" if device == "cuda" and gpu_count() < 2 else None
    for family, strategy in (("genie", "ddp"), ("masked", "fsdp")):
        name = f"{family} on two devices, {strategy}"
        yield _Check(name, "checks.trains_on_two", (family, device, strategy), second)
    yield _Check("evaluation on two devices", "checks.evaluates_on_two", lacks=second)
    yield _Check("radi4gcr's speed", _TIMING, (device,))


def _run(check: _Check, worker: Worker, seconds: float, log: Path) -> dict[str, Any]:
    if check.lacks:
        return {"name": check.name, "status": "skipped", "detail": f"needs {check.lacks}"}
    if seconds <= 0:
        return {"name": check.name, "status": "failed", "detail": "no time was left for it"}
    result: dict[str, Any] = {"name": check.name, "status": "ok"}
    started = time.monotonic()
    log.write_bytes(b"")
    try:
        if check.function == "checks.resumes":
            with suppress(BrokenProcessPool):
                worker.call(seconds, "checks.is_killed", *check.arguments)
        seen = worker.call(started + seconds - time.monotonic(), check.function, *check.arguments)
        result |= (
            {"detail": _speed(seen), **seen} if check.function == _TIMING else {"detail": seen}
        )
    except Exception as error:
        late = isinstance(error, Overdue)
        result |= {
            "status": "failed",
            "detail": f"not done after {seconds:.0f} seconds" if late else first_line(error),
            "traceback": traceback.format_exc(),
            "log": log.read_bytes()[-_LOG_BYTES:].decode(errors="replace"),
        }
    return result | {"seconds": round(time.monotonic() - started, 1)}


def _speed(figures: dict[str, Any]) -> str:
    return (
        "at a {size} size, in {precision}, on one device: {examples_per_second:,.0f} examples/s, "
        "{peak_memory_gb:.1f} GB at the peak, {share_of_product_rate:.0%} of the matrix-product "
        "rate, {hours_for_the_papers_run:.1f} hours for the paper's steps"
    ).format(**figures)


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
