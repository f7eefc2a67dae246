"""GENIE's work, done with radi's `genie` model: the plain path that the fast ones are held against.

Sources are padded to the recipe's length, all is float32, the source is encoded at every step,
and every estimate is clamped over the whole vocabulary.
"""

import torch
from torch.nn.functional import pad

from radi.diffusion.samplers import Ancestral, RowNoise, sample
from radi.runs.fingerprint import derive_seed


def fully_padded(model, batch):
    device = model.rounding_bias.device
    missing = (0, model.settings.source_length - batch["source_ids"].shape[1])
    batch = batch | {name: pad(batch[name], missing) for name in ("source_ids", "source_mask")}
    return {name: v.to(device) if torch.is_tensor(v) else v for name, v in batch.items()}


@torch.no_grad()
def write(model, examples, levels, seeds, candidates=1):
    """The words of each candidate, with the noise that `model.write` draws for these seeds."""
    collator, table = model.collator(), model.words.weight
    rows = [example for example in examples for _ in range(candidates)]
    batch = fully_padded(model, collator.sampling_batch(rows, 1))

    guesses = []

    def estimate(x_t, level):
        t = torch.full((len(x_t),), level.step)
        x0 = model.denoise(x_t, t, batch["source_ids"], batch["source_mask"])
        guesses[:] = [torch.cdist(x0.flatten(0, 1), table).argmin(-1).view(x0.shape[:2])]
        return table[guesses[0]]

    noise = RowNoise([derive_seed(seed, number) for seed in seeds for number in range(candidates)])
    x_t = noise.draw(model.settings.target_length, table.shape[1]).to(table)
    sample(estimate, x_t, levels, Ancestral(), noise)
    return [collator.words(row) for row in guesses[0].tolist()]


class Trainer:
    """Tokenises at every step, and updates weights and their average a tensor at a time."""

    def __init__(self, model):
        self.model = model
        self.optimiser = torch.optim.AdamW(model.parameters(), lr=5e-5, foreach=False)
        self.averages = [weight.detach().clone() for weight in model.parameters()]

    def loss(self, examples, seed):
        (batch,) = self.model.collator().training_batches(examples, seed, [slice(None)])
        return self.model(fully_padded(self.model, batch)).total

    def step(self, examples, seed):
        self.loss(examples, seed).backward()
        self.optimiser.step()
        self.optimiser.zero_grad()
        for average, weight in zip(self.averages, self.model.parameters(), strict=True):
            average.mul_(0.9999).add_(weight.detach(), alpha=0.0001)
