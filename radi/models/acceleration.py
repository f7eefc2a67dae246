"""Optional fast paths: bf16, int8 and compiling. An unavailable one gives way, with a notice."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import Tensor, nn

from radi.config.schema import SampleConfig
from radi.console import notice
from radi.errors import first_line

if TYPE_CHECKING:
    from radi.models.base import Model
    from radi.models.continuous.model import DiffusionModel

M = TypeVar("M", bound="Model")


def has_bf16(device_type: str) -> bool:
    """In hardware: emulated bf16 is several times slower than float32."""
    if device_type == "cuda":
        return _gpu_has_bf16()
    return device_type == "cpu" and not {"avx512_bf16", "amx_bf16"}.isdisjoint(_processor())


def gains_from_bf16(device_type: str) -> bool:
    """Without AMX, Intel's processors multiply bf16 more slowly than float32."""
    slower = (
        device_type == "cpu" and "GenuineIntel" in _processor() and "amx_bf16" not in _processor()
    )
    return has_bf16(device_type) and not slower


@cache
def _gpu_has_bf16() -> bool:
    return torch.cuda.is_bf16_supported(including_emulation=False)


@cache
def _processor() -> frozenset[str]:
    with suppress(OSError):
        return frozenset(Path("/proc/cpuinfo").read_text().split())
    return frozenset()


def quantised(model: M, settings: SampleConfig) -> M:
    """Change `model`, which is on its device, for sampling at `sample.precision`."""
    device = next(model.parameters()).device.type
    if settings.precision == "bf16" and not has_bf16(device):
        notice("This device has no bf16, so sampling runs in float32.")
    if settings.precision == "int8" and device != "cpu":
        notice("sample.precision=int8 is for CPUs, so sampling runs in float32.")
    elif settings.precision == "int8":
        _quantise(model)
    return model


def accelerated(model: DiffusionModel, settings: SampleConfig) -> DiffusionModel:
    """Quantised, and compiled if the settings ask for that."""
    device = next(quantised(model, settings).parameters()).device.type
    if settings.compile and model.steady_shapes and device == "cuda":
        graphed = compiled(model.denoiser.forward, mode="reduce-overhead")
        # A graph's next replay overwrites its output, which a multistep sampler still needs.
        model.denoiser.forward = lambda *arguments: graphed(*arguments).clone()
    elif settings.compile:
        model.denoiser.forward = compiled(model.denoiser.forward, dynamic=True)
    return model


def sampling_autocast(settings: SampleConfig, device: torch.device) -> torch.autocast:
    enabled = _samples_in_bf16(settings, device.type)
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def _samples_in_bf16(settings: SampleConfig, device_type: str) -> bool:
    if settings.precision == "auto":
        return gains_from_bf16(device_type)
    return settings.precision == "bf16" and has_bf16(device_type)


class PackedLinear(nn.Linear):
    """Under a CPU's autocast it uses a bf16 copy in oneDNN's layout, which is made only once."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__(linear.in_features, linear.out_features, device="meta")
        self.weight, self.bias = linear.weight, linear.bias
        self._packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.detach().bfloat16())
        self._bias = None if self.bias is None else self.bias.detach().bfloat16()

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled() or not (input.is_cpu and torch.is_autocast_enabled("cpu")):
            return super().forward(input)
        product = torch.ops.mkldnn._linear_pointwise
        return product(input.bfloat16(), self._packed, self._bias, "none", [], "")


def pack_for_bf16(module: nn.Module, settings: SampleConfig) -> None:
    """For one sentence, converting the weights at each call takes longer than using them."""
    if (
        next(module.parameters()).is_cpu
        and _samples_in_bf16(settings, "cpu")
        and not settings.compile
    ):
        replace_modules(module, nn.Linear, PackedLinear)


def replace_modules(module: nn.Module, kind: type, make: Callable[..., nn.Module]) -> None:
    for name, child in list(module.named_modules()):
        if type(child) is kind:
            module.set_submodule(name, make(child))


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`torch.compile`, which gives way to `function` itself where the machine has no compiler."""
    from torch._dynamo.exc import TorchDynamoException

    fast = torch.compile(function, **options)

    def call(*arguments: Any, **keywords: Any) -> Any:
        nonlocal fast
        try:
            return fast(*arguments, **keywords)
        except TorchDynamoException as error:
            _notice_once(f"torch.compile failed ({first_line(error)}), so it is not used.")
            fast = function
        return function(*arguments, **keywords)

    return call


def _quantise(model: Model) -> None:
    # torch marks this interface as deprecated, but its own int8 product is slow without VNNI.
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from torch.ao.quantization import per_channel_dynamic_qconfig, quantize_dynamic

            for block in model.blocks():
                quantize_dynamic(block, {nn.Linear: per_channel_dynamic_qconfig}, inplace=True)
    except (ImportError, RuntimeError) as error:
        notice(f"This torch has no int8 ({first_line(error)}), so sampling runs in float32.")


_notice_once = cache(notice)
