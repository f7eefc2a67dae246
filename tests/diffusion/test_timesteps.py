import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from radi.diffusion.timesteps import LossAwareTimesteps, UniformTimesteps

STEPS = torch.arange(4)
GRID = (torch.arange(10_000, dtype=torch.float64) + 0.5) / 10_000


def having_seen(*rounds):
    timesteps = LossAwareTimesteps(4)
    for losses in rounds:
        timesteps.observe(STEPS, torch.tensor(losses))
    return timesteps


def test_uniform_numbers_map_to_equal_shares():
    t, weights = UniformTimesteps(4).draw(torch.tensor([0.0, 0.24, 0.25, 0.6, 0.99, 1.0]).double())
    assert (t.tolist(), weights.tolist()) == ([0, 0, 1, 2, 3, 3], [1.0] * 6)


def test_draws_stay_uniform_until_every_history_is_full():
    timesteps = having_seen(*[[1, 2, 3, 4]] * 9, [1, 2, 3, math.inf], [1, 2, 3, math.nan])
    assert timesteps.probabilities().tolist() == [0.25] * 4


def test_draws_follow_the_root_mean_square_of_the_last_ten_losses():
    timesteps = having_seen(*[[99, 0, 0, 7]] * 3, *[[1, 1, 4, 0], [7, 1, 4, 0]] * 5)
    expected = [0.999 * size / 10 + 0.001 / 4 for size in (5, 1, 4, 0)]
    assert timesteps.probabilities().tolist() == pytest.approx(expected)
    t, _ = timesteps.draw(GRID)
    assert (t.bincount() / len(GRID)).tolist() == pytest.approx(expected, abs=2e-4)


def test_weights_keep_the_mean_of_uniform_draws():
    t, weights = having_seen(*[[1, 2, 3, 9]] * 10).draw(GRID)
    assert (weights * torch.tensor([10, 0, 5, 1])[t]).mean() == pytest.approx(4, rel=1e-2)


def test_a_restored_history_continues_alike():
    original, restored = having_seen(*[[n, 2, 3, 4] for n in range(13)]), LossAwareTimesteps(4)
    state = original.state()
    original.observe(STEPS, torch.ones(4))
    restored.load_state(state)
    restored.observe(STEPS, torch.ones(4))
    assert restored.probabilities().tolist() == original.probabilities().tolist() != [0.25] * 4


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 1), st.floats(0, 9) | st.just(math.inf)), max_size=60))
def test_a_batch_is_observed_as_its_rows_would_be_one_by_one(rows):
    t = torch.tensor([step for step, _ in rows], dtype=torch.long)
    losses = torch.tensor([loss for _, loss in rows])
    together, singly = LossAwareTimesteps(2), LossAwareTimesteps(2)
    together.observe(t, losses)
    for row in zip(t[:, None], losses[:, None], strict=True):
        singly.observe(*row)
    torch.testing.assert_close(together.state(), singly.state(), rtol=0, atol=0)
