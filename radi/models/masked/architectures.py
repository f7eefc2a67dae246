"""A checkpoint's config.json as a stock Transformers class, so that none of its code runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import transformers

from radi.errors import RadiError, first_line

_DREAM_CONTEXT = 2048
"""By its README. Its config keeps the far longer one of the Qwen model that it started from."""

_LLADA_BLOCK = r"^model\.transformer\.blocks\.(\d+)\."
_LLADA_NAMES = {
    r"^model\.transformer\.wte\.": "model.embed_tokens.",
    r"^model\.transformer\.ln_f\.": "model.norm.",
    r"^model\.transformer\.ff_out\.": "lm_head.",
    **{
        rf"{_LLADA_BLOCK}{theirs}\.": rf"model.layers.\1.{ours}."
        for theirs, ours in {
            "q_proj": "self_attn.q_proj",
            "k_proj": "self_attn.k_proj",
            "v_proj": "self_attn.v_proj",
            "attn_out": "self_attn.o_proj",
            "ff_proj": "mlp.gate_proj",
            "up_proj": "mlp.up_proj",
            "ff_out": "mlp.down_proj",
            "attn_norm": "input_layernorm",
            "ff_norm": "post_attention_layernorm",
        }.items()
    },
}
_LLADA_AS_LLAMA = {
    "block_type": "llama",
    "activation_type": "silu",
    "layer_norm_type": "rms",
    "rope": True,
}
_LLADA_SWITCHED_OFF = (
    *("include_bias", "include_qkv_bias", "bias_for_layer_norm", "alibi"),
    *("attention_layer_norm", "input_emb_norm", "scale_logits", "clip_qkv"),
)
_DREAM_FIELDS = (
    *("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"),
    *("num_key_value_heads", "vocab_size", "rms_norm_eps", "hidden_act"),
    *("max_position_embeddings", "tie_word_embeddings"),
)


class Architecture(NamedTuple):
    kind: str
    """`llada`, `dream` or `encoder`."""
    config: Any
    network_class: Any
    tokenizer_class: Any
    context_length: int | None
    weight_names: dict[str, str] | None = None


def kind_of(settings: Mapping[str, Any]) -> str | None:
    """The kind of backbone that a config.json describes, if it is one."""
    model_type = settings.get("model_type")
    if not isinstance(model_type, str):
        return None
    if model_type.lower() in ("llada", "dream"):
        return model_type.lower()
    # Only now: it takes seconds, which radi's other models need not wait for.
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    one_way = settings.get("is_encoder_decoder") or settings.get("is_decoder")
    return "encoder" if model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES and not one_way else None


def architecture_of(settings: Mapping[str, Any], name: str) -> Architecture:
    kind = kind_of(settings)
    if kind is None:
        raise RadiError(
            f"{name}: a model of type {settings.get('model_type')} cannot fill masks; "
            "name LLaDA, Dream or a masked language model"
        )
    try:
        return {"llada": _llada, "dream": _dream, "encoder": _encoder}[kind](settings)
    except KeyError as error:
        raise RadiError(f"{name}: its config.json has no {error.args[0]}; get it again") from error
    except Exception as error:  # The config classes validate with errors of their own.
        raise RadiError(
            f"{name}: its config.json is not supported ({first_line(error)}); name another model"
        ) from error


def _llada(settings: Mapping[str, Any]) -> Architecture:
    unlike = [key for key, value in _LLADA_AS_LLAMA.items() if settings.get(key) != value]
    unlike += [key for key in _LLADA_SWITCHED_OFF if settings.get(key)]
    if unlike:
        raise ValueError(f"{unlike[0]} is {settings.get(unlike[0])}, unlike in LLaDA-8B")
    config = transformers.LlamaConfig(
        hidden_size=settings["d_model"],
        intermediate_size=settings["mlp_hidden_size"],
        num_hidden_layers=settings["n_layers"],
        num_attention_heads=settings["n_heads"],
        num_key_value_heads=settings.get("n_kv_heads") or settings["n_heads"],
        vocab_size=settings.get("embedding_size") or settings["vocab_size"],
        rms_norm_eps=settings["rms_norm_eps"],
        max_position_embeddings=settings["max_sequence_length"],
        tie_word_embeddings=settings["weight_tying"],
        **_bidirectional(settings),
    )
    return Architecture(
        "llada",
        config,
        transformers.LlamaForCausalLM,
        transformers.PreTrainedTokenizerFast,
        settings["max_sequence_length"],
        _LLADA_NAMES,
    )


def _dream(settings: Mapping[str, Any]) -> Architecture:
    for key in ("rope_scaling", "use_sliding_window"):
        if settings.get(key):
            raise ValueError(f"{key} is set, unlike in Dream-7B")
    fields = {key: settings[key] for key in _DREAM_FIELDS}
    config = transformers.Qwen2Config(**fields, **_bidirectional(settings))
    context = min(_DREAM_CONTEXT, config.max_position_embeddings)
    return Architecture(
        "dream", config, transformers.Qwen2ForCausalLM, transformers.Qwen2Tokenizer, context
    )


def _encoder(settings: Mapping[str, Any]) -> Architecture:
    config = transformers.CONFIG_MAPPING[settings["model_type"]].from_dict(dict(settings))
    network_class = transformers.MODEL_FOR_MASKED_LM_MAPPING[type(config)]
    context = getattr(config, "max_position_embeddings", None)
    return Architecture("encoder", config, network_class, transformers.AutoTokenizer, context)


def _bidirectional(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "is_causal": False,
        "use_cache": False,
        "rope_parameters": {"rope_type": "default", "rope_theta": float(settings["rope_theta"])},
        "bos_token_id": None,
        "eos_token_id": settings["eos_token_id"],
        "mask_token_id": settings["mask_token_id"],
    }
