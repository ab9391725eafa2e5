"""Whole-series measures for the baselines. Each value depends on its own bar and earlier ones only."""

import numpy as np

from barcast.market import clocks, indicators
from barcast.market.bars import DAY, HOUR, Bars, Floats, History, Integers
from barcast.market.inputs import ATR_BARS
from barcast.trading.costs import broker_times

LEAST_FIT_BARS = 500
MOST_FIT_BARS = 30_000
"""About five years of H1. It bounds the time that a long file takes."""

_BLOCK = 256
"""Short enough that decay ** -_BLOCK fits a float64 for any decay from 0.1."""
_STILL = 1e-9
"""Of the price: the least volatility, so that a run of equal prices divides by no zero."""


def origins(span: range) -> Integers:
    """Each bar of `span` is forecast at the close of the bar before it."""
    return np.arange(span.start - 1, span.stop - 1)


def usable_fit(fit: range) -> range | None:
    """The newest bars of `fit` that have a whole ATR behind them, or None if there are too few."""
    usable = range(max(fit.start, ATR_BARS + 1, fit.stop - MOST_FIT_BARS), fit.stop)
    return usable if len(usable) >= LEAST_FIT_BARS else None


def true_ranges(bars: Bars) -> Floats:
    ranges = np.concatenate((bars.high[:1] - bars.low[:1], indicators.true_range(bars)))
    return np.maximum(ranges, _STILL * bars.close)


def rolling_atr(bars: Bars, period: int = ATR_BARS) -> Floats:
    """At each bar; with the default period, the ATR of the window that ends there."""
    sums = np.convolve(true_ranges(bars), np.ones(period))[: len(bars)]
    return sums / np.minimum(np.arange(1, len(bars) + 1), period)


def ewma(values: Floats, decay: float) -> Floats:
    """s[t] = decay * s[t-1] + (1 - decay) * values[t], as a cumulative sum in each block."""
    growth = decay ** -np.arange(1.0, _BLOCK + 1)
    blocks = np.pad(values, (0, -len(values) % _BLOCK)).reshape(-1, _BLOCK)
    sums = (1 - decay) * (blocks * growth).cumsum(axis=1)
    carried = [values[0]]
    for total in sums[:-1, -1].tolist():
        carried.append((carried[-1] + total) / growth[-1])
    return ((sums + np.array(carried)[:, None]) / growth).ravel()[: len(values)]


def hours(times: Floats) -> Integers:
    return (times % DAY // HOUR).astype(np.int64)


def recent_past(history: History) -> Floats:
    """`[bars, 10]`: the hour and weekday, then recent moves, ranges and the bar's shape, in ATRs."""
    bars, times = history.bars, broker_times(history)
    index = np.arange(len(bars))
    moves = [bars.close - bars.close[np.maximum(index - lag, 0)] for lag in (1, 2, 6, 24)]
    ranges = [rolling_atr(bars, period) for period in (1, 6, 24)]
    in_atrs = np.array([*moves, *ranges, 2 * bars.close - bars.high - bars.low]) / rolling_atr(bars)
    return np.column_stack((hours(times), clocks.weekday(times), *in_atrs))
