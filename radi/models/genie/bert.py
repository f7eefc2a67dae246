"""Starting the encoder from a pre-trained BERT."""

from __future__ import annotations

from torch import nn

from radi.config.model import ModelConfig
from radi.errors import RadiError
from radi.models.bert import bert_sizes, bert_weights
from radi.models.genie.settings import Settings, new_settings


def settings_around_bert(name: str, config: ModelConfig) -> Settings:
    """The settings of `config`, which must agree with the BERT that gives the encoder."""
    bert, genie = bert_sizes(name), config.genie
    needed = {key: getattr(bert, key) for key in ("width", "heads", "encoder_feed_forward")}
    needed["encoder_layers"] = min(bert.layers, genie.encoder_layers)
    changes = [f"model.genie.{key}={n}" for key, n in needed.items() if getattr(genie, key) != n]
    if changes:
        raise RadiError(
            f"model.pretrained={name} has other sizes than model.genie; "
            f"set {' '.join(changes)}, or model.pretrained=null"
        )
    return new_settings(config, bert.vocabulary, bert.positions, bert.norm_eps)


def start_from_bert(encoder: nn.Module, name: str) -> None:
    """Give `encoder` the embeddings and first layers of a BERT."""
    shapes = {key: value.shape for key, value in encoder.state_dict().items()}
    encoder.load_state_dict(bert_weights(name, shapes))
