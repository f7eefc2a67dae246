"""The checks. Each returns what it saw, or raises. All compare with float32 on the CPU."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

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
_SENTENCES = {"eval.metrics": ["coverage"], "eval.trace": 1}
_SMALL_POINTER = {"width": 32, "feed_forward": 64, "decoder_layers": 1, "common_words": 40}
_SEARCHING_T5 = {"model.family": "seq2seq", "model.pretrained": "t5", "sample.temperature": 0}
_SMALL_RANKER = {"model.pretrained": "wide", "retrieval.corpus": "sample", "retrieval.top_k": 3}
_RECIPES: dict[str, tuple[str, dict[str, Any]]] = {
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
_INPUTS = ["dog frisbee catch", "chef onion chop knife", "boy ball kick field", "cat sofa sleep"]


def make_backbones() -> str:
    """In the working folder, where the runs go too."""
    save_bert(Path("bert"), num_hidden_layers=2, **SMALL_BERT)
    # With the usual small weights all hits score alike, and a ranker's gradient is only rounding.
    save_bert(Path("wide"), num_hidden_layers=1, initializer_range=0.2, **SMALL_BERT)
    save_t5(Path("t5"), flan=True)
    return "two small BERTs and a small T5"


def trains(family: str, device: str, precision: str, **keys: Any) -> str:
    run = _train(family, device, precision, **keys)
    ours, theirs = (_log(one, "train") for one in (run, _reference(family)))
    pairs = list(zip(ours, theirs, strict=True))
    loss = max(abs(a["loss"] / b["loss"] - 1) for a, b in pairs)
    norms = [
        abs(a["gradient_norm"] / b["gradient_norm"] - 1) for a, b in pairs if "gradient_norm" in a
    ]
    _require(bool(norms), "every step overflowed, and was skipped")
    seen = f"losses within {loss:.2%} of the CPU's, gradient norms within {max(norms):.2%}"
    return _require(loss <= _TOLERANCE[precision] and max(norms) <= _GRADIENT_TOLERANCE, seen)


def is_killed(family: str, device: str) -> None:
    """It ends this process, two steps after a checkpoint."""

    def kill(step: int) -> None:
        if step == _SAVED_STEP + 2:
            os.kill(os.getpid(), signal.SIGKILL)

    with after_each_step(kill):
        _train(family, device, "fp32")


def resumes(family: str, device: str) -> str:
    seen = trains(family, device, "fp32")
    step = _log(_folder(family, device, "fp32"), "start")[-1]["resumed_from"]
    return _require(step == _SAVED_STEP, f"from step {step}; {seen}")


def samples(family: str, device: str, key: str) -> str:
    run = _reference(family)
    ours, theirs, _ = (
        radi.load(run, {key: precision}, device=place).generate(_INPUTS)
        for place, precision in ((device, "fp32"), ("cpu", "fp32"), (device, "bf16"))
    )
    same = sum(a == b for a, b in zip(ours, theirs, strict=True))
    # Rounding may tip a near tie.
    return _require(same >= len(ours) - 1, f"{same} of {len(ours)} texts are the CPU's; bf16 runs")


def trains_on_two(family: str, device: str, strategy: str) -> str:
    return trains(family, device, "bf16", devices=2, strategy=strategy, micro_batch_size=2)


def evaluates_on_two() -> str:
    run, written = _reference("genie"), []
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


def _train(family: str, device: str, precision: str, name: str = "", **keys: Any) -> Path:
    recipe, own = _RECIPES[family]
    folder = _folder(family, device, precision, name, *keys.values())
    settings = (
        _SHORT_RUN | own | on(device) | {"run.dir": str(folder), "train.precision": precision}
    )
    return radi.train(recipe, settings | {f"train.{key}": value for key, value in keys.items()})


def _reference(family: str) -> Path:
    folder = _folder(family, "cpu", "fp32", "reference")
    return (
        folder if RunFolder(folder).model.exists() else _train(family, "cpu", "fp32", "reference")
    )


def _folder(*parts: object) -> Path:
    return Path("runs", "-".join(str(part) for part in parts if part))


def _log(run: Path, event: str) -> list[dict[str, Any]]:
    return RunLog(RunFolder(run).log).rows(event)


def _passages() -> list[str]:
    return (SAMPLE / "corpus.txt").read_text("utf-8").splitlines()[:128]


def _require(holds: bool, seen: str) -> str:
    if not holds:
        raise RadiError(seen)
    return seen
