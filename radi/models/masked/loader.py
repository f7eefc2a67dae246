"""Backbones from hub checkpoints and from fine-tunes."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors import safe_open
from tokenizers.models import BPE
from torch import Tensor

from radi.console import notice
from radi.data.hub import model_file, model_folder
from radi.data.pretrained import NO_HUB_KERNELS, SMALL_FILES, loading
from radi.errors import RadiError
from radi.models.acceleration import has_bf16
from radi.models.base import Device
from radi.models.masked.adapters import add_adapters, load_adapters, merge_adapters
from radi.models.masked.architectures import Architecture, architecture_of
from radi.models.masked.backbone import Backbone
from radi.models.masked.vocabulary import Vocabulary
from radi.runs.devices import local_device
from radi.store import CONFIG, StoredModel, open_model, parsed, run_of

_VOCABULARY_FILES = ("tokenizer.json", "vocab.json", "vocab.txt", "*.model")
_WEIGHT_FILES = "model*.safetensors"
_SHARE_OF_A_GPU_FOR_WEIGHTS = 0.7

TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")


def load_backbone(name: str | Path, device: Device = None, precision: str = "auto") -> Backbone:
    """LLaDA, Dream, a masked language model or a fine-tune of one, in evaluation mode.

    Without a `device` it takes one GPU if it fits, else all of them, else the CPU.
    """
    return stored_backbone(open_backbone(name), device, precision)


def open_backbone(name: str | Path) -> StoredModel:
    """No weights are read."""
    if run_of(name) is None and not Path(name).expanduser().is_file():
        content = model_file(str(name), CONFIG).read_bytes()
        settings = parsed({CONFIG: content}, CONFIG, json.loads, name)
        if "format_version" not in settings:
            architecture_of(settings, str(name))
    stored = open_model(name)
    if stored.family != "masked":
        raise RadiError(
            f"{name}: a {stored.family} model cannot fill masks; "
            "name LLaDA, Dream or a masked language model"
        )
    return stored


def backbone_settings(stored: StoredModel) -> dict[str, Any]:
    """The config.json of a backbone, or of the one that a fine-tune began from."""
    return stored.description if stored.bare else stored.description["backbone"]


def lora_of(stored: StoredModel) -> dict[str, Any] | None:
    """The `base`, `rank` and `alpha` of its adapters, if it has any."""
    return None if stored.bare else stored.description["lora"]


def stock_weights(stored: StoredModel) -> dict[str, Tensor]:
    """In a checkpoint, the network is one part of a larger module."""
    return {name.removeprefix("network."): value for name, value in stored.read_weights().items()}


def stored_backbone(stored: StoredModel, device: Device, precision: str) -> Backbone:
    lora = lora_of(stored)
    if lora:
        backbone = load_backbone(lora["base"], device, precision)
        with torch.random.fork_rng(devices=[]):
            add_adapters(backbone.network, lora["rank"], lora["alpha"])
        load_adapters(backbone.network, stock_weights(stored), lora["base"])
        backbone.network.eval()
        return backbone
    if precision not in ("auto", "fp32", "bf16"):
        raise RadiError(f"precision cannot be {precision!r}; it takes one of auto, fp32, bf16")
    name, settings = stored.name, backbone_settings(stored)
    architecture = architecture_of(settings, name)
    if published_in_bf16(stored):
        settings = settings | {"dtype": "bfloat16"}  # A fine-tune keeps these, and so knows too.
    placement = _placement(architecture, settings, device, precision)
    if stored.bare:
        folder = weights_folder(name)
        network = _network(architecture, name, folder, None, placement)
        return _backbone(architecture, settings, network, folder, name)
    architecture = architecture._replace(weight_names=None)
    network = _network(architecture, name, None, stock_weights(stored), placement)
    with TemporaryDirectory() as scratch:
        for file, content in stored.files.items():
            Path(scratch, file).write_bytes(content)
        return _backbone(architecture, settings, network, Path(scratch), name)


def answering_backbone(stored: StoredModel, device: Device, precision: str) -> Backbone:
    """With any adapters added to their weights, which is faster, unless those are stored in bf16.

    The sum is taken in float32, since bf16 would round small changes away.
    """
    if not lora_of(stored) or published_in_bf16(stored):
        return stored_backbone(stored, device, precision)
    settings = backbone_settings(stored)
    placement = _placement(architecture_of(settings, stored.name), settings, device, precision)
    backbone = stored_backbone(stored, device, "fp32")
    merge_adapters(backbone.network)
    for weight in backbone.network.parameters():  # Not the buffers: positions need float32.
        weight.data = weight.data.to(placement["dtype"])
    return backbone


def tokenizer_files(backbone: Backbone) -> dict[str, bytes]:
    with TemporaryDirectory() as scratch:
        backbone.vocabulary.tokenizer.save_pretrained(scratch)
        paths = (Path(scratch, file) for file in TOKENIZER_FILES)
        return {path.name: path.read_bytes() for path in paths if path.is_file()}


def weights_folder(name: str) -> Path:
    folder = model_folder(name, [*SMALL_FILES, _WEIGHT_FILES])
    if not any(folder.glob("*.safetensors")) and not any(folder.glob("pytorch_model*.bin")):
        raise RadiError(f"{name}: has no weights ({_WEIGHT_FILES}); get the whole model")
    return folder


def skeleton(architecture: Architecture) -> Any:
    """The network, with shapes but no values."""
    with torch.device("meta"), loading(architecture.kind):
        return architecture.network_class(architecture.config)


def published_in_bf16(stored: StoredModel) -> bool:
    """Of a backbone, or of the one that a fine-tune began from. It may download the weights.

    LLaDA's config.json names no dtype, so the header of its weights has to tell.
    """
    if _says_bf16(backbone_settings(stored)):
        return True
    if not stored.bare:
        lora = lora_of(stored)
        return lora is not None and published_in_bf16(open_backbone(lora["base"]))
    shards = sorted(weights_folder(stored.name).glob(_WEIGHT_FILES))
    if not shards:
        return False
    with loading(stored.name), safe_open(shards[0], "pt") as shard:
        tensors = map(shard.get_slice, shard.keys())
        # Norms and positions may be kept in float32 beside the large matrices.
        return max(tensors, key=lambda one: math.prod(one.get_shape())).get_dtype() == "BF16"


def _says_bf16(settings: Mapping[str, Any]) -> bool:
    return (settings.get("dtype") or settings.get("torch_dtype")) == "bfloat16"


def _placement(
    architecture: Architecture, settings: Mapping[str, Any], device: Device, precision: str
) -> dict[str, Any]:
    target = torch.device(device or local_device())
    on_gpu, fast = target.type == "cuda", has_bf16(target.type)
    # Weights stored in bf16 are those of large models, which would double in float32.
    halved = _says_bf16(settings)
    if precision == "bf16" and not (fast or halved):
        notice("This device has no bf16, so the backbone runs in float32.")
    wanted = precision != "fp32" and (halved or (fast and (on_gpu or precision == "bf16")))
    dtype = torch.bfloat16 if wanted else torch.float32
    if on_gpu and device is None and torch.cuda.device_count() > 1:
        room = torch.cuda.mem_get_info()[0] * _SHARE_OF_A_GPU_FOR_WEIGHTS
        if skeleton(architecture).num_parameters() * dtype.itemsize > room:
            return {"dtype": dtype, "device_map": "balanced"}
    return {"dtype": dtype, "device_map": target}


def _network(
    architecture: Architecture,
    name: str,
    folder: Path | None,
    weights: dict[str, Tensor] | None,
    placement: dict[str, Any],
) -> Any:
    with loading(name):
        network, report = architecture.network_class.from_pretrained(
            folder,
            config=architecture.config,
            state_dict=weights,
            key_mapping=architecture.weight_names,
            output_loading_info=True,
            **NO_HUB_KERNELS,
            **placement,
        )
    missing, unused = report["missing_keys"], report["unexpected_keys"]
    if missing:
        raise RadiError(
            f"{name}: lacks weights such as {min(missing)}; name a whole checkpoint, "
            "with the head that predicts masked tokens"
        )
    if unused and architecture.kind != "encoder":
        raise RadiError(f"{name}: has weights such as {min(unused)}, which radi has no use for")
    return network.eval()


def _backbone(
    architecture: Architecture, settings: dict[str, Any], network: Any, folder: Path, name: str
) -> Backbone:
    tokenizer = None
    if any(any(folder.glob(pattern)) for pattern in _VOCABULARY_FILES):
        # AutoTokenizer goes by the model's type, and a fine-tune's files hold no stock config.
        hint = {"config": architecture.config} if architecture.kind == "encoder" else {}
        with loading(name):
            tokenizer = architecture.tokenizer_class.from_pretrained(
                folder, trust_remote_code=False, **hint
            )
        if tokenizer.is_fast and isinstance(tokenizer.backend_tokenizer.model, BPE):
            # ModernBERT asks for it, though it is meant for WordPiece and drops real spaces.
            tokenizer.clean_up_tokenization_spaces = False
    vocabulary = Vocabulary.of(architecture, tokenizer, name)
    context = architecture.context_length or vocabulary.tokenizer.model_max_length
    embeddings = getattr(network.base_model, "embeddings", None)
    padding = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
    if padding is not None:
        context -= padding + 1  # RoBERTa and its kin count positions from after that one.
    return Backbone(network, vocabulary, architecture.kind, context, settings)
