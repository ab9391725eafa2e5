"""The catalogue of features that a model can ask for by name, such as `body` or `rsi:14`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from barcast.market import clocks, indicators
from barcast.market.bars import DAY, HOUR, Bars, Floats

Unit = Literal["level", "move", "volume", "plain"]
"""A level is a price; a move is a difference of prices."""

RECURSIVE_WARM_UP = 200
"""Bars after which RSI(14) and MACD(12, 26) have forgotten where their history began."""

BAR_FEATURES = (
    "body",
    "rise",
    "fall",
    "volume",
    "rsi:14",
    "cci:14",
    "atr:14",
    "macd:12:26",
    "macd_signal:12:26:9",
)
"""The inputs of st_expert, ste_flownet and samformer."""


class Source:
    """Bars, with the series that several features share worked out once."""

    def __init__(self, bars: Bars) -> None:
        self.bars = bars
        self.true_range = indicators.true_range(bars)
        self._macd: dict[tuple[int, int], Floats] = {}

    def macd(self, fast: int, slow: int) -> Floats:
        line = self._macd.get((fast, slow))
        if line is None:
            line = self._macd[fast, slow] = indicators.macd(self.bars.close, fast, slow, len(self.bars) - 1)
        return line

    def price_sum(self) -> Floats:
        """Three times the typical price."""
        return self.bars.high + self.bars.low + self.bars.close

    def weighted(self) -> Floats:
        return (self.price_sum() + self.bars.close) / 4

    def calendar(self, unit: Literal["D", "M", "Y"]) -> np.ndarray[tuple[int, ...], np.dtype[np.datetime64]]:
        return self.bars.time.astype(np.int64).astype("datetime64[s]").astype(f"datetime64[{unit}]")

    def elapsed(self, unit: Literal["D", "M"], within: Literal["M", "Y"]) -> Floats:
        return (self.calendar(unit) - self.calendar(within)).astype(np.float64)


@dataclass(frozen=True)
class _Kind:
    unit: Unit
    compute: Callable[..., Floats]
    """(source, count, *periods) -> at least the newest `count` values."""
    periods: int = 0
    warm_up: Callable[..., int] = lambda: 0


def _recursive(*periods: int) -> int:
    return max(RECURSIVE_WARM_UP, 7 * max(periods))


_CATALOGUE: dict[str, _Kind] = {
    "open": _Kind("level", lambda s, n: s.bars.open),
    "high": _Kind("level", lambda s, n: s.bars.high),
    "low": _Kind("level", lambda s, n: s.bars.low),
    "close": _Kind("level", lambda s, n: s.bars.close),
    "median": _Kind("level", lambda s, n: (s.bars.high + s.bars.low) / 2),
    "body": _Kind("move", lambda s, n: s.bars.close - s.bars.open),
    "rise": _Kind("move", lambda s, n: s.bars.high - s.bars.open),
    "fall": _Kind("move", lambda s, n: s.bars.low - s.bars.open),
    "volume": _Kind("volume", lambda s, n: s.bars.volume),
    "rsi": _Kind("plain", lambda s, n, p: indicators.rsi(s.bars.close, p, n), 1, _recursive),
    "cci": _Kind("plain", lambda s, n, p: indicators.cci(s.price_sum(), p, n), 1, lambda p: p - 1),
    "atr": _Kind("move", lambda s, n, p: indicators.sma(s.true_range, p, n), 1, lambda p: p),
    "macd": _Kind("move", lambda s, n, fast, slow: s.macd(fast, slow), 2, _recursive),
    "macd_signal": _Kind(
        "move", lambda s, n, f, slow, p: indicators.sma(s.macd(f, slow), p, n), 3, _recursive
    ),
    "sma_weighted": _Kind("level", lambda s, n, p: indicators.sma(s.weighted(), p, n), 1, lambda p: p - 1),
    "std_weighted": _Kind("move", lambda s, n, p: indicators.std_dev(s.weighted(), p, n), 1, lambda p: p - 1),
    "hour": _Kind("plain", lambda s, n: s.bars.time % DAY // HOUR),
    "day_of_week": _Kind("plain", lambda s, n: clocks.weekday(s.bars.time)),
    "day_of_month": _Kind("plain", lambda s, n: s.elapsed("D", "M") + 1),
    "day_of_year": _Kind("plain", lambda s, n: s.elapsed("D", "Y")),
    "month": _Kind("plain", lambda s, n: s.elapsed("M", "Y") + 1),
}


@dataclass(frozen=True)
class Feature:
    unit: Unit
    warm_up: int
    """Bars needed before the first value."""
    compute: Callable[..., Floats]
    periods: tuple[int, ...]


@cache
def feature_named(name: str) -> Feature:
    stem, *texts = name.split(":")
    kind = _CATALOGUE.get(stem)
    if kind is None or len(texts) != kind.periods or not all(t.isdecimal() and int(t) > 1 for t in texts):
        known = ", ".join(stem + ":N" * kind.periods for stem, kind in _CATALOGUE.items())
        raise ValueError(f"feature {name!r} is unknown; the features are {known}")
    periods = tuple(map(int, texts))
    return Feature(kind.unit, kind.warm_up(*periods), kind.compute, periods)


def compute_features(source: Source, names: tuple[str, ...], count: int) -> Floats:
    """`[..., features, count]` for the newest `count` bars."""
    values = np.empty((*source.bars.close.shape[:-1], len(names), count))
    for row, name in enumerate(names):
        feature = feature_named(name)
        values[..., row, :] = feature.compute(source, count, *feature.periods)[..., -count:]
    return values
