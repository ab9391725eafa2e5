import numpy as np
import pytest

from barcast.market.double_bottom import is_double_bottom


def through(*levels, bars=42):
    return 1.1 + 0.01 * np.interp(np.linspace(0, 1, bars), np.linspace(0, 1, len(levels)), levels)[None]


@pytest.mark.parametrize("bars", [20, 42, 100])
def test_a_noisy_w_is_one_at_any_length_and_price(bars):
    prices = through(1, 0, 0.7, 0.1, 0.9, bars=bars) + np.random.default_rng(0).normal(0, 5e-4, (20, bars))
    assert is_double_bottom(prices).all()
    assert is_double_bottom(2000 * prices + 5).all()


@pytest.mark.parametrize(
    "levels",
    [(0, 1, 0, 1, 0), (1, 0, 1), (1, 0, 0, 0, 1), (0, 1), (1, 0), (0, 0), (3, 2, 2.5, 0, 1)],
    ids=["M", "V", "U", "rise", "fall", "still", "lower low"],
)
def test_other_shapes_are_not(levels):
    assert not is_double_bottom(through(*levels)).any()


def test_it_is_rare_in_random_walks():
    walks = np.random.default_rng(0).normal(size=(20_000, 42)).cumsum(axis=1)
    assert 0.002 < is_double_bottom(walks).mean() < 0.02
