"""The `genie` family: Gaussian diffusion of word embeddings, conditioned on an encoded source."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from radi.config.model import ModelConfig
from radi.config.schema import Config, SampleConfig
from radi.console import notice
from radi.data.corpus import corpus_files
from radi.data.hub import model_type
from radi.data.order import Order, RandomOrder
from radi.data.paragraphs import Paragraphs
from radi.data.records import Example
from radi.diffusion.corruption import add_noise
from radi.diffusion.rounding import best_rows, distance_bias, full_precision, row_scores
from radi.diffusion.samplers import RowNoise, neighbour_beta_variance, sample
from radi.diffusion.schedule import Level, SqrtSchedule
from radi.diffusion.timesteps import LossAwareTimesteps, UniformTimesteps
from radi.errors import RadiError
from radi.models.base import Batch, Collator, Loss, Model
from radi.models.continuous.model import FREE, Candidate, Canvas, DiffusionModel
from radi.models.continuous.tokenizer import (
    TokenCache,
    pretrained_tokenizer,
    tokenizer_from_examples,
)
from radi.models.footprint import Footprint
from radi.models.genie.collator import PairCollator, ParagraphCollator
from radi.models.genie.masked_lm.model import MaskedLmGenie
from radi.models.genie.network import (
    Denoiser,
    Encoder,
    KeysValues,
    settings_around_bert,
    start_from_bert,
)
from radi.models.genie.pretrained.model import PretrainedGenie
from radi.models.genie.settings import Settings, new_settings, training_choices
from radi.runs.checksums import remembered_fingerprint
from radi.runs.fingerprint import derive_seed, fingerprint
from radi.store import StoredModel
from radi.tasks.base import Task, TrainingData

_TIMESTEP_SAMPLERS = {"uniform": UniformTimesteps, "loss-aware": LossAwareTimesteps}
_COLLATORS = {"pairs": PairCollator, "paragraph-denoise": ParagraphCollator}
_BY_BACKBONE: dict[str, type[PretrainedGenie | MaskedLmGenie]] = {
    **dict.fromkeys(("t5", "bart"), PretrainedGenie),
    **dict.fromkeys(("bert", "roberta", "modernbert"), MaskedLmGenie),
}
_BERT_POSITIONS = 512

_MOST_TRACED_STEPS = 50
_PARAGRAPHS_FOR_A_VOCABULARY = 20_000


class SamplingState(NamedTuple):
    """What stays the same from step to step."""

    keys_values: list[KeysValues]
    visible: Tensor | None
    distance_bias: Tensor
    fixed: Tensor | None  # The canvases' token ids.
    clamp: bool


class GenieModel(DiffusionModel):
    name = "genie"
    steady_shapes = True
    denoiser: Denoiser
    reverse_variance = staticmethod(neighbour_beta_variance)

    def __init__(self, settings: Settings, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.settings, self.tokenizer = settings, tokenizer
        self.schedule = SqrtSchedule(settings.diffusion_steps)
        self.timesteps = _TIMESTEP_SAMPLERS[settings.timestep_sampler](settings.diffusion_steps)
        self.encoder = Encoder(settings)
        self.denoiser = Denoiser(settings)
        self.words = nn.Embedding(settings.vocabulary, settings.embedding_width)
        self.rounding_bias = nn.Parameter(torch.zeros(settings.vocabulary))

    @classmethod
    def create(cls, config: ModelConfig, examples: Sequence[Example]) -> DiffusionModel:
        if config.genie.pretrained:
            kind = model_type(config.genie.pretrained)
            if kind not in _BY_BACKBONE:
                raise RadiError(
                    f"model.genie.pretrained={config.genie.pretrained} is a {kind}; name a "
                    "BERT, RoBERTa or ModernBERT, or a T5, Flan-T5 or BART"
                )
            return _BY_BACKBONE[kind].create(config, examples)
        name = config.pretrained
        if not name:
            tokenizer = tokenizer_from_examples(examples, config.verbatim)
            positions = max(_BERT_POSITIONS, config.source_length, config.target_length)
            return cls(new_settings(config, tokenizer.get_vocab_size(), positions), tokenizer)
        model = cls(settings_around_bert(name, config), pretrained_tokenizer(name))
        layers = model.settings.encoder_layers
        if not model.rounding_bias.is_meta:
            start_from_bert(model.encoder, name)
        notice(
            f"The encoder starts from the first {layers} layers of {name}, and the denoiser from "
            "nothing. To start from GENIE, as the paper does, run `radi import-genie` and set "
            "train.init to its output."
        )
        return model

    @classmethod
    def from_description(cls, description: dict[str, Any], tokenizer: Tokenizer) -> DiffusionModel:
        if "pretrained" in description:
            return PretrainedGenie.from_description(description, tokenizer)
        return cls(Settings(**description), tokenizer)

    @classmethod
    def from_stored(cls, stored: StoredModel) -> DiffusionModel:
        if "network" in stored.description:
            return MaskedLmGenie.from_stored(stored)
        return super().from_stored(stored)

    def describe(self) -> dict[str, Any]:
        return asdict(self.settings)

    def for_fine_tuning(self, config: ModelConfig, examples: Sequence[Example]) -> GenieModel:
        if config.genie.prediction != self.settings.prediction:
            raise RadiError(
                f"model.genie.prediction={config.genie.prediction}, but the weights of train.init "
                f"predict otherwise; set model.genie.prediction={self.settings.prediction}"
            )
        settings = replace(self.settings, imported=False, **training_choices(config))
        with torch.device("meta"):
            model = GenieModel(settings, self.tokenizer)
        model.load_state_dict({k: v.clone() for k, v in self.state_dict().items()}, assign=True)
        return model

    def collator(self) -> PairCollator:
        return _COLLATORS[self.settings.objective](self.tokenizer, self.settings)

    def training_collator(self, config: Config, examples: Sequence[Example]) -> Collator:
        if self.settings.objective != "pairs":
            return self.collator()  # Pre-training seldom meets a paragraph twice.
        texts = {text for e in examples for text in (*e.references, *(p.text for p in e.passages))}
        return PairCollator(self.tokenizer, self.settings, TokenCache(self.tokenizer, texts))

    def order(
        self, config: Config, data: TrainingData, examples: Sequence[Example], collator: Any
    ) -> Order:
        if _pretrains(config):
            return RandomOrder(examples, config)
        return super().order(config, data, examples, collator)

    @classmethod
    def check(cls, config: Config) -> list[str]:
        notes, model = super().check(config), config.model
        if _pretrains(config) and config.retrieval.kind != "none":
            raise RadiError("pre-training does not retrieve; set retrieval.kind=none")
        if model.pretrained and not (
            model.genie.pretrained or config.train.init or _pretrains(config)
        ):
            notes.append("train.init is unset, so GENIE's pre-trained weights are not used.")
        return notes

    @classmethod
    def training_data(cls, task: Task) -> TrainingData:
        if not _pretrains(task.config):
            return task.training_data()
        path = task.config.data.path
        files = [remembered_fingerprint(file) for file in corpus_files([path])]
        return TrainingData(path, {"data": fingerprint(files), "corpus": ""})

    @classmethod
    def with_passages(
        cls, task: Task, data: TrainingData
    ) -> tuple[Sequence[Example], list[Example]]:
        if _pretrains(task.config):
            return Paragraphs(corpus_files([task.config.data.path])), []
        return task.with_passages(data)

    @classmethod
    def for_training(
        cls, config: Config, examples: Sequence[Example], resumed: StoredModel | None
    ) -> Model:
        if _pretrains(config) and not resumed:
            examples = examples[:: max(len(examples) // _PARAGRAPHS_FOR_A_VOCABULARY, 1)]
        return super().for_training(config, examples, resumed)

    @classmethod
    def footprint(cls, config: Config, data: TrainingData) -> Footprint:
        starts = (config.model.pretrained, config.model.genie.pretrained, config.train.init)
        return super().footprint(config, data)._replace(exact=any(starts))

    def blocks(self) -> list[nn.Module]:
        return [*self.encoder.layers, *self.denoiser.layers]

    def denoise(self, x_t: Tensor, t: Tensor, source_ids: Tensor, source_mask: Tensor) -> Tensor:
        """The unclamped x0 for latents (batch, length, dim) at integer steps `t` (batch,)."""
        t = torch.as_tensor(t).cpu().reshape(-1)
        output = self._output(x_t, t, {"source_ids": source_ids, "source_mask": source_mask})
        if self.settings.prediction == "x0":
            return output
        # (x_t - sigma * predicted noise) / alpha, in which the division by a tiny alpha cancels.
        return add_noise(full_precision(x_t), -output, self.schedule.alpha_squared[t])

    def forward(self, batch: Batch) -> Loss:
        t, weights = self.timesteps.draw(batch["uniform"])
        terms = self.loss_terms(batch, t)
        losses = torch.stack(list(terms.values())).sum(dim=0)
        shares = (weights / batch["global_size"]).to(losses)
        return Loss(
            total=(shares * losses).sum(),
            terms={name: (shares * term.detach()).sum() for name, term in terms.items()},
            feedback=torch.stack([t.to(losses), losses.detach()], dim=1),
        )

    def loss_terms(self, batch: Batch, t: Tensor) -> dict[str, Tensor]:
        """Each draw's unweighted terms at steps `t`: means over all positions, padding included.

        An example's draws are adjacent. They share its encoding and its rounding term.
        """
        alpha_squared, noise = self.schedule.alpha_squared_at(t), batch["diffusion_noise"]
        embedded = full_precision(self.words(batch["target_ids"]))
        x0 = embedded + self.schedule.level(0).sigma * batch["embedding_noise"]
        logits = row_scores(x0, self.words.weight, self.rounding_bias).flatten(0, 1)
        rounding = cross_entropy(logits, batch["target_ids"].flatten(), reduction="none")
        embedded, x0, rounding = (
            values.repeat_interleave(self.settings.noise_draws, dim=0)
            for values in (embedded, x0, rounding.view(len(x0), -1))
        )
        x_t = add_noise(x0, noise, alpha_squared)
        output = self._output(x_t, t, batch)
        if self.settings.prediction == "noise":
            # The predicted noise is alpha * output + sigma * x_t.
            error = add_noise(output, x_t, alpha_squared) - noise
        else:
            error = output - torch.where((t == 0)[:, None, None], embedded, x0)
        return {
            "mse": error.square().mean(dim=(1, 2)),
            "rounding": rounding.mean(dim=1),
            "prior": self.schedule.level(-1).alpha ** 2 * x0.square().mean(dim=(1, 2)),
        }

    def observe(self, feedback: Tensor) -> None:
        self.timesteps.observe(feedback[:, 0].long(), feedback[:, 1])

    def training_state(self) -> dict[str, Tensor]:
        return self.timesteps.state()

    def load_training_state(self, state: dict[str, Tensor]) -> None:
        self.timesteps.load_state(state)

    def check_sampling(self, settings: SampleConfig) -> None:
        self.levels(settings.steps)

    def sample(
        self, batch: Batch, settings: SampleConfig, seeds: Sequence[int], traced: bool = False
    ) -> list[list[Candidate]]:
        count, levels = settings.candidates, self.levels(settings.steps)
        noise = RowNoise([derive_seed(seed, number) for seed in seeds for number in range(count)])
        shown = {level.step for level in levels[:: -(-len(levels) // _MOST_TRACED_STEPS)]}
        frames: list[list[list[str]]] = []

        def read(x0: Tensor, state: SamplingState) -> list[list[str]]:
            rows = self.read_words(x0, state)
            return list(map(_filled, batch["canvases"], rows)) if batch["canvases"] else rows

        def watched(x_t: Tensor, level: Level, state: SamplingState) -> tuple[Tensor, Any]:
            x0, state = self.estimate(x_t, level, state)
            if level.step in shown:
                frames.append(read(x0, state))
            return x0, state

        x_t, state = self.begin(batch, levels[0], noise, settings.temperature)
        x0, state = sample(
            watched if traced else self.estimate,
            x_t,
            state if settings.clamp is None else state._replace(clamp=settings.clamp),
            levels,
            noise,
            sampler=settings.sampler,
            temperature=settings.temperature,
            variance=self.reverse_variance,
        )
        rows = [
            Candidate(words, steps=steps, passes=len(levels))
            for words, *steps in zip(read(x0, state), *frames, strict=True)
        ]
        return [rows[at : at + count] for at in range(0, len(rows), count)]

    def levels(self, steps: int) -> list[Level]:
        if not 1 <= steps <= self.schedule.steps:
            raise RadiError(
                f"sample.steps={steps} does not fit this model's schedule; "
                f"set it between 1 and {self.schedule.steps}"
            )
        return self.schedule.levels(steps)

    def begin(
        self, batch: Batch, level: Level, noise: RowNoise, temperature: float
    ) -> tuple[Tensor, SamplingState]:
        memory, visible = self._encode(batch)
        bias = distance_bias(self.words.weight)
        x_t = noise.draw(self.settings.target_length, self.settings.embedding_width).to(bias)
        if "fixed" in batch:
            bias = bias.masked_fill(~batch["whole_words"], -torch.inf)
        keys_values = self.denoiser.keys_values(memory)
        state = SamplingState(keys_values, visible, bias, batch.get("fixed"), self.settings.clamp)
        return temperature * x_t, state

    def estimate(
        self, x_t: Tensor, level: Level, state: SamplingState
    ) -> tuple[Tensor, SamplingState]:
        # Filled on the device: a copy from the host would wait for all earlier steps.
        t = torch.full((1,), level.step, device=x_t.device)
        x0 = self.denoiser(x_t, t, state.keys_values, state.visible)
        if self.settings.prediction == "noise":
            x0 = level.alpha * x_t - level.sigma * x0
        if state.clamp:
            x0 = full_precision(self.words(best_rows(x0, self.words.weight, state.distance_bias)))
        if state.fixed is not None:
            known = self.words(state.fixed.clamp(min=0))
            x0 = torch.where((state.fixed == FREE)[..., None], x0, known)
        return x0, state

    def read_words(self, x0: Tensor, state: SamplingState) -> list[list[str]]:
        as_genie = self.settings.imported and state.fixed is None
        bias = self.rounding_bias if as_genie else state.distance_bias
        rows = list(best_rows(x0, self.words.weight, bias).cpu())
        if state.fixed is not None:
            rows = [ids[fixed == FREE] for ids, fixed in zip(rows, state.fixed.cpu(), strict=True)]
        words = self.collator().words
        return [words(ids.tolist()) for ids in rows]

    def _encode(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """The memory, and which of it cross-attention may see."""
        ids, visible = batch["source_ids"], batch["source_mask"].bool()
        if "source_positions" in batch:
            return self.encoder.apart(ids, batch["source_positions"]), visible
        return self.encoder(ids, visible), None if self.settings.imported else visible

    def _output(self, x_t: Tensor, t: Tensor, batch: Batch) -> Tensor:
        memory, visible = self._encode(batch)
        return self.denoiser(x_t, t, [memory] * self.settings.decoder_layers, visible)


def _filled(canvas: Canvas, words: Sequence[str]) -> list[str]:
    """The canvas with `words` in its free positions."""
    free = iter(words)
    return [next(free) if word is None else word for word in canvas]


def _pretrains(config: Config) -> bool:
    return config.model.genie.objective == "paragraph-denoise"
