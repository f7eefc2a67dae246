"""What works on this machine, found by trying it, and how to get the rest."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple

from radi.data.corpus import open_corpus_folder
from radi.data.records import Example
from radi.errors import RadiError, extras, first_line, how_to_install
from radi.metrics import spice
from radi.metrics.base import Scoring
from radi.metrics.java import java_version
from radi.metrics.scores import measure
from radi.runs.cache import cache_folder

_SENTENCE = "A dog catches a frisbee."
_EXAMPLE = Example(("dog", "catch"), (_SENTENCE,))


class Check(NamedTuple):
    name: str
    works: bool
    detail: str


def checks() -> Iterator[Check]:
    yield from _torch()
    yield _cache()
    yield _open_corpus()
    yield _java()
    yield _scores("bleu, rouge_l, cider, coverage", ["bleu4", "rouge_l", "cider", "coverage"])
    yield _scores("coco protocol", ["bleu4"], "coco")
    yield _scores("meteor", ["meteor"])
    yield check_spice()
    yield from _extras()


def check_spice() -> Check:
    """Parse afresh: a cached parse would hide a damaged model."""
    try:
        spice.parse([_SENTENCE])
    except (RadiError, OSError) as error:
        return Check("spice", False, first_line(error))
    return Check("spice", True, "SPICE 1.0 with CoreNLP 3.6.0")


def _torch() -> Iterator[Check]:
    try:
        import torch
    except Exception as error:
        yield Check("torch", False, f"{first_line(error)}; install it again")
        return
    yield Check("torch", True, f"{torch.__version__}, {os.cpu_count()} CPU cores")
    from radi.runs.devices import gpu_problem

    problem = gpu_problem()
    if problem:
        yield Check("gpu", False, problem)
    elif torch.cuda.is_available():
        yield Check("gpu", True, f"{torch.cuda.device_count()} x {torch.cuda.get_device_name()}")
    elif torch.version.cuda:
        yield Check("gpu", False, "no CUDA device is visible; if there is one, check nvidia-smi")
    else:
        yield Check("gpu", False, "this torch lacks CUDA; for an NVIDIA GPU, install a CUDA build")


def _cache() -> Check:
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return Check("cache", False, f"{folder}: {error.strerror}; set RADI_CACHE to another place")
    return Check("cache", True, str(folder))


def _open_corpus() -> Check:
    folder = open_corpus_folder()
    found = folder.is_dir()
    return Check("open corpus", found, str(folder) if found else "run 'radi setup corpus'")


def _java() -> Check:
    try:
        return Check("java", True, java_version())
    except (RadiError, OSError) as error:
        return Check("java", False, first_line(error))


def _scores(name: str, metrics: list[str], protocol: str = "commongen") -> Check:
    missing = measure(Scoring([_SENTENCE], [_EXAMPLE], protocol), metrics).missing
    return Check(name, not missing, next(iter(missing.values()), ""))


def _extras() -> Iterator[Check]:
    for extra, wanted in extras().items():
        if extra == "dev":
            continue
        try:
            versions = ", ".join(f"{one.name} {metadata.version(one.name)}" for one in wanted)
            yield Check(f"extra {extra}", True, versions)
        except metadata.PackageNotFoundError:
            yield Check(f"extra {extra}", False, how_to_install(extra))
