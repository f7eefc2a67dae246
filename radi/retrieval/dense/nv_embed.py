"""NV-Embed, the one encoder whose own code radi runs, and only where the user says so.

The consent is an environment variable and not a key, since a model folder or a recipe from
someone else can set any key.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from radi.data.hub import model_folder
from radi.errors import RadiError, first_line
from radi.retrieval.dense.layout import read_settings

if TYPE_CHECKING:
    import torch

CONSENT = "RADI_TRUST_REMOTE_CODE"
HUB_NAME = "nvidia/NV-Embed-v2"
POOLING = "latent-attention"
PREFIXES = {
    "query": "Instruct: Given a question, retrieve passages that answer the question\nQuery: ",
    "passage": "",
}

_BATCH_TEXTS, _LONGEST_INPUT = 8, 4096


def is_nv_embed(folder: Path) -> bool:
    settings = read_settings(folder / "config.json")
    return isinstance(settings, dict) and settings.get("model_type") == "nvembed"


def require_consent(name: str) -> None:
    """`$RADI_TRUST_REMOTE_CODE` must name this very model, by its hub name or its folder."""
    if name == HUB_NAME:
        raise RadiError(
            f"{name} cannot load, as its own code needs transformers 4 and radi needs 5; "
            "choose another encoder, or a folder with a copy whose code is updated"
        )
    trusted, folder = os.environ.get(CONSENT, ""), Path(name).expanduser()
    if folder.is_dir():
        named = bool(trusted) and Path(trusted).expanduser().resolve() == folder.resolve()
    else:
        named = trusted == name
    if not named:
        raise RadiError(
            f"{name} runs code from its own files, and NV-Embed is for non-commercial use only "
            f"(CC BY-NC 4.0); to accept both, set {CONSENT}={name} in the environment"
        )


class NvEmbed:
    """Its own `encode` adds the end token and keeps the instruction out of the pooling."""

    def __init__(self, name: str, prefix: str, precision: str) -> None:
        import torch
        import transformers

        from radi.data.pretrained import NO_HUB_KERNELS

        require_consent(name)
        folder = model_folder(name, ["*.json", "*.model", "*.py", "model*.safetensors"])
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        self._name, self._prefix = name, prefix
        try:
            self._network: Any = transformers.AutoModel.from_pretrained(
                folder, dtype=dtype, trust_remote_code=True, **NO_HUB_KERNELS
            ).eval()
        except Exception as error:  # It is not radi's code, and may raise anything.
            raise self._failure(error) from error

    def to(self, device: torch.device) -> NvEmbed:
        self._network.to(device)
        return self

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        import torch

        parts = []
        for start in range(0, len(texts), _BATCH_TEXTS):
            batch = list(texts[start : start + _BATCH_TEXTS])
            try:
                with torch.no_grad():
                    vectors = self._network.encode(
                        batch, instruction=self._prefix, max_length=_LONGEST_INPUT
                    )
            except Exception as error:
                raise self._failure(error) from error
            parts.append(torch.nn.functional.normalize(vectors.float(), dim=-1).cpu().numpy())
        return np.concatenate(parts)

    def _failure(self, error: Exception) -> RadiError:
        return RadiError(
            f"the code of {self._name} failed ({first_line(error)}); it needs the packages einops "
            "and datasets, and was written for transformers 4; else choose another encoder"
        )
