"""Loading Transformers models and tokenizers: quietly, strictly, and without running their code."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

from radi.data.hub import model_folder
from radi.errors import RadiError, first_line

SMALL_FILES = ("*.json", "*.txt", "*.jinja", "*.model", "*.spm")
NO_HUB_KERNELS: dict[str, Any] = {"use_kernels": False}
"""On a GPU, transformers would otherwise download kernels and run their code."""


@contextmanager
def loading(name: str | Path, remedy: str = "get it again") -> Iterator[None]:
    """Silence the library, and turn whatever it raises into one line about `name`."""
    transformers.logging.disable_progress_bar()
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise RadiError(f"{name}: does not fit the GPUs' memory; free or add some") from error
    except Exception as error:  # Each file's parser has errors of its own.
        raise RadiError(f"{name}: does not load ({first_line(error)}); {remedy}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def whole_model(name: str) -> Path:
    """Its folder, with one copy of its weights: as safetensors where it has them."""
    folder = model_folder(name, [*SMALL_FILES, "model*.safetensors"])
    if any(folder.glob("*.safetensors")):
        return folder
    return model_folder(name, [*SMALL_FILES, "pytorch_model*.bin"])


def load_with_tokenizer(
    name: str | Path, folder: Path, class_name: str, new_head: bool = False, **placement: Any
) -> tuple[Any, Any]:
    """The network, in evaluation mode, and its tokenizer. A `new_head` may lack its weights."""
    with loading(name):
        network, report = getattr(transformers, class_name).from_pretrained(
            folder, output_loading_info=True, trust_remote_code=False, **NO_HUB_KERNELS, **placement
        )
    needed = network.base_model_prefix if new_head else ""
    absent = (key for key in report["missing_keys"] if key.startswith(needed))
    missing = sorted(key for key in absent if "pooler" not in key)
    if missing:
        raise RadiError(f"{name} lacks weights such as {missing[0]}; is it the right model?")
    return network.eval(), load_tokenizer(name, folder)


def load_tokenizer(name: str | Path, folder: Path) -> Any:
    with loading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise RadiError(f"{name} has no tokenizer files; copy them beside its weights")
    return tokenizer


def plain_tokenizer(tokenizer: Any) -> Tokenizer:
    """Without added tokens, so that "<mask>" in a user's text is only text."""
    described = json.loads(tokenizer.backend_tokenizer.to_str())
    described |= {"added_tokens": [], "padding": None, "truncation": None}
    return Tokenizer.from_str(json.dumps(described))
