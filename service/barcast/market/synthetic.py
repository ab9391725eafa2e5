"""Generated bars, for a first forecast, a manifest's examples and tests. They are no market's prices."""

import numpy as np

from barcast.market import clocks
from barcast.market.bars import DAY, HOUR, TIMEFRAME_SECONDS, Bars, Floats

FIRST_MONDAY_OF_2024 = 1_704_067_200
_TICKS_PER_BAR = 12


def generate_bars(
    count: int,
    *,
    seed: int = 0,
    timeframe: str = "H1",
    price: float = 1.1,
    digits: int = 5,
    start: int = FIRST_MONDAY_OF_2024,
    drift: Floats | float = 0.0,
) -> Bars:
    """A random walk on weekdays of the mt5 clock, busier in the afternoon.

    `drift` is each bar's expected move, in standard deviations of that bar.
    """
    random = np.random.default_rng(seed)
    step = TIMEFRAME_SECONDS[timeframe]
    times = start + step * np.arange(count * 7 // 5 + 4 * DAY // step + 1, dtype=np.float64)
    times = times[clocks.weekday(times) % 6 != 0][:count]
    activity = np.exp(
        0.4 * np.cos(2 * np.pi * (times % DAY / DAY - 15 / 24)) + 0.2 * random.normal(size=count)
    )
    deviation = 0.0009 * np.sqrt(step / HOUR) * activity
    ticks = random.normal(size=(count, _TICKS_PER_BAR)) / np.sqrt(_TICKS_PER_BAR)
    ticks += np.asarray(drift)[..., None] / _TICKS_PER_BAR
    path = (price * np.exp((ticks * deviation[:, None]).cumsum().reshape(ticks.shape))).round(digits)
    opens = np.concatenate(([price], path[:-1, -1]))
    highs, lows = np.maximum(opens, path.max(axis=1)), np.minimum(opens, path.min(axis=1))
    volume = (2000 * activity * random.uniform(0.8, 1.2, count)).round()
    return Bars(np.array([times, opens, highs, lows, path[:, -1], volume]))


def sample_bars() -> Bars:
    """Five weeks of hourly bars at about EURUSD's price: enough for every hourly starter model."""
    return generate_bars(600)
