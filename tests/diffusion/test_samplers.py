from itertools import pairwise

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from radi.diffusion.samplers import (
    RowNoise,
    posterior_mean,
    posterior_variance,
    reverse_variance,
    sample,
    transition_variance,
)
from radi.diffusion.schedule import DiscreteSchedule, Level, Sqrt
from radi.registry import SAMPLERS

SCHEDULE = DiscreteSchedule(Sqrt(), 2000)
X0, NOISE = torch.randn(2, 3, 5, 8, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
seeded = settings(derandomize=True, deadline=None)


def falling_levels(count):
    steps = st.sets(st.integers(0, 1999), min_size=count, max_size=count)
    return steps.map(lambda chosen: [SCHEDULE.level(t) for t in sorted(chosen, reverse=True)])


def noised(level):
    return level.alpha * X0 + level.sigma * NOISE


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-10, rtol=0)


@seeded
@given(falling_levels(2))
def test_ddim_with_the_true_x0_stays_on_the_forward_path(levels):
    start, end = levels
    assert_same(SAMPLERS["ddim"]().step(noised(start), X0, start, end, None), noised(end))


@seeded
@given(falling_levels(2))
def test_an_ancestral_step_lands_on_the_forward_marginal(levels):
    start, end = levels
    signal = posterior_mean(start.alpha * X0, X0, start, end)
    noise_kept = posterior_mean(start.sigma, 0.0, start, end)
    assert_same(signal, end.alpha * X0)
    assert_same(noise_kept**2 + posterior_variance(start, end), end.sigma**2)


@seeded
@given(falling_levels(3))
def test_one_jump_equals_two_steps(levels):
    start, middle, end = levels
    halfway = posterior_mean(NOISE, X0, start, middle)
    assert_same(posterior_mean(halfway, X0, middle, end), posterior_mean(NOISE, X0, start, end))
    carried = posterior_mean(1.0, 0.0, middle, end) ** 2 * posterior_variance(start, middle)
    assert_same(carried + posterior_variance(middle, end), posterior_variance(start, end))


def test_beta_is_the_variance_between_neighbours_only():
    steps = list(pairwise(SCHEDULE.levels(2000)))
    for variance in (transition_variance, reverse_variance):
        assert_same([variance(*step) for step in steps], SCHEDULE.betas[1:].flip(0).tolist())
    start, end = SCHEDULE.levels(2)
    assert reverse_variance(start, end) == pytest.approx(end.sigma**2, rel=1e-6)


def test_a_level_keeps_its_signal_to_noise_ratio():
    assert Level.from_snr(Level(0.6, 0.8).snr) == pytest.approx((0.6, 0.8, 0, None))


def draw_from_two_points(sampler, temperature=1.0, seeds=range(500)):
    """Sample data that is +1 three times in four and else -1, with its exact denoiser."""

    def estimate(x_t, level):
        log_odds = torch.tensor(3.0).log() + 2 * level.alpha * x_t / level.sigma**2
        return (log_odds / 2).tanh()

    first, noise = (
        RowNoise(seeds).draw(1, 4),
        RowNoise([s + 999 for s in seeds], [temperature] * len(seeds)),
    )
    return sample(estimate, first, SCHEDULE.levels(30), SAMPLERS[sampler](), noise)


@pytest.mark.parametrize("sampler", ["ancestral", "ddim", "dpm-solver++"])
def test_an_exact_denoiser_gives_back_the_data_distribution(sampler):
    x0 = draw_from_two_points(sampler)
    assert (x0.abs() > 0.99).float().mean() > 0.98
    assert (x0 > 0).float().mean() == pytest.approx(0.75, abs=0.04)


def test_a_low_temperature_favours_the_commoner_value():
    x0 = draw_from_two_points("ancestral", temperature=0.3, seeds=range(100))
    assert (x0 > 0).float().mean() > 0.9


def test_a_rows_noise_depends_on_its_seed_alone():
    together, alone = RowNoise([5, 2**63 - 1, 7]), RowNoise([7])
    first, second = together.draw(200, 50), together.draw(200, 50)
    assert torch.equal(first[2, :9], alone.draw(9, 50)[0])
    assert torch.equal(second[2], alone.draw(200, 50)[0])
    rows = torch.cat([first, second]).flatten(1)
    torch.testing.assert_close(rows.cov(), torch.eye(6), atol=0.05, rtol=0)


def test_dpm_solver_is_of_second_order_where_ddim_is_of_first():
    """Gaussian data of variance 4 has an exact denoiser, and a flow that only rescales."""

    def spread(level):
        return (4 * level.alpha**2 + level.sigma**2) ** 0.5

    def error(sampler, steps):
        levels = [Level.from_snr(snr) for snr in torch.logspace(-2, 2, steps).tolist()]

        def estimate(x_t, level):
            return 4 * level.alpha / spread(level) ** 2 * x_t

        x0 = sample(estimate, NOISE, levels, SAMPLERS[sampler](), RowNoise([]))
        last = x0 / estimate(1, levels[-1])
        return (last - NOISE * spread(levels[-1]) / spread(levels[0])).norm()

    assert error("ddim", 41) / error("ddim", 81) == pytest.approx(2, abs=0.2)
    assert error("dpm-solver++", 41) / error("dpm-solver++", 81) == pytest.approx(4, abs=0.8)
    assert error("dpm-solver++", 11) < error("ddim", 41)


def test_fresh_noise_forgets_the_latent_and_the_earlier_estimates():
    levels, seen = DiscreteSchedule(Sqrt(), 100).levels(3, 0.8, 0.2), []

    def estimate(x_t, level):
        seen.append(x_t.item())
        return torch.full_like(x_t, [4.0, 2.0, 7.0][len(seen) - 1])

    start = torch.full((1, 1, 1), 9.0)
    x0 = sample(estimate, start, levels, SAMPLERS["fresh-noise"](), RowNoise([0], [0.0]))
    assert seen == pytest.approx([9, 4 * levels[1].alpha, 2 * levels[2].alpha])
    assert x0.item() == 7
