"""Short real runs, compared with float32 on the CPU. Each check returns what it saw, or raises."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch.optim.optimizer import register_optimizer_step_post_hook

import radi
from radi.config.bundled import SAMPLE
from radi.config.retrieval import RetrievalConfig
from radi.errors import RadiError
from radi.experiments.gpu_check.backbones import SMALL_BERT, save_bert, save_t5
from radi.retrieval.dense.encoder import Encoder
from radi.retrieval.search import search_index
from radi.runs.folder import RunFolder, RunLog

_STEPS, _SAVED_STEP = 12, 6
_TOLERANCE = {"fp32": 2e-3, "bf16": 0.05, "fp16": 0.05}
_GRADIENT_TOLERANCE = 0.25
_SHORT_RUN = {
    "train.steps": _STEPS,
    "train.batch_size": 8,
    # Low, as fp16 skips its first steps while it finds its loss scale.
    "train.learning_rate": 1e-5,
    "train.log_every": 1,
    "train.checkpoint_every": _SAVED_STEP,
    "model.dropout": 0.0,
    "data.path": "sample",
    "data.holdout": 4,
    "eval.every": _STEPS,
    "eval.limit": 4,
}
_ON_TWO = {"train.devices": 2, "train.micro_batch_size": 2}
_SENTENCES = {"eval.metrics": ["coverage"], "eval.trace": 1}
_SMALL_POINTER = {"width": 32, "feed_forward": 64, "decoder_layers": 1, "common_words": 40}
_SEARCHING_T5 = {"model.family": "seq2seq", "model.pretrained": "t5", "sample.temperature": 0}
_SMALL_RANKER = {"model.pretrained": "wide", "retrieval.corpus": "sample", "retrieval.top_k": 3}
FAMILIES: dict[str, tuple[str, dict[str, Any]]] = {
    "genie": ("tiny", _SENTENCES | {"model.genie.timestep_sampler": "loss-aware"}),
    "genie from T5": ("tiny", _SENTENCES | {"model.genie.pretrained": "t5"}),
    "pointer": ("tiny", _SENTENCES | {"model.family": "pointer", "model.pointer": _SMALL_POINTER}),
    "seq2seq": ("tiny", _SENTENCES | _SEARCHING_T5),
    "masked": ("spread-cpu", {"model.pretrained": "bert", "eval.metrics": ["f1"]}),
    "dpr": (
        "dpr",
        {"retrieval.encoder": "bert", "retrieval.pooling": "mean", "eval.metrics": ["coverage"]},
    ),
    "ranker": ("ranker", _SMALL_RANKER | {"train.extra_passages": 1, "eval.metrics": ["coverage"]}),
}
"""The recipe of each, and its own settings."""
GENERATING_FAMILIES = [family for family in FAMILIES if family not in ("dpr", "ranker")]
_INPUTS = ["dog frisbee catch", "chef onion chop knife", "boy ball kick field", "cat sofa sleep"]


class ShortRun(NamedTuple):
    family: str
    device: str = "cpu"
    precision: str = "fp32"
    strategy: str | None = None
    """With one, the run takes two devices."""
    name: str = "checked"

    @property
    def folder(self) -> Path:
        return Path("runs", "-".join(filter(None, self)))

    def train(self) -> None:
        recipe, own = FAMILIES[self.family]
        settings = _SHORT_RUN | own | on(self.device)
        settings |= {"run.dir": str(self.folder), "train.precision": self.precision}
        if self.strategy:
            settings |= _ON_TWO | {"train.strategy": self.strategy}
        radi.train(recipe, settings)

    def rows(self, event: str) -> list[dict[str, Any]]:
        return RunLog(RunFolder(self.folder).log).rows(event)


def make_backbones() -> str:
    """In the working folder, where the runs go too."""
    save_bert(Path("bert"), num_hidden_layers=2, **SMALL_BERT)
    # With the usual small weights all hits score alike, and a ranker's gradient is only rounding.
    save_bert(Path("wide"), num_hidden_layers=1, initializer_range=0.2, **SMALL_BERT)
    save_t5(Path("t5"), flan=True)
    return "two small BERTs and a small T5"


def trains(run: ShortRun) -> str:
    run.train()
    steps = list(zip(run.rows("train"), _reference(run.family).rows("train"), strict=True))

    def errors(name: str) -> list[float]:
        return [abs(ours[name] / theirs[name] - 1) for ours, theirs in steps if name in ours]

    _require(bool(errors("gradient_norm")), "every step overflowed, and was skipped")
    loss, norm = max(errors("loss")), max(errors("gradient_norm"))
    seen = f"losses within {loss:.2%} of the CPU's, gradient norms within {norm:.2%}"
    return _require(loss <= _TOLERANCE[run.precision] and norm <= _GRADIENT_TOLERANCE, seen)


def is_killed(run: ShortRun) -> None:
    """It ends this process, two steps after a checkpoint."""

    def kill(step: int) -> None:
        if step == _SAVED_STEP + 2:
            os.kill(os.getpid(), signal.SIGKILL)

    with after_each_step(kill):
        run.train()


def resumes(run: ShortRun) -> str:
    seen = trains(run)
    step = run.rows("start")[-1]["resumed_from"]
    return _require(step == _SAVED_STEP, f"from step {step}; {seen}")


def samples(family: str, device: str) -> str:
    def texts(device: str, precision: str) -> list[str]:
        key = "masked.precision" if family == "masked" else "sample.precision"
        pipeline = radi.load(_reference(family).folder, {key: precision}, device=device)
        return list(pipeline.generate(_INPUTS))

    same = sum(a == b for a, b in zip(texts(device, "fp32"), texts("cpu", "fp32"), strict=True))
    texts(device, "bf16")
    seen = f"{same} of {len(_INPUTS)} texts are the CPU's; bf16 runs"
    return _require(same >= len(_INPUTS) - 1, seen)  # Rounding may tip a near tie.


def evaluates_on_two() -> str:
    run, written = _reference("genie").folder, []
    for devices in (1, 2):
        out = Path(f"on-{devices}")
        radi.evaluate(run, {"eval.devices": devices, "sample.batch_size": 2}, out=out)
        written.append((out / "predictions.jsonl").read_bytes())
    _require(written[0] == written[1], "the predictions differ from those of one device")
    return "the predictions of one device"


def encodes(device: str) -> str:
    encoder = Encoder(Path("bert"), "mean")
    expected = np.concatenate([encoder.encode([text]) for text in _passages()])
    error = np.abs(encoder.to(device).encode(_passages()) - expected).max()
    return _require(error < 1e-3, f"vectors within {error:.1g} of the CPU's, encoded one by one")


def searches() -> str:
    texts = _passages()
    Path("passages.txt").write_text("\n".join(texts), "utf-8")
    vectors = Encoder(Path("bert"), "mean").encode(texts)
    expected, errors = (vectors @ vectors.T).max(axis=1), []
    for memory_gb in (1.0, 1e-5):  # Exact, and compressed into clusters.
        config = RetrievalConfig(kind="dpr", corpus=["passages.txt"], encoder="bert", top_k=1)
        config.pooling, config.memory_gb = "mean", memory_gb
        found = np.array([hits[0].score for hits in search_index(config, texts)])
        errors.append(np.abs(found / expected - 1).max())
    seen = "best scores within {:.2%} of the CPU's when exact, {:.2%} when compressed"
    return _require(errors[0] < 0.01 and errors[1] < 0.1, seen.format(*errors))


@contextmanager
def after_each_step(call: Callable[[int], None]) -> Iterator[None]:
    steps = count(1)
    with register_optimizer_step_post_hook(lambda *_: call(next(steps))):
        yield


def on(device: str) -> dict[str, Any]:
    return {"train.accelerator": "cpu" if device == "cpu" else "gpu", "train.devices": 1}


def _reference(family: str) -> ShortRun:
    run = ShortRun(family, name="reference")
    if not RunFolder(run.folder).model.exists():
        run.train()
    return run


def _passages() -> list[str]:
    return (SAMPLE / "corpus.txt").read_text("utf-8").splitlines()[:128]


def _require(holds: bool, seen: str) -> str:
    if not holds:
        raise RadiError(seen)
    return seen
