"""Answers from a masked diffusion model: prompt, unmask, cut at the first end token."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from radi.config.bundled import RECIPES
from radi.config.recipes import load_config
from radi.config.schema import Config
from radi.console import Progress, notice
from radi.data.records import Example
from radi.errors import RadiError
from radi.generation.prompts import Fitted, fit_prompt, question_prompt
from radi.generation.writing import Output
from radi.models.masked.architectures import kind_of
from radi.models.masked.backbone import Backbone
from radi.models.masked.loader import Device, fine_tuned_backbone, load_backbone
from radi.models.masked.sampler import blocks_of, check_decoding, prompt_limit, unmask_batch
from radi.models.masked.storage import FAMILY, FineTune, find_fine_tune, model_settings, run_family
from radi.models.masked.vocabulary import Vocabulary
from radi.runs.fingerprint import derive_seed, weights_fingerprint
from radi.runs.folder import RunFolder

# The paper's 512 masks and 128 steps take half a minute for an answer of three words.
_CANVAS_FOR_AN_ANSWER, _STEPS_FOR_AN_ANSWER = 64, 16


def is_masked_model(name: str | Path) -> bool:
    """Whether a MODEL is a masked backbone or a fine-tune of one. No weights are read."""
    path = Path(name).expanduser()
    try:
        if (run := RunFolder(path)).exists():
            return run_family(run) == FAMILY
        if path.is_file():
            return find_fine_tune(path) is not None
        settings = model_settings(str(name))
    except (RadiError, OSError):
        return False
    return settings.get("family") == FAMILY or kind_of(settings) is not None


def stored_config(name: str | Path) -> Config | None:
    """The settings that a fine-tune was trained with; None for a bare backbone."""
    fine_tune = find_fine_tune(name)
    return fine_tune.config if fine_tune else None


def default_config(name: str | Path) -> Config:
    """A fine-tune's own settings; for a bare backbone, those that suit its size."""
    if config := stored_config(name):
        return config
    small = kind_of(model_settings(str(name))) == "encoder"
    config = load_config(str(RECIPES / ("spread-cpu.yaml" if small else "spread.yaml")))
    config.model.pretrained = str(name)
    if not small:
        config.masked.gen_length, config.masked.steps = _CANVAS_FOR_AN_ANSWER, _STEPS_FOR_AN_ANSWER
    return config


def open_fine_tune(name: str, weights: str) -> FineTune | None:
    """With `ema` or `raw` weights. A model folder has one kind, and is taken for `ema`."""
    if (fine_tune := find_fine_tune(name, weights)) is None:
        return None
    origin = fine_tune.origin
    if weights == "raw" and origin["weights"] != weights:
        raise RadiError(
            f"{name}: holds only the {origin['weights']} weights; for eval.weights={weights}, "
            "name the run folder or a checkpoint"
        )
    if RunFolder(Path(name).expanduser()).exists() and "trained_to" not in origin:
        notice(f"{name}: using its checkpoint of step {origin['step']:,}.")
    return fine_tune


def fitted_prompt(example: Example, vocabulary: Vocabulary, instruction: str, limit: int) -> Fitted:
    """The same for training and for answering."""
    return fit_prompt(example, lambda e: vocabulary.prompt(question_prompt(e, instruction)), limit)


def require_tokenizer(backbone: Backbone, name: str) -> None:
    if backbone.vocabulary.tokenizer is None:
        raise RadiError(f"{name}: has no tokenizer files; copy them beside its weights")


class BackboneWriter:
    """A `Generator` on a loaded backbone. The counters grow as it writes."""

    def __init__(self, backbone: Backbone, config: Config) -> None:
        check_decoding(backbone.kind, config.masked)
        self.backbone, self.config = backbone, config
        self._limit = prompt_limit(backbone, config.masked)
        self.model_calls = 0
        """Passes of the model, counted for each example that they carry."""
        self.generated_tokens = 0

    def write(self, examples: Sequence[Example]) -> list[Output]:
        outputs = []
        for prompt, history in self._unmask(examples):
            answer = self.backbone.vocabulary.text(history[-1])
            outputs.append(Output([answer], [answer], prompt.passages_read, prompt.truncated))
        return outputs

    def trace(self, examples: Sequence[Example]) -> list[list[str]]:
        """For each example, its canvas after each step, with `_` for a mask."""
        draft = self.backbone.vocabulary.draft
        return [list(map(draft, history)) for _, history in self._unmask(examples)]

    def _unmask(self, examples: Sequence[Example]) -> list[tuple[Fitted, list[list[int]]]]:
        config, vocabulary = self.config, self.backbone.vocabulary
        prompts = [
            fitted_prompt(example, vocabulary, config.qa.instruction, self._limit)
            for example in examples
        ]
        order = sorted(range(len(prompts)), key=lambda at: -len(prompts[at].token_ids))
        size, histories = config.masked.batch_size, dict[int, Any]()
        with Progress("Answering", len(order)) as progress:
            for chosen in (order[start : start + size] for start in range(0, len(order), size)):
                history, calls = unmask_batch(
                    self.backbone,
                    [prompts[at].token_ids for at in chosen],
                    [vocabulary.query(examples[at].query) for at in chosen],
                    [derive_seed(config.seed, examples[at].query) for at in chosen],
                    config.masked,
                )
                histories.update(zip(chosen, history.transpose(0, 1).tolist(), strict=True))
                self.model_calls += calls * len(chosen)
                self.generated_tokens += config.masked.gen_length * len(chosen)
                if len(order) > size:
                    progress.advance(len(chosen))
        return [(prompt, histories[at]) for at, prompt in enumerate(prompts)]


class MaskedWriter(BackboneWriter):
    """The writer of a MODEL. `identity` says which weights it holds."""

    def __init__(self, name: str | Path, config: Config, device: Device = None) -> None:
        settings, name = config.masked, str(name)
        blocks_of(settings)  # Before a long download.
        fine_tune = open_fine_tune(name, config.eval.weights)
        if fine_tune:
            backbone = fine_tuned_backbone(fine_tune, name, device, settings.precision)
        else:
            backbone = load_backbone(name, device, settings.precision)
        require_tokenizer(backbone, name)
        super().__init__(backbone, config)
        self.identity = _identity(name, backbone, fine_tune)
        if settings.prefix_cache or settings.threshold is not None:
            self.identity["approximate"] = True
            notice("Approximate decoding: a prefix cache or a threshold can change the answers.")


def _identity(name: str, backbone: Backbone, fine_tune: FineTune | None) -> dict[str, Any]:
    identity = {
        "name": Path(name).expanduser().resolve().name if Path(name).exists() else name,
        "backbone": backbone.kind,
        "precision": str(backbone.network.dtype).removeprefix("torch."),
        "fingerprint": weights_fingerprint(backbone.network.parameters()),
    }
    if fine_tune:
        identity |= {key: fine_tune.origin[key] for key in ("step", "weights")}
    return identity
