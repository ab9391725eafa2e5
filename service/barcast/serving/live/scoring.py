"""Score one symbol's forecasts as the bars that they were about arrive.

Workers hand in their forecasts late and in any order, so nothing here depends on that order.
"""

from operator import itemgetter
from typing import NamedTuple

import numpy as np

from barcast.market.bars import Floats
from barcast.repository.versions import ModelVersion
from barcast.wire.replies import BAND_NAMES, Answer

HORIZONS = (1, 6, 24)
SUMS = (
    "forecasts",
    "error",
    "no_change_error",
    "bands",
    "inside_50",
    "inside_90",
    "directions",
    "direction_hits",
)

TIME, IN_SHADOW, ARRIVED_AT, VERSION_KEY, _ATR, _LAST_CLOSE, _CHANCE_UP, _PRICES = range(8)
"""A forecast's columns. From _PRICES on they are `[BAND_NAMES, HORIZONS]`, NaN if not made or once scored."""
WIDTH = _PRICES + len(BAND_NAMES) * len(HORIZONS)

_KEPT_BARS = 128
"""How far one worker may lag behind another. An older forecast is taken for replayed history."""
_at_horizons = itemgetter(*(horizon - 1 for horizon in HORIZONS))


class Series(NamedTuple):
    closes: Floats
    """`[2, bars]`: the times and closes of the newest window."""
    forecasts: Floats
    """`[rows, WIDTH]`, for those bars. A scored one stays, to mark its bar as taken."""


NEW_SERIES = Series(np.zeros((2, 1)), np.zeros((0, WIDTH)))


class Tally(NamedTuple):
    in_shadow: bool
    version_key: int
    horizon: int
    sums: list[float]
    """In the order of SUMS."""


def version_key(version: ModelVersion) -> int:
    """As much of its digest as a float holds. A number would pass to other files published under it."""
    return int(version.digest[:13], 16)


def forecast_row(head: list[float], answer: Answer) -> list[float]:
    """`head` is the columns up to the last close, and is extended."""
    head.append(answer.get("probability_up", np.nan))
    forecast: dict[str, list[float]] = answer.get("forecast", {})  # type: ignore[assignment]
    for name in BAND_NAMES:
        prices = forecast.get(name, ())
        if len(prices) >= HORIZONS[-1]:
            head += _at_horizons(prices)
        else:
            head += [prices[h - 1] if h <= len(prices) else np.nan for h in HORIZONS]
    return head


def first_of_their_bars(series: Series, rows: Floats) -> Floats:
    """Leaves out a second forecast for one bar and role, and any made after a later bar had arrived."""
    new, known = rows[:, None], series.forecasts
    repeats = (new[..., TIME] == known[:, TIME]) & (new[..., IN_SHADOW] == known[:, IN_SHADOW])
    overtaken = (new[..., TIME] < known[:, TIME]) & (new[..., ARRIVED_AT] > known[:, ARRIVED_AT])
    return rows[~(repeats | overtaken).any(axis=1) & (rows[:, TIME] >= series.closes[0, 0])]


def advance(series: Series, rows: Floats, windows: list[Floats]) -> tuple[Series, list[Tally]]:
    """Add `rows`, and score whatever the windows, each like `Series.closes`, now decide."""
    rows = np.concatenate((series.forecasts, rows))
    windows = [series.closes, *windows]
    moves = np.full((len(rows), len(HORIZONS)), np.nan)
    for window in windows:
        moves = np.where(np.isnan(moves), _moves(rows[:, TIME], *window), moves)

    prices = rows[:, _PRICES:].reshape(len(rows), len(BAND_NAMES), len(HORIZONS))
    predicted = (prices - rows[:, _LAST_CLOSE, None, None]).swapaxes(0, 1)
    lean = predicted[BAND_NAMES.index("close")].copy()
    lean[:, 0] = np.where(np.isnan(rows[:, _CHANCE_UP]), lean[:, 0], rows[:, _CHANCE_UP] - 0.5)
    sums = _sums(predicted, lean, moves, rows[:, _ATR, None])
    tallies = []
    for in_shadow, key in set(map(tuple, rows[:, (IN_SHADOW, VERSION_KEY)].tolist())):
        own = (rows[:, IN_SHADOW] == in_shadow) & (rows[:, VERSION_KEY] == key)
        totals, awaited = sums[:, own].sum(axis=1).T.tolist(), ~np.isnan(lean[own]).all(axis=0)
        tallies += [
            Tally(bool(in_shadow), int(key), h, totals[i]) for i, h in enumerate(HORIZONS) if awaited[i]
        ]

    decided = ~np.isnan(moves)
    rows[:, _PRICES:][np.tile(decided, len(BAND_NAMES))] = np.nan
    rows[decided[:, 0], _CHANCE_UP] = np.nan
    newest = max(windows, key=lambda window: window[0, -1])[:, -_KEPT_BARS:]
    return Series(newest, rows[rows[:, TIME] >= newest[0, 0]]), tallies


def _moves(origins: Floats, times: Floats, closes: Floats) -> Floats:
    """`[origins, HORIZONS]`, NaN where unknown. Both ends are of one window, as brokers' prices differ."""
    at = times.searchsorted(origins).clip(max=len(times) - 1)
    padded = np.concatenate((closes, np.full(HORIZONS[-1], np.nan)))
    return padded[at[:, None] + HORIZONS] - np.where(times[at] == origins, closes[at], np.nan)[:, None]


def _sums(predicted: Floats, lean: Floats, moves: Floats, atr: Floats) -> Floats:
    """`[SUMS, rows, HORIZONS]`. Every comparison with NaN is false, so what is unknown adds nothing."""
    p05, p25, median, p75, p95 = predicted
    error = np.abs(median - moves) / atr
    scored = ~np.isnan(error)
    return np.array(
        (
            scored,
            np.where(scored, error, 0),
            np.where(scored, np.abs(moves) / atr, 0),
            ~np.isnan(p05 + moves),
            (p25 <= moves) & (moves <= p75),
            (p05 <= moves) & (moves <= p95),
            np.abs(lean * moves) > 0,
            lean * moves > 0,
        )
    )
