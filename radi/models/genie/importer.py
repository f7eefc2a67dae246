"""Reading the checkpoint files of GENIE's trainer."""

from __future__ import annotations

import re
import warnings
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from radi.config.model import GenieConfig
from radi.config.recipes import load_config, with_settings
from radi.errors import RadiError
from radi.models.continuous.bert import ENCODER_NAMES, bert_sizes, renamed
from radi.models.continuous.tokenizer import pretrained_tokenizer
from radi.models.genie.original.model import OriginalGenie
from radi.models.genie.original.settings import Settings
from radi.store import StoredModel, check_destination, new_model_in, write_folder

_NAMES = {
    "word_embedding": "words",
    "position_embeddings": "denoiser.positions",
    "LayerNorm": "denoiser.norm",
    "time_embed.0": "denoiser.time.0",
    "time_embed.2": "denoiser.time.2",
    "input_up_proj.0": "denoiser.up.0",
    "input_up_proj.2": "denoiser.up.2",
    "output_down_proj.0": "denoiser.down.0",
    "output_down_proj.2": "denoiser.down.2",
    **{
        f"transformer_blocks.N.{theirs}": f"denoiser.layers.N.{ours}"
        for theirs, ours in {
            "norm1": "self_norm",
            "attn1.to_q": "self_attention.query",
            "attn1.to_k": "self_attention.key",
            "attn1.to_v": "self_attention.value",
            "attn1.to_out.0": "self_attention.out",
            "norm2": "cross_norm",
            "attn2.to_q": "cross_attention.query",
            "attn2.to_k": "cross_attention.key",
            "attn2.to_v": "cross_attention.value",
            "attn2.to_out.0": "cross_attention.out",
            "norm3": "feed_norm",
            "ff.net.0.proj": "expand",
            "ff.net.2": "contract",
        }.items()
    },
    **{f"passage_encoder.{theirs}": f"encoder.{ours}" for theirs, ours in ENCODER_NAMES.items()},
}
# lm_head.weight repeats the embedding table, except that EMA files leave it unaveraged.
_UNUSED = re.compile(r"lm_head\.weight|passage_encoder\.pooler\..*|(.*\.)?position_ids")
_PRETRAINING_SOURCE_LENGTH, _PRETRAINING_TARGET_LENGTH = 512, 154
_REMEDY = "give a model_checkpoint-STEP or ema_0.9999_checkpoint-STEP file of GENIE's trainer"


def read_checkpoint(
    path: Path, encoder: str, source_length: int | None = None, target_length: int | None = None
) -> OriginalGenie:
    """The model in `path`; `encoder` is the BERT that it was built on, for config and vocabulary.

    The file does not record its lengths, so those of GENIE's pre-training are the default.
    """
    weights = _weights(path)
    bert, tokenizer = bert_sizes(encoder), pretrained_tokenizer(encoder)
    sizes = _sizes(path, weights)
    claims = [(name, getattr(bert, name)) for name in bert._fields if name in sizes]
    for name, size in [*claims, ("vocabulary", max(tokenizer.get_vocab().values()) + 1)]:
        if size != sizes[name]:
            raise RadiError(
                f"--encoder {encoder} has {name.replace('_', ' ')} {size}, but {path} has "
                f"{sizes[name]}; name the BERT that the checkpoint was trained with"
            )
    for flag, length in (("--source-length", source_length), ("--target-length", target_length)):
        if length and length > bert.positions:
            raise RadiError(
                f"{flag} {length} is more than the positions in {path}; "
                f"give {bert.positions} or less"
            )
    settings = Settings(
        **sizes,
        heads=bert.heads,
        norm_eps=bert.norm_eps,
        source_length=source_length or min(_PRETRAINING_SOURCE_LENGTH, bert.positions),
        target_length=target_length or min(_PRETRAINING_TARGET_LENGTH, bert.positions),
        imported=True,
    )
    with torch.device("meta"):
        model = OriginalGenie(settings, tokenizer)
    expected = model.state_dict()
    for key in sorted(expected.keys() | weights.keys()):
        if key not in expected or key not in weights or expected[key].shape != weights[key].shape:
            raise _misshapen(path, key)
    model.load_state_dict(weights, assign=True)
    return model.eval()


def _misshapen(path: Path, key: str) -> RadiError:
    return RadiError(f"{path}: its weights for {key} are missing or misshapen; {_REMEDY}")


def _load(path: Path) -> Any:
    if not path.is_file():
        raise RadiError(f"{path}: {'is a folder' if path.is_dir() else 'no such file'}; {_REMEDY}")
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # Damage surfaces as nearly any kind of error.
            call = re.search(r"GLOBAL ([\w.]+)", str(error))
            if call:
                raise RadiError(
                    f"{path}: loading it would run code ({call[1]}), which radi never does; "
                    f"{_REMEDY}"
                ) from error
            raise RadiError(
                f"{path}: is cut short, damaged or not a PyTorch file; copy it again, or {_REMEDY}"
            ) from error


def _weights(path: Path) -> dict[str, Tensor]:
    content = _load(path)
    theirs = content.get("model_dict") if isinstance(content, dict) else None
    if not isinstance(theirs, dict):
        raise RadiError(f"{path}: has no model_dict, so it is not GENIE's; {_REMEDY}")
    weights = {}
    for key, value in theirs.items():
        if _UNUSED.fullmatch(str(key)):
            continue
        name = "rounding_bias" if key == "lm_head.bias" else renamed(str(key), _NAMES)
        if name is None or not isinstance(value, Tensor):
            raise RadiError(f"{path}: holds {key!r}, which is no weight of GENIE's; {_REMEDY}")
        if not value.isfinite().all():
            raise RadiError(f"{path}: {key} is not finite; import an earlier checkpoint")
        weights[name] = value.float().contiguous()
    return weights


def _sizes(path: Path, weights: dict[str, Tensor]) -> dict[str, Any]:
    def shape(key: str) -> torch.Size:
        if key not in weights or weights[key].ndim != 2:
            raise _misshapen(path, key)
        return weights[key].shape

    def layers(stack: str) -> int:
        return len({key.split(".")[2] for key in weights if key.startswith(f"{stack}.layers.")})

    return {
        "vocabulary": shape("words.weight")[0],
        "embedding_width": shape("words.weight")[1],
        "positions": shape("denoiser.positions.weight")[0],
        "width": shape("denoiser.positions.weight")[1],
        "time_width": shape("denoiser.time.0.weight")[1],
        "encoder_feed_forward": shape("encoder.layers.0.expand.weight")[0],
        "encoder_layers": layers("encoder"),
        "decoder_layers": layers("denoiser"),
    }


def import_checkpoint(
    checkpoint: Path,
    encoder: str,
    out: Path,
    source_length: int | None = None,
    target_length: int | None = None,
    overwrite: bool = False,
) -> OriginalGenie:
    """Write the model of `checkpoint` to `out`, with settings that describe it."""
    check_destination(out)
    model = read_checkpoint(checkpoint, encoder, source_length, target_length)
    settings = asdict(model.settings)
    described = {
        "pretrained": None,
        **{name: settings[name] for name in ("source_length", "target_length", "dropout")},
        "genie": {
            key.name: settings[key.name] for key in fields(GenieConfig) if key.name in settings
        },
    }
    config = load_config("radi4gcr", ["retrieval.kind=none"])
    config = with_settings(config, {"model": described}, str(checkpoint))
    origin = {"imported_from": checkpoint.name}
    stored = StoredModel(model.name, config, model.describe(), origin, model.files())
    with new_model_in(out, stored.family, overwrite) as place:
        write_folder(place, stored, model.state_dict())
    return model
