"""A causal or sequence-to-sequence Hugging Face model, prompted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from jinja2 import TemplateError
from torch import Tensor

from radi.data.constraints import NAMES
from radi.data.pretrained import load_with_tokenizer, loading, whole_model
from radi.data.records import Example, Output
from radi.models.acceleration import gains_from_bf16
from radi.models.generator import Generator
from radi.runs.devices import gpu_count
from radi.runs.fingerprint import derive_seed
from radi.tasks.base import Task
from radi.tasks.prompts import fit_prompt, without_thinking

_UNSTATED_CONTEXT = 10**9


class LocalGenerator(Generator):
    follows = NAMES  # As far as it obeys its prompt.

    def __init__(self, name: str, task: Task) -> None:
        self._task, self._settings = task, task.config.llm
        self._model, self._tokenizer = _load(name, self._settings.precision)
        self._chat = bool(self._tokenizer.chat_template)
        self._causal = not self._model.config.is_encoder_decoder
        # A sampled example owns its seed only when it is alone in its batch.
        self.batch_size = 1 if self._settings.temperature else self._settings.batch_size

    def generate_batch(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        prompts = [fit_prompt(example, self._encode, self._room()) for example in examples]
        torch.manual_seed(derive_seed(self._task.config.seed, examples[0].query))
        written = self._generate([prompt.token_ids for prompt in prompts])
        replies = self._tokenizer.batch_decode(written, skip_special_tokens=True)
        counts = (written != self._tokenizer.pad_token_id).sum(1).tolist()
        return [
            Output(
                self._task.read_reply(without_thinking(reply), self._chat),
                prompt.passages_read,
                prompt.truncated,
                generated_tokens=count,
                model_calls=written.shape[1],
                at_limit=count >= self._settings.max_new_tokens
                and self._task.would_go_on(reply, self._chat),
            )
            for prompt, reply, count in zip(prompts, replies, counts, strict=True)
        ]

    def _room(self) -> int:
        """The tokens that a prompt may take."""
        config = self._model.config.get_text_config()
        stated = getattr(config, "max_position_embeddings", None) or _UNSTATED_CONTEXT
        context = self._settings.context or min(stated, self._tokenizer.model_max_length)
        return context - self._settings.max_new_tokens if self._causal else context

    def _encode(self, example: Example) -> list[int]:
        prompt, tokenizer = self._task.prompt(example), self._tokenizer
        if not self._chat:
            return tokenizer(prompt.plain(), verbose=False)["input_ids"]
        options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
        try:
            text = tokenizer.apply_chat_template(prompt.messages(), **options)
        except TemplateError:  # Some templates have no system turn.
            merged = prompt._replace(system="", user=f"{prompt.system}\n\n{prompt.user}")
            text = tokenizer.apply_chat_template(merged.messages(), **options)
        return tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]

    @torch.inference_mode()
    def _generate(self, prompts: list[list[int]]) -> Tensor:
        tokenizer, settings = self._tokenizer, self._settings
        side = "left" if self._causal else "right"
        batch = tokenizer.pad({"input_ids": prompts}, padding_side=side, return_tensors="pt")
        sampling = {"temperature": settings.temperature, "top_k": 0, "top_p": 1.0}
        written = self._model.generate(
            **batch.to(self._model.device),
            max_new_tokens=settings.max_new_tokens,
            # Whatever the checkpoint suggests: a penalty would fall on the concepts themselves.
            num_beams=1,
            repetition_penalty=1.0,
            no_repeat_ngram_size=0,
            do_sample=settings.temperature > 0,
            pad_token_id=tokenizer.pad_token_id,
            **(sampling if settings.temperature else {}),
        )
        return written[:, batch["input_ids"].shape[1] if self._causal else 1 :]


def _load(name: str, precision: str) -> tuple[Any, Any]:
    folder = whole_model(name)
    on_gpu = gpu_count() > 0
    fast = precision == "auto" and gains_from_bf16("cuda" if on_gpu else "cpu")
    with loading(name, "name a causal or sequence-to-sequence model without code of its own"):
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    model, tokenizer = load_with_tokenizer(
        name,
        folder,
        "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM",
        dtype=torch.bfloat16 if fast else torch.float32,
        device_map="auto" if on_gpu else None,
    )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return model, tokenizer
