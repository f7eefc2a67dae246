"""Reading a pre-trained BERT: its sizes and its weights."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from radi.data.hub import model_file
from radi.errors import RadiError, first_line

ENCODER_NAMES = {
    "embeddings.word_embeddings": "words",
    "embeddings.position_embeddings": "positions",
    "embeddings.token_type_embeddings": "segments",
    "embeddings.LayerNorm": "norm",
    "encoder.layer.N.attention.self.query": "layers.N.attention.query",
    "encoder.layer.N.attention.self.key": "layers.N.attention.key",
    "encoder.layer.N.attention.self.value": "layers.N.attention.value",
    "encoder.layer.N.attention.output.dense": "layers.N.attention.out",
    "encoder.layer.N.attention.output.LayerNorm": "layers.N.attention_norm",
    "encoder.layer.N.intermediate.dense": "layers.N.expand",
    "encoder.layer.N.output.dense": "layers.N.contract",
    "encoder.layer.N.output.LayerNorm": "layers.N.output_norm",
}
"""BERT's modules and the encoder's, with N for the number of a layer."""

_LAYER_NUMBER = re.compile(r"\.\d+\.")


class BertSizes(NamedTuple):
    vocabulary: int
    positions: int
    width: int
    heads: int
    encoder_feed_forward: int
    layers: int
    norm_eps: float


def renamed(key: str, names: dict[str, str]) -> str | None:
    """A state-dict key under the new name of its module, if `names` has one."""
    module, _, parameter = key.rpartition(".")
    if module in names:
        return f"{names[module]}.{parameter}"
    number = _LAYER_NUMBER.search(module)
    if not number:
        return None
    name = names.get(module.replace(number[0], ".N.", 1))
    return f"{name.replace('.N.', number[0])}.{parameter}" if name else None


def bert_sizes(name: str) -> BertSizes:
    """The sizes in the `config.json` of a folder or hub model."""
    path = model_file(name, "config.json")
    remedy = "name a BERT, such as google-bert/bert-base-uncased"
    try:
        config = json.loads(path.read_bytes())
        kind = (config.get("model_type", "bert"), config.get("hidden_act", "gelu"))
        if kind != ("bert", "gelu"):
            raise RadiError(f"{path}: describes a {kind[0]} model with {kind[1]}; {remedy}")
        sizes = BertSizes(
            vocabulary=int(config["vocab_size"]),
            positions=int(config["max_position_embeddings"]),
            width=int(config["hidden_size"]),
            heads=int(config["num_attention_heads"]),
            encoder_feed_forward=int(config["intermediate_size"]),
            layers=int(config["num_hidden_layers"]),
            norm_eps=float(config.get("layer_norm_eps", 1e-12)),
        )
    except KeyError as error:
        raise RadiError(f"{path}: has no {error}; {remedy}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise RadiError(f"{path}: is not a BERT config ({first_line(error)}); {remedy}") from error
    if min(sizes) <= 0 or sizes.width % sizes.heads:
        raise RadiError(f"{path}: its sizes do not make a model; {remedy}")
    return sizes


def bert_weights(name: str, shapes: Mapping[str, Sequence[int]]) -> dict[str, Tensor]:
    """The weights that `shapes` asks for, under the names of `ENCODER_NAMES`."""
    path = _weights_file(name)
    remedy = "copy it again, or set model.pretrained to another BERT"
    weights = {}
    try:
        if path.suffix == ".safetensors":
            stored = safetensors.torch.load_file(path)
        else:
            stored = torch.load(path, map_location="cpu", weights_only=True)
        for key, value in stored.items():
            # The original BERT files call a norm's weight and bias gamma and beta.
            key = key.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")
            weights[renamed(key, ENCODER_NAMES)] = value
    except Exception as error:  # Damage surfaces as nearly any kind of error.
        raise RadiError(f"{path}: is cut short or holds more than weights; {remedy}") from error
    for key, shape in shapes.items():
        if key not in weights or weights[key].shape != tuple(shape):
            raise RadiError(f"{path}: its weights for {key} are missing or misshapen; {remedy}")
    return {key: weights[key].float() for key in shapes}


def _weights_file(name: str) -> Path:
    try:
        return model_file(name, "model.safetensors")
    except RadiError:
        with suppress(RadiError):
            return model_file(name, "pytorch_model.bin")
        raise
