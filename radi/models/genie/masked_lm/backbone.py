"""A BERT, RoBERTa or ModernBERT: reading one, and running Transformers' class of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from radi.data.hub import model_folder, revision_of
from radi.errors import RadiError
from radi.models.genie.masked_lm import attention
from radi.models.genie.masked_lm.attention import Layout, Memory, Pass
from radi.models.genie.masked_lm.lora import add_adapters
from radi.models.genie.subwords import SubwordSettings

_DECODERS = {
    "bert": "cls.predictions.decoder",
    "roberta": "lm_head.decoder",
    "modernbert": "decoder",
}
# The rest of a config.json could name code to run.
_NETWORK_KEYS = """model_type vocab_size hidden_size intermediate_size num_hidden_layers
    num_attention_heads max_position_embeddings type_vocab_size pad_token_id hidden_act
    layer_norm_eps hidden_activation classifier_activation norm_eps norm_bias attention_bias
    mlp_bias classifier_bias decoder_bias local_attention layer_types rope_parameters""".split()  # noqa: SIM905
_DROPOUT_KEYS = (
    *("hidden_dropout_prob", "attention_probs_dropout_prob"),
    *("attention_dropout", "mlp_dropout", "embedding_dropout"),
)


@dataclass(frozen=True)
class Settings(SubwordSettings):
    network: dict[str, Any]
    """The sizes in its config.json."""
    start_id: int
    end_id: int
    mask_id: int
    lora_rank: int
    draft_share: float = 0.0
    evidence_weight: float = 1.0

    def __post_init__(self) -> None:
        room = self.network["max_position_embeddings"] - self.first_position - 2
        self.refuse_above(
            {
                "genie.frozen_layers": self.network["num_hidden_layers"],
                "target_length": room // 2,
                "source_length": room - self.target_length,
            }
        )

    @property
    def first_position(self) -> int:
        return self.network["pad_token_id"] + 1 if self.network["model_type"] == "roberta" else 0


class Pretrained(NamedTuple):
    facts: dict[str, Any]
    """Its part of the `Settings`."""
    tokenizer: Tokenizer
    weights: dict[str, Tensor]
    """By their names in `Backbone`."""


def read_pretrained(name: str, revision: str | None = None) -> Pretrained:
    from radi.data.pretrained import SMALL_FILES, load_with_tokenizer, plain_tokenizer

    folder = model_folder(name, [*SMALL_FILES, "model*.safetensors"], revision)
    network, loaded = load_with_tokenizer(name, folder, "AutoModelForMaskedLM", dtype="float32")
    config = network.config.to_dict()
    ids = {
        "start_id": loaded.cls_token_id,
        "end_id": loaded.sep_token_id,
        "mask_id": loaded.mask_token_id,
    }
    if None in ids.values() or not config["tie_word_embeddings"]:
        raise RadiError(f"{name}: needs a mask token and tied word vectors; name another model")
    bias = _without_decoder(network).bias
    weights = {f"network.{key}": value for key, value in network.state_dict().items()}
    weights["output_bias"] = torch.zeros(config["vocab_size"]) if bias is None else bias.detach()
    sizes = {key: config[key] for key in _NETWORK_KEYS if key in config}
    facts = {"revision": revision_of(name, folder), "network": sizes, **ids}
    return Pretrained(facts, plain_tokenizer(loaded), weights)


class Backbone(nn.Module):
    """It ends before the product with the word vectors, which stay frozen."""

    def __init__(self, settings: Settings) -> None:
        import transformers
        from transformers.initialization import no_init_weights

        super().__init__()
        transformers.AttentionInterface.register(attention.NAME, attention.attention)
        sizes = {key: settings.network[key] for key in _NETWORK_KEYS if key in settings.network}
        sizes |= dict.fromkeys(_DROPOUT_KEYS, settings.dropout)
        config = transformers.AutoConfig.for_model(**sizes)
        with no_init_weights():
            self.network: Any = transformers.AutoModelForMaskedLM.from_config(
                config, attn_implementation=attention.NAME, trust_remote_code=False
            )
        _without_decoder(self.network)
        self.output_bias = nn.Parameter(torch.zeros(config.vocab_size))
        self._first_position = settings.first_position
        self.requires_grad_(False)
        for layer in self.layers()[settings.frozen_layers :]:
            if settings.lora_rank:
                add_adapters(layer, settings.lora_rank)
            else:
                layer.requires_grad_(True)

    @property
    def vectors(self) -> Tensor:
        return self.network.get_input_embeddings().weight

    def layers(self) -> list[nn.Module]:
        base = self.network.base_model
        return list(base.layers if hasattr(base, "layers") else base.encoder.layer)

    def forward(
        self, vectors: Tensor, positions: Tensor, layout: Layout, source: Memory | None = None
    ) -> tuple[Tensor, Memory]:
        """States (N, width) of the input `vectors` (N, width), and a source's memory."""
        reading = Pass(layout, positions, source)
        position_ids = positions[None] + self._first_position
        output = self.network(
            inputs_embeds=vectors[None], position_ids=position_ids, radi_pass=reading
        )
        return output.logits[0], reading.memory


def _without_decoder(network: Any) -> nn.Linear:
    name = _DECODERS[network.config.model_type]
    decoder = network.get_submodule(name)
    network.set_submodule(name, nn.Identity())
    return decoder
