"""Reading a T5, Flan-T5 or BART: its architecture, its tokenizer, and its weights by our names."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor

from radi.data.hub import model_folder, revision_of
from radi.errors import RadiError
from radi.models.genie.pretrained.transformer import ACTIVATIONS, Architecture
from radi.models.genie.subwords import SubwordSettings

_T5_ATTENTION = {"query": "q", "key": "k", "value": "v", "out": "o"}
_BART_ATTENTION = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "out": "out_proj"}
_BART_POSITION_OFFSET = 2
_ARTICLE = "\u2581a"


@dataclass(frozen=True)
class Settings(SubwordSettings):
    architecture: Architecture

    def __post_init__(self) -> None:
        size = self.architecture
        limits = {"genie.embedding_width": size.width, "genie.frozen_layers": size.encoder_layers}
        if not size.is_t5:
            limits["source_length"] = limits["target_length"] = size.positions - 1
        self.refuse_above(limits)


class Backbone(NamedTuple):
    architecture: Architecture
    tokenizer: Tokenizer
    weights: dict[str, Tensor]
    revision: str | None
    """The hub's commit; None for a local folder."""


def read_backbone(name: str, revision: str | None = None) -> Backbone:
    from radi.data.pretrained import SMALL_FILES, load_with_tokenizer, plain_tokenizer

    folder = model_folder(name, [*SMALL_FILES, "model*.safetensors"], revision)
    network, loaded = load_with_tokenizer(name, folder, "AutoModelForSeq2SeqLM", dtype="float32")
    config = network.config
    weights = _t5_weights(network) if config.model_type == "t5" else _bart_weights(network)
    weights |= {
        "vectors": network.get_input_embeddings().weight,
        "denoiser.output_vectors": network.lm_head.weight,
    }
    weights = {key: value.detach() for key, value in weights.items()}
    described = json.loads(plain_tokenizer(loaded).to_str())
    _add_article(described["model"], weights)
    architecture = _architecture(config, len(weights["vectors"]))
    if architecture.activation not in ACTIVATIONS:
        raise RadiError(
            f"{name}: radi lacks its activation {architecture.activation}; name another"
        )
    tokenizer = Tokenizer.from_str(json.dumps(described))
    return Backbone(architecture, tokenizer, weights, revision_of(name, folder))


def _add_article(pieces: dict[str, Any], weights: dict[str, Tensor]) -> None:
    """T5 spells the word "a" as a bare space and a letter, and the space would become filler."""
    if pieces["type"] != "Unigram":
        return
    ids = {piece: index for index, (piece, _) in enumerate(pieces["vocab"])}
    if _ARTICLE in ids or not {"\u2581", "a", "\u2581A", "\u2581an"} <= ids.keys():
        return
    # Just above the two pieces that it replaces, so that other words are split as before.
    score = sum(pieces["vocab"][ids[piece]][1] for piece in _ARTICLE) + 1e-6
    pieces["vocab"].append([_ARTICLE, score])
    for table, similar in (("vectors", "\u2581A"), ("denoiser.output_vectors", "\u2581")):
        row = weights[table][[ids[similar], ids["\u2581an"]]].mean(0, keepdim=True)
        weights[table] = torch.cat([weights[table][: len(ids)], row])


def _architecture(config: Any, vocabulary: int) -> Architecture:
    if config.model_type == "t5":
        scaled = getattr(config, "scale_decoder_outputs", config.tie_word_embeddings)
        own = {
            "heads": config.num_heads,
            "head_width": config.d_kv,
            "feed_forward": config.d_ff,
            "encoder_layers": config.num_layers,
            "decoder_layers": config.num_decoder_layers,
            "activation": config.dense_act_fn,
            "gated": config.is_gated_act,
            "norm_eps": config.layer_norm_epsilon,
            "positions": config.relative_attention_num_buckets,
            "max_distance": config.relative_attention_max_distance,
            "input_scale": 1.0,
            "output_scale": config.d_model**-0.5 if scaled else 1.0,
            "start_id": config.pad_token_id,
            "opening": [],
        }
    else:
        own = {
            "heads": config.decoder_attention_heads,
            "head_width": config.d_model // config.decoder_attention_heads,
            "feed_forward": config.decoder_ffn_dim,
            "encoder_layers": config.encoder_layers,
            "decoder_layers": config.decoder_layers,
            "activation": config.activation_function,
            "gated": False,
            "norm_eps": 1e-5,
            "positions": config.max_position_embeddings,
            "max_distance": 0,
            "input_scale": config.d_model**0.5 if config.scale_embedding else 1.0,
            "output_scale": 1.0,
            "start_id": config.decoder_start_token_id,
            "opening": [config.bos_token_id],
        }
    return Architecture(
        config.model_type, vocabulary, config.d_model, end_id=config.eos_token_id, **own
    )


def _t5_weights(network: Any) -> dict[str, Tensor]:
    modules = {}
    for ours, stack in (("encoder", network.encoder), ("denoiser", network.decoder)):
        modules[f"{ours}.positions"] = stack.block[0].layer[0].SelfAttention.relative_attention_bias
        modules[f"{ours}.norm"] = stack.final_layer_norm
        for at, block in enumerate(stack.block):
            *attentions, last = block.layer
            dense = dict(last.DenseReluDense.named_children())
            parts = {
                "expand": dense.get("wi", dense.get("wi_0")),
                "gate": dense.get("wi_1"),
                "contract": dense["wo"],
                "feed_forward_norm": last.layer_norm,
            }
            kinds = (("attention", "SelfAttention"), ("cross", "EncDecAttention"))
            for (kind, theirs), part in zip(kinds, attentions, strict=False):
                parts[f"{kind}_norm"] = part.layer_norm
                for role, letter in _T5_ATTENTION.items():
                    parts[f"{kind}.{role}"] = part.get_submodule(f"{theirs}.{letter}")
            modules |= {f"{ours}.layers.{at}.{key}": part for key, part in parts.items() if part}
    return _parameters(modules)


def _bart_weights(network: Any) -> dict[str, Tensor]:
    modules, weights = {}, {}
    for ours, stack in (("encoder", network.model.encoder), ("denoiser", network.model.decoder)):
        weights[f"{ours}.positions.weight"] = stack.embed_positions.weight[_BART_POSITION_OFFSET:]
        modules[f"{ours}.norm"] = stack.layernorm_embedding
        for at, layer in enumerate(stack.layers):
            names = {"expand": "fc1", "contract": "fc2", "feed_forward_norm": "final_layer_norm"}
            for kind, theirs in (("attention", "self_attn"), ("cross", "encoder_attn")):
                if hasattr(layer, theirs):
                    names[f"{kind}_norm"] = f"{theirs}_layer_norm"
                    for role, name in _BART_ATTENTION.items():
                        names[f"{kind}.{role}"] = f"{theirs}.{name}"
            modules |= {f"{ours}.layers.{at}.{k}": layer.get_submodule(v) for k, v in names.items()}
    return weights | _parameters(modules)


def _parameters(modules: dict[str, Any]) -> dict[str, Tensor]:
    return {
        f"{name}.{kind}": weight
        for name, module in modules.items()
        for kind, weight in module.named_parameters()
    }
