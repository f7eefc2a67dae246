"""The GPUs that this process can use, and why it cannot use others."""

from __future__ import annotations

import ctypes
import gc
import os
import platform
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from radi.console import warn
from radi.errors import RadiError
from radi.runs import nvidia

_GRANTING = ("CUDA_VISIBLE_DEVICES", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "SLURM_GPUS_ON_NODE")
_HIDING = ("", "-1", "NoDevFiles")


def gpu_problem() -> str | None:
    """Why GPUs that are here, or were granted, cannot be used; with the remedy."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in _HIDING:
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch's own take several lines, and name no version.
        visible = torch.cuda.is_available()
        if visible and all(map(_has_kernels, range(torch.cuda.device_count()))):
            return None
    if _cards():
        return _mismatch(_cards(), visible)
    if visible:
        return f"torch {torch.__version__} has no kernels for this GPU; install a build that has"
    for name in _GRANTING:
        value = os.environ.get(name)
        if value and (name, value) != ("SLURM_GPUS_ON_NODE", "0"):
            return f"{name}={value} gives this job GPUs, but none is visible; check nvidia-smi"
    return None


def gpu_count() -> int:
    problem = gpu_problem()
    if problem:
        _warn_once(f"running on the CPU, as {problem}")
        return 0
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def visible_gpus() -> list[str]:
    """As `CUDA_VISIBLE_DEVICES` would name them."""
    count, named = gpu_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if named:
        return [gpu.strip() for gpu in named.split(",")][:count]
    return [str(gpu) for gpu in range(count)]


def local_device() -> torch.device:
    """The GPU that this process already uses, else the first, else the CPU."""
    return torch.device("cuda", torch.cuda.current_device()) if gpu_count() else torch.device("cpu")


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU, {torch.get_num_threads()} thread(s)"


def available_devices(count: int | None, key: str) -> list[torch.device]:
    """The `count` that `key` asks for, or else every GPU. Without one, they are CPU workers."""
    gpus = gpu_count()
    if not gpus:
        return [torch.device("cpu")] * (count or 1)
    if count and count > gpus:
        raise RadiError(f"{key}={count}, but only {gpus} GPU(s) are visible; lower it")
    return [torch.device("cuda", number) for number in range(count or gpus)]


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def tf32(allowed: bool) -> Iterator[None]:
    """Whether a GPU may round the factors of float32 products to 10 bits."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high" if allowed else "highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def keep_freed_memory() -> None:
    """Keep freed tensors' memory on the host, rather than fault it in again for every batch."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings, never = -1, -4, -1
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, never)
        libc.mallopt(most_mappings, 0)


def release_memory() -> None:
    """Give back what is no longer used, which other processes on a GPU cannot have otherwise."""
    gc.collect()
    torch.cuda.empty_cache()


def _has_kernels(gpu: int) -> bool:
    """Machine code serves its own generation, and PTX all later ones."""
    major, minor = torch.cuda.get_device_capability(gpu)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(
        (int(first), int(second)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, second in built
    )


def _mismatch(found: list[nvidia.Card], visible: bool) -> str:
    card, cuda = min(found, key=lambda card: card.capability), torch.version.cuda
    release = nvidia.older_torch(found)
    package = f"torch=={release}" if release else "torch"
    remedy = f"run: pip install --force-reinstall {package}"
    if not cuda:
        return f"torch {torch.__version__} lacks CUDA, so it cannot use the {card.name}; {remedy}"
    oldest = nvidia.OLDEST_DRIVER.get(cuda.partition(".")[0], 0)
    if card.driver < oldest:
        if card.driver < min(nvidia.OLDEST_DRIVER.values()):
            remedy = "update the driver"
        return (
            f"torch {torch.__version__} is built for CUDA {cuda}, which needs NVIDIA's driver "
            f"{oldest}, and this machine has {card.driver}; {remedy}"
        )
    if visible:
        return f"torch {torch.__version__} has no kernels for the {card.name}; {remedy}"
    return f"CUDA does not start on the {card.name}; check nvidia-smi and CUDA_VISIBLE_DEVICES"


_cards, _warn_once = cache(nvidia.cards), cache(warn)
