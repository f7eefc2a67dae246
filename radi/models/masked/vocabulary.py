"""Text to token ids and back, with the ids that mean mask, padding and end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, takewhile
from typing import Any

from radi.errors import RadiError
from radi.models.masked.architectures import Architecture

MASK_SHOWN = "_"
_ENDS_OF_TURN = ("<|eot_id|>", "<|im_end|>")
_STAND_IN = "RADI-USER-TURN"


@dataclass
class Vocabulary:
    tokenizer: Any
    """None for a checkpoint without one, which works on token ids alone."""
    mask_id: int
    pad_id: int
    end_ids: tuple[int, ...]
    """The first closes an answer, and the last fills the canvas after it."""
    chat: bool

    @classmethod
    def of(cls, architecture: Architecture, tokenizer: Any, name: str) -> Vocabulary:
        if architecture.kind != "encoder":
            known = tokenizer.get_added_vocab() if tokenizer is not None else {}
            turn = [known[token] for token in _ENDS_OF_TURN if token in known]
            end = architecture.config.eos_token_id
            chat = bool(tokenizer is not None and tokenizer.chat_template)
            return cls(tokenizer, architecture.config.mask_token_id, end, (*turn, end), chat)
        if tokenizer is None:
            raise RadiError(f"{name}: has no tokenizer files; copy them beside its weights")
        end = tokenizer.eos_token_id if tokenizer.sep_token_id is None else tokenizer.sep_token_id
        if tokenizer.mask_token_id is None or end is None:
            raise RadiError(
                f"{name}: its tokenizer has no mask or no end token; name another model"
            )
        pad = end if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        return cls(tokenizer, tokenizer.mask_token_id, pad, (end,), chat=False)

    def prompt(self, text: str) -> list[int]:
        """One user turn in the chat template, or else between the tokenizer's usual marks."""
        if not self.chat:
            return self._encode(text, marks=True)
        if not any(token in text for token in self._special_tokens):
            return self._encode(self._turn(text), as_text=False)
        before, _, after = self._turn(_STAND_IN).partition(_STAND_IN)
        opening, closing = (self._encode(part, as_text=False) for part in (before, after))
        return [*opening, *self._encode(text), *closing]

    def query(self, text: str) -> list[int]:
        """The question without a template. An encoder keeps the marks that it always sees."""
        return self._encode(text, marks=not self.chat) or [self.end_ids[-1]]

    def answer(self, text: str) -> list[int]:
        return self._encode(text)

    def filled(self, answer: Sequence[int], length: int) -> list[int]:
        """The finished canvas of an answer."""
        return [*answer, self.end_ids[0], *[self.end_ids[-1]] * length][:length]

    def text(self, canvas: Sequence[int]) -> str:
        """What stands before the first end token."""
        return self._decode(list(takewhile(lambda token: token not in self.end_ids, canvas)))

    def partial_text(self, canvas: Sequence[int]) -> str:
        """Like `text`, with a mark for each mask."""
        written = takewhile(lambda token: token not in self.end_ids, canvas)
        parts = [
            " ".join(MASK_SHOWN for _ in run) if masked else self._decode(list(run))
            for masked, run in groupby(written, lambda token: token == self.mask_id)
        ]
        return " ".join(" ".join(parts).split())

    def _turn(self, text: str) -> str:
        turns = [{"role": "user", "content": text}]
        return self.tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)

    def _encode(self, text: str, marks: bool = False, as_text: bool = True) -> list[int]:
        """With `as_text`, a passage that spells a special token does not become one."""
        return self.tokenizer.encode(
            text, add_special_tokens=marks, split_special_tokens=as_text, verbose=False
        )

    def _decode(self, tokens: list[int]) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=True).strip()

    @cached_property
    def _special_tokens(self) -> list[str]:
        added = self.tokenizer.added_tokens_decoder.values()
        return [token.content for token in added if token.special]
