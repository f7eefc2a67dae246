"""What local and remote language models share: the prompt for a task, and reading the reply."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from radi.config.schema import Config
from radi.data.records import Example
from radi.generation.prompts import Prompt, few_shot_prompt, question_prompt


@dataclass
class Asking:
    config: Config
    shots: Sequence[Example] = ()

    def prompt(self, example: Example) -> Prompt:
        instruction = self.config.llm.instruction
        if self.config.data.task == "qa":
            question = question_prompt(example, instruction or self.config.qa.instruction)
            return Prompt("", question, "Answer:")
        return few_shot_prompt(example, self.shots, instruction)

    def answer(self, reply: str, chat: bool) -> str:
        """A chat model's whole answer to a question; else the first line, as models run on."""
        reply = re.sub(r"(?s)^\s*<think>.*?(</think>|$)", "", reply)
        if chat and self.config.data.task == "qa":
            return " ".join(reply.split())
        reply = re.sub(r"^\s*\**(Sentence|Answer):\**", "", reply).strip()
        line = reply.partition("\n")[0].strip()
        return re.sub(r'^"([^"]*)"$', r"\1", line)
