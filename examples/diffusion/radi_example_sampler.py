"""DDIM with a share of fresh noise (arXiv 2010.02502, equations 12 and 16)."""

from dataclasses import dataclass

import radi


class NoisyDDIM(radi.Sampler):
    @dataclass
    class Settings:
        eta: float = 0.5  # sample.noisy-ddim.eta: 0 is DDIM, and 1 the ancestral sampler.

    def step(self, x_t, x0, start, end, noise):
        implied_noise = (x_t - start.alpha * x0) / start.sigma
        fresh = self.settings.eta**2 * (1 - start.snr / end.snr)
        return end.alpha * x0 + end.sigma * (
            (1 - fresh) ** 0.5 * implied_noise + fresh**0.5 * noise
        )
