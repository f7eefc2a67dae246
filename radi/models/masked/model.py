"""The `masked` family. In training, part of the answer's canvas is masked, and never the prompt."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_layers import GradientCheckpointingLayer

from radi.config.bundled import RECIPES
from radi.config.recipes import load_config
from radi.config.schema import Config
from radi.console import warn
from radi.data.records import Example
from radi.errors import RadiError, import_extra
from radi.models.base import Batch, Collator, Device, Loss, Model, set_dropout, tied_weights
from radi.models.footprint import Footprint
from radi.models.generator import Generator
from radi.models.masked.adapters import add_adapters, is_adapter
from radi.models.masked.architectures import architecture_of, kind_of
from radi.models.masked.backbone import Backbone
from radi.models.masked.examples import AnswerCollator
from radi.models.masked.generator import MaskedGenerator
from radi.models.masked.loader import (
    TOKENIZER_FILES,
    answering_backbone,
    backbone_settings,
    lora_of,
    open_backbone,
    published_in_bf16,
    skeleton,
    stock_weights,
    stored_backbone,
    tokenizer_files,
    weights_folder,
)
from radi.models.masked.sampler import check_canvas, check_decoding
from radi.models.storage import Storage
from radi.models.training_setup import TrainingSetup
from radi.store import StoredModel, write_folder
from radi.tasks.training_data import TrainingData

# The paper's 512 masks and 128 steps take half a minute for an answer of three words.
_CANVAS_FOR_AN_ANSWER, _STEPS_FOR_AN_ANSWER = 64, 16
_QUESTION_TOKENS, _USUAL_PASSAGE, _CHARACTERS_A_TOKEN = 64, 600, 4


class _Setup(TrainingSetup):
    generates_in_place = True

    def check(self, config: Config) -> list[str]:
        start, rank = _start(config), config.masked.tuning.lora_rank
        check_decoding(architecture_of(backbone_settings(start), start.name).kind, config.masked)
        lora = lora_of(start)
        if lora and lora["rank"] != rank:
            raise RadiError(
                f"{start.name} has LoRA adapters, and training goes on with them; "
                f"set masked.tuning.lora_rank={lora['rank']}"
            )
        if rank:
            import_extra("peft", "lora")
        return []

    def check_init(self, config: Config) -> None:
        """`check` has opened it, but fetched no weights."""
        start = _start(config)
        lora = lora_of(start)
        if lora:
            start = open_backbone(lora["base"])
        if start.bare:
            weights_folder(start.name)

    def initial_model(self, config: Config, examples: Sequence[Example]) -> Model:
        return self.resumed_model(config, _start(config))

    def resumed_model(self, config: Config, stored: StoredModel) -> Model:
        """A backbone, or a fine-tune of one, gets the adapters that it lacks."""
        tuning, train = config.masked.tuning, config.train
        # Weights that are trained or sharded need float32; those under adapters can stay halved.
        halved = tuning.lora_rank and train.precision == "bf16" and train.strategy != "fsdp"
        backbone = stored_backbone(stored, "cpu", "auto" if halved else "fp32")
        model = _model_of(stored, config, backbone)
        if tuning.lora_rank and not model.lora:
            model.lora = {"base": stored.name, "rank": tuning.lora_rank, "alpha": tuning.lora_alpha}
            torch.manual_seed(config.seed)
            add_adapters(model.network, tuning.lora_rank, tuning.lora_alpha)
        if tuning.freeze_embeddings:
            model.network.get_input_embeddings().requires_grad_(False)
        return model

    def footprint(self, config: Config, data: TrainingData) -> Footprint:
        """From the shapes alone, as a backbone may take minutes to load."""
        start, masked, retrieval = _start(config), config.masked, config.retrieval
        architecture = architecture_of(backbone_settings(start), start.name)
        network = skeleton(architecture)
        shapes = [m.weight.shape for m in network.base_model.modules() if isinstance(m, nn.Linear)]
        widths, count = sum(map(sum, shapes)), network.num_parameters()
        trained = count
        if masked.tuning.lora_rank:
            trained = masked.tuning.lora_rank * widths
        elif masked.tuning.freeze_embeddings:
            trained -= network.get_input_embeddings().weight.numel()
        if config.train.gradient_checkpointing:
            layers = network.config.num_hidden_layers
            widths = widths // layers + layers * network.config.hidden_size
        characters = retrieval.top_k * (retrieval.chunk_characters or _USUAL_PASSAGE)
        tokens = masked.gen_length + _QUESTION_TOKENS + characters // _CHARACTERS_A_TOKEN
        tokens = min(tokens, masked.context_length or architecture.context_length or tokens)
        logits = 2 * masked.gen_length * network.config.vocab_size
        return Footprint(
            count,
            trained,
            True,
            lambda: 4 * (tokens * widths + logits),
            frozen_in_bf16=lambda: bool(masked.tuning.lora_rank) and published_in_bf16(start),
        )


class _Storage(Storage):
    def load(self, stored: StoredModel, config: Config, device: Device) -> Model:
        if stored.bare and kind_of(stored.description) == "encoder":
            warn(
                f"{stored.name} is a masked language model, which needs fine-tuning to answer; run "
                f"radi train spread-cpu {shlex.quote(f'model.pretrained={stored.name}')} "
                "data.train_path=TRAINING_QUESTIONS data.path=QUESTIONS"
            )
        backbone = answering_backbone(stored, device, config.masked.precision)
        return _model_of(stored, config, backbone)

    def save(self, stored: StoredModel, folder: Path, card: str | None, compact: bool) -> None:
        if compact:
            raise RadiError("--compact is not for masked models; LoRA makes small ones")
        write_folder(folder, stored, stock_weights(stored), card)

    def card_facts(self, stored: StoredModel) -> dict[str, Any]:
        masked, lora = stored.config.masked, lora_of(stored)
        check_decoding(str(kind_of(backbone_settings(stored))), masked)
        holds = "all weights"
        if lora:
            holds = f"LoRA adapters of rank {lora['rank']}, for model.lora.base in config.json"
        return {"Holds": holds, "Canvas": f"{masked.gen_length} tokens"}

    def defaults_for(self, name: str, description: dict[str, Any]) -> Config | None:
        """Settings that suit the size of a bare backbone, if this config.json describes one."""
        kind = kind_of(description)
        if kind is None:
            return None
        recipe = "spread-cpu.yaml" if kind == "encoder" else "spread.yaml"
        config = load_config(str(RECIPES / recipe))
        config.model.pretrained = name
        if kind != "encoder":
            config.masked.gen_length = _CANVAS_FOR_AN_ANSWER
            config.masked.steps = _STEPS_FOR_AN_ANSWER
        return config

    def check_use(self, stored: StoredModel, config: Config) -> None:
        if config.data.task != "qa":
            raise RadiError(
                f"{stored.name} is a masked model, which answers questions; set data.task=qa, "
                "and to train it, model.family=masked"
            )
        check_canvas(config.masked)  # Before a long download.

    def identity(self, model: Any, stored: StoredModel, config: Config) -> dict[str, Any]:
        path = Path(stored.name).expanduser()
        identity = super().identity(model, stored, config) | {
            "name": path.resolve().name if path.exists() else stored.name,
            "backbone": model.backbone.kind,
            "precision": str(model.network.dtype).removeprefix("torch."),
        }
        if config.masked.prefix_cache or config.masked.threshold is not None:
            identity["approximate"] = True
        return identity


class MaskedModel(Model):
    name = "masked"
    training_setup = _Setup()
    storage = _Storage(*TOKENIZER_FILES)

    def __init__(
        self, backbone: Backbone, dropout: float, lora: dict[str, Any] | None = None
    ) -> None:
        super().__init__()
        self.backbone, self.network, self.lora = backbone, backbone.network, lora
        set_dropout(self, dropout)

    def forward(self, batch: Batch) -> Loss:
        targets = batch["targets"]
        logits = self.backbone.read(
            batch["token_ids"], batch["attention_mask"], batch["masked"]
        ).logits
        losses = nn.functional.cross_entropy(logits, targets, reduction="none") * batch["weights"]
        ends = torch.isin(targets, targets.new_tensor(self.backbone.vocabulary.end_ids))
        return Loss(losses.sum(), {"answer": losses[~ends].sum(), "end": losses[ends].sum()})

    def blocks(self) -> list[nn.Module]:
        return [part for part in self.modules() if isinstance(part, GradientCheckpointingLayer)]

    def stored_weights(self) -> dict[str, Tensor]:
        """The adapters if there are any, else all weights, with tied ones once."""
        repeated = tied_weights(self)
        weights = {name: value for name, value in self.state_dict().items() if name not in repeated}
        return {name: value for name, value in weights.items() if is_adapter(name)} or weights

    def generator(self, config: Config) -> Generator:
        return MaskedGenerator(self.backbone, config)

    def training_collator(self, config: Config, examples: Sequence[Example]) -> Collator:
        return AnswerCollator(self.backbone, config)

    def describe(self) -> dict[str, Any]:
        return {"backbone": self.backbone.settings, "lora": self.lora}

    def files(self) -> dict[str, bytes]:
        return tokenizer_files(self.backbone)


def _model_of(stored: StoredModel, config: Config, backbone: Backbone) -> MaskedModel:
    if backbone.vocabulary.tokenizer is None:
        raise RadiError(f"{stored.name}: has no tokenizer files; copy them beside its weights")
    return MaskedModel(backbone, config.model.dropout, lora_of(stored))


def _start(config: Config) -> StoredModel:
    name = config.train.init or config.model.pretrained
    if not name:
        raise RadiError("model.family=masked fine-tunes a backbone; name one as model.pretrained")
    return open_backbone(name)
