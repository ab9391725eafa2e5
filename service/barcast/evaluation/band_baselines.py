"""Simple forecasts of the close's quantiles, which a network has to beat to be worth running."""

import numpy as np

from barcast.evaluation.series import ewma, hours, origins, recent_past, rolling_atr, true_ranges
from barcast.market.bars import DAY, TIMEFRAME_SECONDS, Bars, Floats, History, Integers
from barcast.trading.costs import broker_times
from barcast.wire.replies import QUANTILES

HORIZONS = (1, 6, 24)
"""The bars ahead at which bands are scored."""

NO_CHANGE = "No change"
ATR_BAND = "ATR(14) band"
GARCH = "GARCH(1,1)"
HOUR_EWMA = "Hour of day \N{MULTIPLICATION SIGN} EWMA"
LINEAR = "Linear quantiles"

_EWMA_DECAY = 0.97
_GARCH_BETAS = (0.5, 0.6, 0.7, 0.76, 0.82, 0.86, 0.9, 0.93, 0.95, 0.97, 0.98)
_GARCH_FILLS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
"""alpha as a share of 1 - beta, which keeps the variance stationary."""
_GARCH_FREEDOM = 5
_LINEAR_STEPS = 25
_LARGEST_INPUT_ATR = 8


def outcomes(bars: Bars, span: range) -> Floats:
    """`[rows, HORIZONS]`: the close's move in ATRs from each origin. NaN where it would leave `span`."""
    ends = origins(span)
    closes = np.pad(bars.close[: span.stop], (0, max(HORIZONS)), constant_values=np.nan)
    return (closes[ends[:, None] + HORIZONS] - closes[ends, None]) / rolling_atr(bars)[ends, None]


def baseline_bands(history: History, fit: range, scored: range) -> dict[str, Floats]:
    """By name, `[rows of scored, QUANTILES, HORIZONS]` in ATRs, fitted to the bars of `fit` alone."""
    bars, atr = history.bars, rolling_atr(history.bars)[:, None]
    whole = slice(1 - max(HORIZONS))
    moves, fit_ends, ends = outcomes(bars, fit)[whole], origins(fit)[whole], origins(scored)
    widths = {
        NO_CHANGE: atr,
        ATR_BAND: rolling_atr(bars, 14)[:, None],
        GARCH: _garch_width(bars, fit),
        HOUR_EWMA: _hourly_width(history, fit),
    }
    bands = {}
    for name, width in widths.items():
        in_atrs = width / atr
        shape = np.quantile(moves / in_atrs[fit_ends], QUANTILES, axis=0)
        bands[name] = (shape - shape[QUANTILES.index(0.5)]) * in_atrs[ends, None]
    bands[LINEAR] = _linear_bands(history, moves, fit_ends, ends)
    return bands


def _garch_width(bars: Bars, fit: range) -> Floats:
    """The deviation of the move over each horizon, by Student's t likelihood over a grid."""
    squares = np.diff(np.log(bars.close), prepend=np.log(bars.close[0])) ** 2
    seen = squares[fit.start : fit.stop]
    usual = max(float(seen.mean()), 1e-18)

    def misfit(variance: Floats) -> float:
        before = variance[fit.start - 1 : fit.stop - 1]
        tails = np.log1p(seen / before / (_GARCH_FREEDOM - 2))
        return float(np.log(before).sum() + (_GARCH_FREEDOM + 1) * tails.sum())

    # With the long-run variance fixed at `usual`, GARCH is a mix of that and an EWMA of the squares.
    smoothed = {beta: ewma(squares, beta) - usual for beta in _GARCH_BETAS}
    _, beta, fill = min(
        (misfit(usual + fill * excess), beta, fill)
        for beta, excess in smoothed.items()
        for fill in _GARCH_FILLS
    )
    persistence, ahead = beta + fill * (1 - beta), np.array(HORIZONS)
    lasting = (1 - persistence**ahead) / (1 - persistence)
    return bars.close[:, None] * np.sqrt(usual * ahead + fill * smoothed[beta][:, None] * lasting)


def _hourly_width(history: History, fit: range) -> Floats:
    """An EWMA of the true range with the day's rhythm taken out, times the rhythm of the coming bars."""
    times, ranges = broker_times(history), true_ranges(history.bars)
    hour, seen = hours(times), slice(fit.start, fit.stop)
    relative = (ranges / rolling_atr(history.bars))[seen]
    # One made-up bar of average size in each hour covers the hours in which the market is closed.
    rhythm = (np.bincount(hour[seen], relative, 24) + 1) / (np.bincount(hour[seen], minlength=24) + 1)
    starts, start_of = np.unique(times % DAY, return_inverse=True)
    coming = starts[:, None] + TIMEFRAME_SECONDS[history.timeframe] * np.arange(1, max(HORIZONS) + 1)
    ahead = np.sqrt((rhythm[hours(coming)] ** 2).cumsum(axis=1))[:, np.subtract(HORIZONS, 1)]
    return ewma(ranges / rhythm[hour], _EWMA_DECAY)[:, None] * ahead[start_of]


def _linear_bands(history: History, moves: Floats, fit_ends: Integers, ends: Integers) -> Floats:
    """Quantile regression on the hour and the recent past, by damped Newton steps on the pinball loss."""
    past = recent_past(history)
    measures = past[:, 2:].clip(-_LARGEST_INPUT_ATR, _LARGEST_INPUT_ATR)
    inputs = np.column_stack((past[:, :1] == np.arange(24), measures)).astype(np.float32)
    seen = inputs[fit_ends]
    levels = np.array(QUANTILES)
    usual, above, below = (np.quantile(moves, levels + shift, axis=0).ravel() for shift in (0, 0.03, -0.03))
    inverse_density = (above - below) / 0.06
    excess = (np.tile(moves, len(levels)) - usual).astype(np.float32)
    wanted = np.outer(seen.sum(axis=0), levels.repeat(len(HORIZONS)))
    inverse_gram = np.linalg.inv(seen.T @ seen + np.eye(seen.shape[1]))
    weights = np.zeros(wanted.shape, dtype=np.float32)
    for _ in range(_LINEAR_STEPS):
        found = seen.T @ (excess < seen @ weights).astype(np.float32)
        weights += 0.3 * inverse_density * (inverse_gram @ (wanted - found))
    return np.sort((usual + inputs[ends] @ weights).reshape(len(ends), len(levels), -1), axis=1)
