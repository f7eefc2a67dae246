"""The autoregressive baseline: the same examples and hits, and the next-token loss."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.initialization import no_init_weights
from transformers.modeling_outputs import BaseModelOutput

from radi.config.model import ModelConfig
from radi.config.schema import Config
from radi.data.pretrained import load_with_tokenizer, loading, whole_model
from radi.data.records import Example
from radi.errors import RadiError
from radi.models.acceleration import pack_for_bf16
from radi.models.base import Batch, Loss, Model, load_tied, set_dropout, tied_weights
from radi.models.generator import Generator
from radi.models.seq2seq.collator import IGNORED, Collator
from radi.models.storage import Storage
from radi.models.training_setup import TrainingSetup
from radi.store import SENTENCES, StoredModel

TOKENIZER = "tokenizer.zip"
"""Its files differ with its class."""
_TOKEN_IDS = ("decoder_start", "bos", "eos", "pad", "forced_bos")
"""All that is kept of a checkpoint's advice on decoding, which is for another task."""


class _Setup(TrainingSetup):
    def check(self, config: Config) -> list[str]:
        if not (config.model.pretrained or config.train.init):
            raise RadiError(
                "model.family=seq2seq fine-tunes an encoder-decoder; "
                "name one, such as model.pretrained=google/flan-t5-small"
            )
        return super().check(config)


class Seq2Seq(Model):
    training_setup = _Setup()
    storage = Storage(TOKENIZER, SENTENCES)

    def __init__(self, network: Any, tokenizer: Any, config: ModelConfig) -> None:
        super().__init__()
        self.network, self.tokenizer, self.config = network, tokenizer, config
        layers, frozen = _layers(network.get_encoder()), config.seq2seq.frozen_layers
        positions = getattr(network.config, "max_position_embeddings", None)
        for key, value, most in (
            ("seq2seq.frozen_layers", frozen, len(layers)),
            ("source_length", config.source_length, positions),
            ("target_length", config.target_length, positions),
        ):
            if most and value > most:
                raise RadiError(
                    f"model.{key}={value} is more than the model has; set {most} or less"
                )
        if frozen:
            for part in (network.get_encoder(), network.get_output_embeddings()):
                part.requires_grad_(False)
            network.get_decoder().get_input_embeddings().requires_grad_(False)
            layers[frozen:].requires_grad_(True)
        set_dropout(network, config.dropout)
        for part in network.modules():
            for name in ("dropout", "attention_dropout", "activation_dropout"):
                if isinstance(getattr(part, name, None), float):
                    setattr(part, name, config.dropout)

    @classmethod
    def create(cls, config: ModelConfig, examples: Sequence[Example]) -> Seq2Seq:
        name = str(config.pretrained)
        folder = whole_model(name)
        with loading(name, "name an encoder-decoder without code of its own"):
            described = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if not described.is_encoder_decoder:
            raise RadiError(
                f"model.pretrained={name} is a {described.model_type}; "
                "name an encoder-decoder, such as google/flan-t5-small"
            )
        network, tokenizer = load_with_tokenizer(
            name, folder, "AutoModelForSeq2SeqLM", dtype="float32"
        )
        network.generation_config = _generation_config(_token_ids(network))
        return cls(network, tokenizer, config)

    def for_fine_tuning(self, config: ModelConfig, examples: Sequence[Example]) -> Seq2Seq:
        return Seq2Seq(self.network.requires_grad_(True), self.tokenizer, config)

    def encode(self, batch: Batch) -> dict[str, Any]:
        """What the decoder reads: for each example, the states of all its pieces side by side."""
        states = self.network.get_encoder()(
            input_ids=batch["input_ids"], attention_mask=batch["attention_mask"]
        )[0]
        places = batch["places"]
        fused = states.flatten(0, 1)[places.clamp(min=0)]
        mask = (places != IGNORED).long()
        return {"encoder_outputs": BaseModelOutput(fused), "attention_mask": mask}

    def forward(self, batch: Batch) -> Loss:
        labels = batch["labels"]
        loss = self.network(**self.encode(batch), labels=labels, use_cache=False).loss
        return Loss(loss * (labels != IGNORED).sum() / batch["target_tokens"], {})

    def generator(self, config: Config) -> Generator:
        from radi.models.seq2seq.generator import Seq2SeqGenerator

        pack_for_bf16(self.network, config.sample)
        return Seq2SeqGenerator(self, config.sample, config.seed)

    def training_collator(self, config: Config, examples: Sequence[Example]) -> Collator:
        return Collator(self.tokenizer, self.config)

    def blocks(self) -> list[nn.Module]:
        return [*_layers(self.network.get_encoder()), *_layers(self.network.get_decoder())]

    def describe(self) -> dict[str, Any]:
        described = json.loads(self.network.config.to_json_string(use_diff=False))
        return {
            "network": _plain(described),
            "token_ids": _token_ids(self.network),
            "shared": tied_weights(self.network),
        }

    def files(self) -> dict[str, bytes]:
        packed = io.BytesIO()
        with TemporaryDirectory() as folder, zipfile.ZipFile(packed, "w") as archive:
            self.tokenizer.save_pretrained(folder)
            for file in sorted(Path(folder).iterdir()):
                archive.writestr(zipfile.ZipInfo(file.name), file.read_bytes())
        return {TOKENIZER: packed.getvalue()}

    def stored_weights(self) -> dict[str, Tensor]:
        """Shared weights once, under the name that their average has."""
        repeats = tied_weights(self)
        return {name: value for name, value in self.state_dict().items() if name not in repeats}

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Model:
        described = stored.description
        with loading(stored.name, "copy or export it again"), TemporaryDirectory() as folder:
            archive = zipfile.ZipFile(io.BytesIO(stored.files[TOKENIZER]))
            if any(entry.compress_type for entry in archive.infolist()):
                raise ValueError(f"radi does not compress {TOKENIZER}")
            archive.extractall(folder)
            config = transformers.AutoConfig.for_model(**_plain(described["network"]))
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                folder, config=config, trust_remote_code=False
            )
            with no_init_weights():
                network = transformers.AutoModelForSeq2SeqLM.from_config(
                    config, trust_remote_code=False, dtype=torch.float32
                )
        _tie_only(network, described["shared"])
        network.generation_config = _generation_config(described["token_ids"])
        return load_tied(cls(network, tokenizer, stored.config.model), stored.read_weights())


def _token_ids(network: Any) -> dict[str, Any]:
    return {one: getattr(network.generation_config, f"{one}_token_id") for one in _TOKEN_IDS}


def _generation_config(token_ids: dict[str, Any]) -> Any:
    ids = {f"{one}_token_id": token_ids[one] for one in _TOKEN_IDS}
    return transformers.GenerationConfig(**ids)


def _tie_only(network: nn.Module, tied: dict[str, str]) -> None:
    """A config does not say which weights are one: Flan-T5's claims more than is so."""
    named = network.named_parameters(remove_duplicate=False)
    weights = {name: nn.Parameter(torch.empty_like(weight)) for name, weight in named}
    for name in weights:
        owner, _, attribute = name.rpartition(".")
        setattr(network.get_submodule(owner), attribute, weights[tied.get(name, name)])


def _layers(stack: nn.Module) -> Any:
    return next((one for one in stack.modules() if isinstance(one, nn.ModuleList)), nn.ModuleList())


def _plain(described: dict[str, Any]) -> dict[str, Any]:
    """Without a path of this machine, or anything that could name code or a kernel to fetch."""
    return {
        name: _plain(value) if isinstance(value, dict) else value
        for name, value in described.items()
        if not (name.startswith("_") or name == "auto_map" or name.endswith("_implementation"))
    }
