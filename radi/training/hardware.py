"""Devices, nodes and precision: from the config, the launcher and the machine."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from lightning.pytorch.plugins import MixedPrecision
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.strategies import DDPStrategy, ModelParallelStrategy

from radi.config.training import TrainConfig
from radi.errors import RadiError
from radi.models.acceleration import gains_from_bf16
from radi.runs.devices import core_count, gpu_count, gpu_problem, keep_freed_memory, tf32

_LIGHTNING_PRECISION = {"fp32": "32-true", "bf16": "bf16-mixed", "fp16": "16-mixed"}
_MOST_WORKERS = 4


@dataclass(frozen=True)
class Hardware:
    on_gpu: bool
    devices: int
    nodes: int
    batch_size: int
    accumulation: int
    precision: str
    sharded: bool
    workers: int

    @property
    def world_size(self) -> int:
        return self.devices * self.nodes

    def parts(self, rank: int) -> list[slice]:
        """The slices of the global batch that `rank` takes, one after the other."""
        count = self.world_size * self.accumulation
        ends = [part * self.batch_size // count for part in range(count + 1)]
        ours = range(rank * self.accumulation, (rank + 1) * self.accumulation)
        return [slice(ends[part], ends[part + 1]) for part in ours]

    def describe(self) -> str:
        kind = torch.cuda.get_device_name() if self.on_gpu else "CPU process"
        accumulated = f", {self.accumulation} accumulated batches" if self.accumulation > 1 else ""
        return f"{self.world_size} x {kind}, {self.precision}{accumulated}"

    def trainer_arguments(self) -> dict[str, Any]:
        strategy: Any = "auto"
        if self.sharded:
            strategy = ModelParallelStrategy(self.world_size, tensor_parallel_size=1)
        elif self.world_size > 1:
            strategy = DDPStrategy(broadcast_buffers=False, gradient_as_bucket_view=True)
        arguments: dict[str, Any] = {
            "accelerator": "cuda" if self.on_gpu else "cpu",
            "devices": self.devices,
            "num_nodes": self.nodes,
            "strategy": strategy,
            "precision": _LIGHTNING_PRECISION[self.precision],
            "accumulate_grad_batches": self.accumulation,
            "plugins": [_launcher()[0]],
        }
        if self.precision == "fp16" and not self.on_gpu:  # Lightning would quietly use bf16.
            scaler = torch.amp.GradScaler("cpu")
            arguments["plugins"].append(MixedPrecision(arguments.pop("precision"), "cpu", scaler))
        return arguments


def resolve_hardware(train: TrainConfig, launch: bool = True) -> Hardware:
    """Without `launch`, the job may be meant for other machines than this one."""
    gpus = _gpus(train.accelerator, launch)
    devices, nodes = _devices_and_nodes(train, gpus, launch)
    world_size = devices * nodes
    if train.batch_size < world_size:
        raise RadiError(
            f"train.batch_size={train.batch_size} is global, and below the {world_size} devices; "
            "raise it"
        )
    accumulation = 1
    if train.micro_batch_size:
        accumulation = math.ceil(train.batch_size / (world_size * train.micro_batch_size))
    sharded = train.strategy == "fsdp" and world_size > 1
    if launch and sharded and not gpus and not hasattr(torch.cpu.Stream, "record_event"):
        raise RadiError(
            f"torch {torch.__version__} cannot shard over CPU processes; "
            "set train.strategy=ddp, or upgrade torch"
        )
    workers = train.workers
    if workers is None:
        workers = min(_MOST_WORKERS, core_count()) if gpus else 0
    return Hardware(
        on_gpu=gpus > 0,
        devices=devices,
        nodes=nodes,
        batch_size=train.batch_size,
        accumulation=min(accumulation, train.batch_size // world_size),
        precision=_precision(train, gpus > 0, sharded, launch),
        sharded=sharded,
        workers=workers,
    )


def starts_processes(train: TrainConfig) -> bool:
    """Whether this process has to start the job's other ranks."""
    return resolve_hardware(train).devices > 1 and not _launcher()[1]


@contextmanager
def tuned_for_training(hardware: Hardware) -> Iterator[None]:
    """The kernels are put back, so that a run's last evaluation equals `radi evaluate`'s."""
    with ExitStack() as undo:
        undo.callback(torch.backends.cuda.enable_flash_sdp, torch.backends.cuda.flash_sdp_enabled())
        # Despite its name this switch covers the CPU, whose fused bf16 backward pass is the slower.
        torch.backends.cuda.enable_flash_sdp(hardware.on_gpu or hardware.precision != "bf16")
        if hardware.on_gpu:
            undo.enter_context(tf32(hardware.precision != "fp32"))
        else:
            keep_freed_memory()
        yield


def _devices_and_nodes(train: TrainConfig, gpus: int, launch: bool) -> tuple[int, int]:
    _, started = _launcher()
    devices, nodes = started or (train.devices or gpus or 1, train.nodes or 1)
    for key, wanted, actual in (("devices", train.devices, devices), ("nodes", train.nodes, nodes)):
        if wanted not in (None, actual):
            raise RadiError(
                f"train.{key}={wanted}, but the launcher started {nodes} node(s) with {devices} "
                f"process(es) each; leave train.{key} unset, or launch as many"
            )
    if launch and 0 < gpus < devices:
        raise RadiError(f"train.devices={devices}, but only {gpus} GPU(s) are visible; lower it")
    if launch and nodes > 1 and not (started or "NODE_RANK" in os.environ):
        raise RadiError(f"train.nodes={nodes} needs a launcher; add --slurm, or use torchrun")
    return devices, nodes


def _launcher() -> tuple[ClusterEnvironment, tuple[int, int] | None]:
    """The environment and, if others started the processes, each node's devices and the nodes."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        devices = int(os.environ["LOCAL_WORLD_SIZE"])
        return TorchElasticEnvironment(), (devices, int(os.environ["WORLD_SIZE"]) // devices)
    # A single task, as in a batch script without srun, starts its own processes.
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    if tasks > 1:
        nodes = int(os.environ["SLURM_STEP_NUM_NODES"])
        if "SLURM_NTASKS_PER_NODE" not in os.environ:
            raise RadiError(
                f"Lightning cannot use srun's --ntasks; give --ntasks-per-node={tasks // nodes}"
            )
        return SLURMEnvironment(auto_requeue=False), (tasks // nodes, nodes)
    return LightningEnvironment(), None


def _gpus(accelerator: str, launch: bool) -> int:
    if accelerator == "cpu":
        return 0
    problem = gpu_problem()
    if problem:
        if launch:
            raise RadiError(f"{problem}; or, to train without a GPU, set train.accelerator=cpu")
        return 0
    if launch and accelerator == "gpu" and not gpu_count():
        raise RadiError(
            "train.accelerator=gpu, but no GPU is visible; check nvidia-smi, or set it to cpu"
        )
    return gpu_count()


def _precision(train: TrainConfig, on_gpu: bool, sharded: bool, launch: bool) -> str:
    lacks_gpus = launch and not on_gpu and train.accelerator != "cpu"
    if train.precision == "fp16" and (sharded or lacks_gpus):
        raise RadiError("train.precision=fp16 needs GPUs and train.strategy=ddp; use auto")
    if train.precision != "auto":
        return train.precision
    if gains_from_bf16("cuda" if on_gpu else "cpu"):
        return "bf16"
    return "fp16" if on_gpu and not sharded else "fp32"
