"""The speed of `radi4gcr`, in a real run from random weights."""

from __future__ import annotations

import resource
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

import radi
from radi.config.bundled import SAMPLE
from radi.config.recipes import load_config, with_settings
from radi.experiments.gpu_check.backbones import SMALL_BERT, save_bert
from radi.experiments.gpu_check.checks import after_each_step, on
from radi.training.hardware import resolve_hardware

_BERT_BASE_VOCABULARY = 30_522
_SENTENCES_A_PASSAGE = 3
"""With these, ten passages nearly fill the source."""
_SMALL: dict[str, Any] = {
    "model.genie": {"width": 32, "heads": 2, "encoder_feed_forward": 64, "decoder_layers": 1},
    "train.batch_size": 8,
}
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_COUNTED_STEP, _WARM_UP_STEPS = 2, 10
_DETAIL = (
    "at a {size} size, in {precision}, on one device: {examples_per_second:,.0f} examples/s, "
    "{peak_memory_gb:.1f} GB at the peak, {share_of_product_rate:.0%} of the matrix-product "
    "rate, {hours_for_the_papers_run:.1f} hours for the paper's steps"
)


class _Timed(Exception):
    """Ends the run before it saves gigabytes."""


def times_radi4gcr(device: str) -> dict[str, Any]:
    """At its real size on a GPU, and at a small one on the CPU."""
    recipe, real = load_config("radi4gcr"), device != "cpu"
    settings = on(device) | {
        "run.dir": "runs/timed",
        "data": {"path": "sample", "holdout": 0},
        "model.pretrained": "base",
        "retrieval": {"corpus": [_write_long_passages()], "include_train": False},
        "eval.metrics": ["coverage"],
    }
    layers = recipe.model.genie.encoder_layers
    if real:
        save_bert(Path("base"), _BERT_BASE_VOCABULARY, num_hidden_layers=layers)
        seconds, operations = _time_steps(settings, device, steps=50)
        batch_size, peak = recipe.train.batch_size, torch.cuda.max_memory_allocated()
    else:
        save_bert(Path("base"), num_hidden_layers=layers, **SMALL_BERT)
        seconds, operations = _time_steps(settings | _SMALL, device, steps=5)
        batch_size = _SMALL["train.batch_size"]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    precision = resolve_hardware(with_settings(recipe, on(device), "settings").train).precision
    rate = product_rate(torch.device(device), _DTYPES[precision])
    figures = {
        "size": "real" if real else "small",
        "precision": precision,
        "examples_per_second": batch_size / seconds,
        "peak_memory_gb": peak / 1e9,
        "product_rate_tflops": rate / 1e12,
        "share_of_product_rate": operations / seconds / rate,
        "hours_for_the_papers_run": recipe.train.steps * seconds / 3600,
    }
    return {"detail": _DETAIL.format(**figures), **figures}


def _write_long_passages() -> str:
    lines = (SAMPLE / "corpus.txt").read_text("utf-8").splitlines()
    passages = (" ".join(lines[at : at + _SENTENCES_A_PASSAGE]) for at in range(len(lines)))
    Path("long.txt").write_text("\n".join(passages), "utf-8")
    return "long.txt"


def product_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Operations a second, in one large matrix product."""
    size = 8192 if device.type == "cuda" else 2048
    left, right, out = torch.randn(3, size, size, device=device, dtype=dtype)
    seconds = []
    for _ in range(4):
        start = _now(device.type)
        torch.mm(left, right, out=out)
        seconds.append(_now(device.type) - start)
    return 2 * size**3 / min(seconds)


def _time_steps(settings: dict[str, Any], device: str, steps: int) -> tuple[float, int]:
    """A step's seconds, and the operations of its matrix products."""
    counter, times = FlopCounterMode(display=False), list[float]()

    def watch(step: int) -> None:
        if step == _COUNTED_STEP - 1:
            counting.enter_context(counter)
        elif step == _COUNTED_STEP:
            counting.close()
        elif step in (_WARM_UP_STEPS, _WARM_UP_STEPS + steps):
            times.append(_now(device))
        if len(times) == 2:
            raise _Timed

    with ExitStack() as counting, after_each_step(watch), suppress(_Timed):
        radi.train("radi4gcr", settings)
    return (times[1] - times[0]) / steps, counter.get_total_flops()


def _now(device: str) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()
