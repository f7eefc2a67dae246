"""A simulated GPU: fake tensors on `cuda:0`, whose values are computed on the CPU beside them."""

import traceback
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch._subclasses.fake_tensor import (
    DataDependentOutputException,
    DynamicOutputShapeException,
    FakeTensor,
    FakeTensorMode,
)
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

GPU, CPU = torch.device("cuda:0"), torch.device("cpu")
aten = torch.ops.aten
_INDEXING = (aten.index, aten.index_put, aten.index_put_)


class SimulatedGpu(FakeTensorMode):
    """The fakes refuse mixed devices. The values let samplers take their real course.

    `waits` has the place of each call at which a host would wait for a real GPU.
    """

    def __init__(self):
        super().__init__(allow_non_fake_inputs=True)
        self.waits, self.dtypes, self._inside = [], set(), False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if self._inside or func.namespace == "prim":
            return super().__torch_dispatch__(func, types, args, kwargs)
        given = tree_leaves((args, kwargs))
        if not any(map(_on_gpu, given)):
            return func(*args, **kwargs)
        if torch.is_inference_mode_enabled():  # There, composite operations arrive whole.
            with self:
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        fake, self._inside = None, True
        try:
            fake = super().__torch_dispatch__(func, types, args, kwargs)
        except (DataDependentOutputException, DynamicOutputShapeException):
            self.wait(func)
        finally:
            self._inside = False
        real = func(*tree_map(_on_cpu, args), **tree_map(_on_cpu, kwargs))
        if _copies_between_devices(func, args, kwargs):
            self.wait(func)
        fakes = iter(tree_leaves(fake))
        return tree_map(lambda value: self._paired(value, next(fakes, None), func.is_view), real)

    def wait(self, what):
        frames = [frame for frame in traceback.extract_stack() if "/radi/" in frame.filename]
        self.waits.append(f"{what} in {frames[-1].name if frames else 'the test'}")

    def _paired(self, real, fake, is_view):
        if not isinstance(real, torch.Tensor) or (fake is not None and not _on_gpu(fake)):
            return real
        if fake is None:
            shape = torch.empty_strided(real.shape, real.stride(), dtype=real.dtype, device="meta")
            fake = FakeTensor(self, shape, GPU)
        if not is_view and real.stride() != fake.stride():
            real = real.new_empty_strided(fake.shape, fake.stride()).copy_(real)
        fake.values_on_cpu = real
        self.dtypes.add(real.dtype)
        return fake


@contextmanager
def simulated_gpu():
    """For forward passes: autograd's engine needs a real device."""
    gpu = SimulatedGpu()

    def tolist(fake):
        gpu.wait("tolist")
        return fake.values_on_cpu.tolist()

    with ExitStack() as stack:
        for context in (
            patch.object(FakeTensor, "tolist", tolist),
            patch.object(torch.Tensor, "pin_memory", lambda tensor: tensor),
            patch("torch.cuda.amp.common.amp_definitely_not_available", lambda: False),
            patch("torch.cuda.is_bf16_supported", lambda **_: True),
            patch("radi.models.acceleration._gpu_has_bf16", lambda: True),
            sdpa_kernel(SDPBackend.MATH),
            torch.no_grad(),
            gpu,
        ):
            stack.enter_context(context)
        yield gpu


class AttentionCalls(TorchFunctionMode):
    """`obstacles` has, for each call, what would leave a GPU only the math kernel.

    They are the checks of torch's sdp_utils for the memory-efficient kernel, which takes masks.
    """

    def __init__(self):
        super().__init__()
        self.obstacles = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is torch.nn.functional.scaled_dot_product_attention:
            self.obstacles.append(_obstacles(*args, **(kwargs or {})))
        return func(*args, **(kwargs or {}))


def _obstacles(query, key, value, attn_mask=None, *others, enable_gqa=False, **more):
    parts = (query, key, value)
    grouped = enable_gqa and attn_mask is None  # The flash kernel takes those.
    trivial = key.shape[-2] == 1  # No kernel is slow at that.
    met = {
        "four dimensions": all(part.ndim == 4 for part in parts),
        "one batch size": len({len(part) for part in parts}) == 1,
        "one number of heads": grouped or len({part.shape[1] for part in parts}) == 1,
        "no empty sequence": all(part.shape[-2] for part in parts),
        "heads a multiple of 8 wide": all(part.shape[-1] % 8 == 0 for part in parts),
        "last strides of 1": all(part.stride(-1) == 1 for part in parts),
        "a mask's last stride of 1": attn_mask is None or attn_mask.stride(-1) == 1 or trivial,
    }
    return [condition for condition, holds in met.items() if not holds]


def moved(model):
    """`model.to` cannot move a fake tensor twice, as it would one that two towers share."""
    for module in model.modules():
        for tensors in (module._parameters, module._buffers):
            tensors |= {name: value.to(GPU) for name, value in tensors.items() if value is not None}
    return model


def _on_gpu(value):
    device = value.fake_device if isinstance(value, FakeTensor) else value
    return isinstance(device, torch.device) and device.type == "cuda"


def _on_cpu(value):
    if isinstance(value, FakeTensor):
        return value.values_on_cpu
    return CPU if isinstance(value, torch.device) else value


def _copies_between_devices(func, args, kwargs):
    """Or, which also blocks, selects by a mask."""
    if func is aten._to_copy.default:
        moves = "device" in kwargs and _on_gpu(kwargs["device"]) != _on_gpu(args[0])
        return moves and not kwargs.get("non_blocking")
    if func is aten.copy_.default:
        return _on_gpu(args[0]) != _on_gpu(args[1]) and args[1].ndim > 0
    indices = args[1] if func.overloadpacket in _INDEXING else ()
    return any(at is not None and (not _on_gpu(at) or at.dtype == torch.bool) for at in indices)
