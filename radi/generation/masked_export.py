"""A masked fine-tune as a folder to pass on, with a card that says what is in it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from radi.config.recipes import with_settings
from radi.config.usable import refuse_idle_keys
from radi.errors import RadiError
from radi.generation.masked import open_fine_tune
from radi.models.masked.architectures import kind_of
from radi.models.masked.sampler import check_decoding
from radi.models.masked.storage import FineTune, save_fine_tune
from radi.text.markdown import code_span

_DEFAULTS = ("seed", "retrieval.", "masked.", "qa.", "data.path", "eval.split", "eval.limit")


def export_fine_tune(
    name: str, out: Path, weights: str | None, settings: Mapping[str, Any], compact: bool
) -> FineTune:
    if compact:
        raise RadiError("--compact is not for masked models; LoRA makes small ones")
    if (fine_tune := open_fine_tune(name, weights or "ema")) is None:
        raise RadiError(f"{name}: is a bare backbone, with nothing to export; use it as it is")
    refuse_idle_keys(settings, _DEFAULTS)
    fine_tune.config = with_settings(fine_tune.config, settings, "settings")
    check_decoding(str(kind_of(fine_tune.model["backbone"])), fine_tune.config.masked)
    save_fine_tune(out, fine_tune, _card(fine_tune))
    return fine_tune


def _card(fine_tune: FineTune) -> str:
    config, origin, lora = fine_tune.config, fine_tune.origin, fine_tune.model["lora"]
    facts = {
        "Started from": Path(config.train.init or str(config.model.pretrained)).name,
        "Holds": f"LoRA adapters of rank {lora['rank']}" if lora else "all weights",
        "Weights": origin["weights"],
        "Step": origin["step"],
        "Data": Path(origin["data"]).name,
        "Canvas": f"{config.masked.gen_length} tokens",
        "Seed": config.seed,
        "Versions": ", ".join(f"{name} {version}" for name, version in origin["versions"].items()),
    }
    lines = [
        "---\nlibrary_name: radi\npipeline_tag: question-answering\ntags: [diffusion]\n---\n",
        "# A masked diffusion model that answers from retrieved passages\n",
        '```sh\nradi answer THIS_FOLDER "YOUR QUESTION" retrieval.corpus=YOUR_DOCUMENTS\n```\n',
        *(f"- {name}: {code_span(value)}" for name, value in facts.items()),
        "\n`config.json` has every setting. The backbone's licence applies to this folder.",
        *(["The backbone itself is loaded from `model.lora.base` in that file."] if lora else []),
    ]
    return "\n".join(lines) + "\n"
