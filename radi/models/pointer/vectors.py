"""Word vectors, put together from the vectors of their word pieces."""

from __future__ import annotations

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F

from radi.data.hub import model_file
from radi.errors import RadiError
from radi.models.base import Batch


class WordVectors(nn.Module):
    table: Tensor

    def __init__(self, pieces: int, width: int, frozen: bool) -> None:
        super().__init__()
        if frozen:
            self.register_buffer("table", torch.zeros(pieces, width, dtype=torch.float16))
        else:
            # Small, so that Adam's steps move a rare word; the norm below restores the scale.
            self.table = nn.Parameter(0.05 * torch.randn(pieces, width))

    def forward(self, batch: Batch) -> Tensor:
        """(words, width) for the batch's words."""
        pieces = F.embedding(batch["pieces"], self.table).to(batch["codes"].dtype)
        positions = torch.arange(len(pieces), device=pieces.device)
        summed = F.embedding_bag(positions, pieces, batch["piece_offsets"], mode="sum")
        return F.layer_norm(summed, summed.shape[-1:])


def pretrained_table(name: str) -> Tensor:
    """The word-piece vectors of a BERT-style model, centred and normalised."""
    path = model_file(name, "model.safetensors")
    with safe_open(path, framework="pt") as weights:
        names = [key for key in weights.keys() if key.endswith("word_embeddings.weight")]  # noqa: SIM118
        if not names:
            raise RadiError(f"{path}: has no word embeddings; name a BERT-style model")
        table = weights.get_tensor(names[0]).float()
    return F.layer_norm(table - table.mean(0), table.shape[-1:])
