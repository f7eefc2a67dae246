"""Guidance toward the words of the retrieved passages."""

from dataclasses import dataclass

import torch

import radi


class Grounded(radi.Guidance):
    @dataclass
    class Settings:
        weight: float = 1.0  # sample.grounded.weight

    bonus = None

    def adjust(self, logits, step):
        if step.number == 1:
            texts = [" ".join(p.text for p in example.passages) for example in step.examples]
            words = [set(text.lower().replace(".", " ").split()) for text in texts]
            tokens = [token.strip().lower() for token in step.tokens]
            self.bonus = torch.tensor([[token in own for token in tokens] for own in words])
        return logits + self.settings.weight * self.bonus[:, None]
