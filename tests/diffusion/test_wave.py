from hypothesis import given, settings
from hypothesis import strategies as st

from radi.diffusion.timesteps import wave_times


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 40), st.integers(1, 70), st.integers(1, 5000))
def test_every_position_goes_from_noise_to_data_and_the_left_leads(length, steps, width):
    times = wave_times(length, steps, width)
    assert times.shape == (steps + 1, length)
    assert (times[0] == 1).all() and (times[-1] == 0).all()
    assert (times.diff(dim=0) <= 0).all()
    assert (times.diff(dim=1) >= 0).all() and (times.diff(dim=1) <= 1 / width + 1e-6).all()
