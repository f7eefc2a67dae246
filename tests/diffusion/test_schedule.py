from itertools import pairwise

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file
from support import shared

from radi.diffusion.schedule import DiscreteSchedule, Sqrt
from radi.registry import SCHEDULES

SCHEDULE = DiscreteSchedule(Sqrt(), 2000)


def test_the_schedule_is_genies():
    expected = load_file(shared("genie/tiny/expected.safetensors"))
    torch.testing.assert_close(SCHEDULE.betas, expected["betas"], atol=0, rtol=1e-12)
    torch.testing.assert_close(
        SCHEDULE.alpha_squared, expected["alphas_cumprod"], atol=0, rtol=1e-12
    )


@pytest.mark.parametrize("steps", [2, 3, 100, 2000, 8000])
@pytest.mark.parametrize("name", SCHEDULES.built_in)
def test_every_step_adds_noise_until_little_signal_is_left(name, steps):
    schedule = DiscreteSchedule(SCHEDULES[name](), steps)
    assert ((schedule.betas > 0) & (schedule.betas < 1)).all()
    assert 0 < schedule.alpha_squared[-1] < 1e-3


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(2, 2000))
@example(1999)
@example(2000)
def test_levels_fall_evenly_from_the_last_step_to_the_first(count):
    steps = [level.step for level in SCHEDULE.levels(count)]
    strides = {start - end for start, end in pairwise(steps)}
    assert (len(steps), steps[0], steps[-1]) == (count, 1999, 0)
    assert 1 <= min(strides) >= max(strides) - 1


def test_a_single_level_is_pure_noise():
    [level] = SCHEDULE.levels(1)
    assert (level.step, level.alpha**2) == (1999, pytest.approx(2.0204e-7, rel=1e-4))


def test_the_linear_schedule_has_ddpms_betas():
    betas = DiscreteSchedule(SCHEDULES["linear"](), 1000).betas[:-1]
    torch.testing.assert_close(
        betas, torch.linspace(1e-4, 0.02, 1000)[:-1].double(), atol=3e-4, rtol=0
    )
