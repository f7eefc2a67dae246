"""Loading a Transformers model for retrieval: quietly, strictly, and without running its code."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
import transformers

from radi.errors import RadiError, first_line

_LONGEST_INPUT = 512


def load_pretrained(folder: Path, class_name: str) -> tuple[Any, Any]:
    """The network, in float32 and evaluation mode, and its tokenizer."""
    transformers.logging.disable_progress_bar()
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        network, report = getattr(transformers, class_name).from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # Each file's parser has errors of its own.
        raise RadiError(f"{folder} does not load ({first_line(error)}); get it again") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise RadiError(f"{folder} lacks weights such as {missing[0]}; is it the right model?")
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise RadiError(f"{folder} has no tokenizer files; copy them beside its weights")
    positions = getattr(network.config, "max_position_embeddings", _LONGEST_INPUT)
    tokenizer.model_max_length = min(tokenizer.model_max_length, positions, _LONGEST_INPUT)
    tokenizer.padding_side = "right"
    return network.eval(), tokenizer


def available_devices(count: int | None) -> list[torch.device]:
    """`count` devices, or else every GPU. Without a GPU, devices are CPU workers."""
    gpus = torch.cuda.device_count()
    if not gpus:
        return [torch.device("cpu")] * (count or 1)
    if count and count > gpus:
        raise RadiError(f"retrieval.devices is {count}, but this machine has {gpus} GPUs")
    return [torch.device("cuda", number) for number in range(count or gpus)]


def local_device() -> torch.device:
    """The GPU that this process already uses, else the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")
