"""A dual encoder that can be trained, and saved in the form that `retrieval.encoder` reads."""

from __future__ import annotations

import shutil
from pathlib import Path

from safetensors.torch import save_file
from torch import nn

from radi.retrieval.dense.encoder import Encoder
from radi.retrieval.dense.towers import PAIR_FILE, PAIR_VERSION, Towers
from radi.runs.atomic import atomic_folder, write_json

_SENTENCE_TRANSFORMERS_FILES = (
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "*_Pooling/config.json",
    "*_Dense/config.json",
)


class DualEncoder(nn.Module):
    """Where both towers are one model, they stay one: they share their weights."""

    def __init__(self, towers: Towers) -> None:
        super().__init__()
        self.towers, self.tied = towers, towers.passage.name == towers.query.name
        self.passage, self.query = towers.passage.load(), towers.query.load()
        if self.tied:
            self.query.network = self.passage.network
            self.query.projections = self.passage.projections
        for name, weight in self.named_parameters():
            weight.requires_grad_(".pooler." not in name)  # BERT's own pooler is never used.

    def save(self, folder: Path) -> None:
        places = {"passage": "passage", "query": "passage" if self.tied else "query"}
        sides = {
            side: {"folder": places[side], "pooling": tower.pooling, "prefix": tower.prefix}
            for side, tower in self.towers._asdict().items()
        }
        with atomic_folder(folder) as partial:
            for place in set(places.values()):
                _save_encoder(getattr(self, place), partial / place)
            write_json(partial / PAIR_FILE, {"version": PAIR_VERSION, **sides})


def _save_encoder(encoder: Encoder, folder: Path) -> None:
    encoder.network.save_pretrained(folder)
    encoder.tokenizer.save_pretrained(folder)
    source = encoder.layout.folder
    for file in (file for pattern in _SENTENCE_TRANSFORMERS_FILES for file in source.glob(pattern)):
        copy = folder / file.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)
    for place, projection in zip(encoder.layout.projections, encoder.projections, strict=True):
        save_file(projection.state_dict(), folder / place.name / "model.safetensors")
