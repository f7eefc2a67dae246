"""Starting both the encoder and the denoiser from the layers of a BERT.

All that BERT lacks starts at zero, so that each stack first computes about what BERT does.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from radi.config.model import PointerConfig
from radi.errors import RadiError
from radi.models.continuous.bert import bert_sizes, bert_weights
from radi.models.pointer.denoiser import Denoiser
from radi.models.pointer.encoder import SourceEncoder
from radi.models.pointer.layers import MOST_POSITIONS

_LAYER_NAMES = {
    "own.query": ["attention.query"],
    "own_keys.project": ["attention.key", "attention.value"],
    "own.out": ["attention.out"],
    "own_norm": ["attention_norm"],
    "mix.up": ["expand"],
    "mix.down": ["contract"],
    "mix_norm": ["output_norm"],
}


def check_sizes(name: str | None, size: PointerConfig) -> None:
    if name is None:
        raise RadiError("model.pointer.pretrained_layers needs a BERT as model.pretrained; set it")
    bert = bert_sizes(name)
    needed = {
        "width": bert.width,
        "heads": bert.heads,
        "feed_forward": bert.encoder_feed_forward,
        "encoder_layers": min(bert.layers, size.encoder_layers),
        "decoder_layers": min(bert.layers, size.decoder_layers),
    }
    changes = [f"model.pointer.{key}={n}" for key, n in needed.items() if getattr(size, key) != n]
    if changes:
        raise RadiError(
            f"model.pretrained={name} has other sizes than model.pointer; set {' '.join(changes)}"
        )


@torch.no_grad()
def start_from_bert(encoder: SourceEncoder, denoiser: Denoiser, name: str) -> None:
    bert = bert_sizes(name)
    shapes: dict[str, tuple[int, ...]] = {
        "words.weight": (bert.vocabulary, bert.width),
        "positions.weight": (bert.positions, bert.width),
        "segments.weight": (2, bert.width),
        "norm.weight": (bert.width,),
        "norm.bias": (bert.width,),
    }
    stacks: dict[str, SourceEncoder | Denoiser] = {"from_vector": encoder, "from_belief": denoiser}
    for stack in stacks.values():
        for parts, weight in _layer_weights(stack):
            shapes |= dict.fromkeys(parts, (len(weight) // len(parts), *weight.shape[1:]))
    weights = bert_weights(name, shapes)

    # Word vectors are centred and of unit variance; the positions take up the difference.
    words = weights["words.weight"]
    positions = torch.arange(MOST_POSITIONS).clamp(max=bert.positions - 1)
    offsets = weights["positions.weight"][positions] + weights["segments.weight"][0] + words.mean(0)
    offsets /= (words - words.mean(0)).std(1).median()
    for word_input, stack in stacks.items():
        for key, weight in stack.named_parameters():
            if "from_" in key or ".cross.out." in key:
                weight.zero_()
        nn.init.eye_(stack.get_parameter(f"{word_input}.weight"))
        entry = {f"norm.{kind}": weights[f"norm.{kind}"] for kind in ("weight", "bias")}
        stack.entry.load_state_dict(entry | {"places.weight": offsets})
        for parts, weight in _layer_weights(stack):
            weight.copy_(torch.cat([weights[part] for part in parts]))
    nn.init.eye_(denoiser.head.to_word.weight)


def _layer_weights(stack: SourceEncoder | Denoiser) -> list[tuple[list[str], Tensor]]:
    """Each weight of the stack's layers, with the names of its parts in BERT."""
    return [
        ([f"layers.{at}.{part}.{kind}" for part in parts], layer.get_parameter(f"{ours}.{kind}"))
        for at, layer in enumerate(stack.layers)
        for ours, parts in _LAYER_NAMES.items()
        for kind in ("weight", "bias")
    ]
