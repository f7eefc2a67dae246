"""The backbone that fine-tuning starts from, and what would stop it."""

from __future__ import annotations

from typing import Any

import torch

from radi.config.schema import Config
from radi.errors import RadiError, import_extra
from radi.generation.masked import require_tokenizer
from radi.models.masked.architectures import Architecture, architecture_of
from radi.models.masked.backbone import Backbone
from radi.models.masked.loader import add_adapters, load_backbone, tokenizer_files
from radi.models.masked.sampler import check_decoding
from radi.models.masked.storage import FineTune, find_fine_tune, model_settings


def first_architecture(config: Config) -> Architecture:
    """After refusing what cannot be trained. No weights are fetched."""
    name, rank = _start(config), config.masked.tuning.lora_rank
    earlier = find_fine_tune(name)
    architecture = architecture_of(
        earlier.model["backbone"] if earlier else model_settings(name), name
    )
    check_decoding(architecture.kind, config.masked)
    if earlier and (lora := earlier.model["lora"]) and lora["rank"] != rank:
        raise RadiError(
            f"{name} has LoRA adapters, and training goes on with them; "
            f"set masked.tuning.lora_rank={lora['rank']}"
        )
    if rank:
        import_extra("peft", "lora")
    return architecture


def first_backbone(
    config: Config, precision: str, origin: dict[str, Any]
) -> tuple[Backbone, FineTune]:
    """The backbone of step 0, on the CPU, and all that is stored beside its weights."""
    name, tuning = _start(config), config.masked.tuning
    backbone = load_backbone(name, "cpu", precision)
    require_tokenizer(backbone, name)
    earlier = find_fine_tune(name)
    lora = earlier.model["lora"] if earlier else None
    if tuning.lora_rank and not lora:
        lora = {"base": name, "rank": tuning.lora_rank, "alpha": tuning.lora_alpha}
        torch.manual_seed(config.seed)
        add_adapters(backbone.network, tuning.lora_rank, tuning.lora_alpha)
    model = {"backbone": backbone.settings, "lora": lora}
    return backbone, FineTune(config, model, origin, tokenizer_files(backbone))


def _start(config: Config) -> str:
    if not (name := config.train.init or config.model.pretrained):
        raise RadiError("model.family=masked fine-tunes a backbone; name one as model.pretrained")
    return name
