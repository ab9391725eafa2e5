"""Tell a file's clock. Currencies, metals and index CFDs all rest from Friday 17:00 to Sunday 17:00 in
New York, give or take an hour, so the times written at each weekend show the clock."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from barcast.market.bars import DAY, HOUR, Floats
from barcast.market.clocks import MT5, convert

_WEEK = 7 * DAY
_SATURDAY = 2 * DAY
"""1970-01-03."""
_ZONES = [
    "Europe/Athens",
    "UTC",
    "Europe/London",
    "Europe/Berlin",
    "America/New_York",
    "America/Chicago",
    "America/Los_Angeles",
    "Asia/Tokyo",
    "Asia/Kolkata",
    "Australia/Sydney",
    *(f"Etc/GMT{behind:+d}" for behind in range(-12, 11) if behind),
]
"""In order of preference, where the bars fit several."""
_STEADY_SHARE = 0.7
_CLOSE_WEIGHT = 2
"""Many brokers open at their own midnight whatever New York does, but none trades past its close."""
_MARGIN = 2
"""The score by which a clock must beat a rival to be told from it. One odd open does not."""


class Weekends:
    """The close before and the open after each ordinary weekend."""

    def __init__(self, times: Floats, step: int) -> None:
        closes, opens = times[:-1] + step, times[1:]
        ordinary = (abs(opens - closes - 2 * DAY) <= 3 * HOUR) & (step <= HOUR)
        self._edges = np.array([closes[ordinary], opens[ordinary]])

    def clock(self) -> str | None:
        """The clock on which the weekends are steadiest, or None if they fit none."""
        if not self._edges.size:
            return None
        perfect = (_CLOSE_WEIGHT + 1) * self._edges.shape[1]
        if self._fit(MT5)[0] == perfect:
            return MT5
        ahead_of_utc = 2 * HOUR + np.median(_from_weekend(self._edges))
        fits = {clock: self._fit(clock) for clock in (MT5, *_zones_near(float(ahead_of_utc)))}
        best = max(steady for steady, _ in fits.values())
        if best < _STEADY_SHARE * perfect:
            return None
        rivals = [clock for clock, (steady, _) in fits.items() if steady and best - steady < _MARGIN]
        # A weekend of 49 hours is more often a late open, as gold has, than an early close.
        return MT5 if MT5 in rivals else max(rivals, key=lambda clock: fits[clock][1])

    def contradict(self, clock: str) -> bool:
        shown = self.clock()
        return shown is not None and self._fit(shown)[0] - self._fit(clock)[0] >= _MARGIN

    def _fit(self, clock: str) -> tuple[int, float]:
        """A score for the closes and opens in their usual hour, and that hour for the closes (0 or -1).

        The score is 0 if on this clock the market would trade in the weekend or stop long before it.
        """
        closes, opens = _from_weekend(convert(self._edges, clock, MT5)) / HOUR
        closes, opens = np.ceil(closes), np.floor(opens)
        close, opening = np.ceil(np.median(closes)), np.floor(np.median(opens))
        if not -1 <= close <= 0 <= opening <= 1:
            return 0, close
        return int(_CLOSE_WEIGHT * (closes == close).sum() + (opens == opening).sum()), close


def clock_with_offsets(times: Floats, offsets: Floats) -> str | None:
    """A clock that is as far ahead of UTC as every stamp says."""
    if np.isnan(offsets).any():
        return None
    every = len(times) // 5000 + 1
    times, offsets = times[::every], offsets[::every]
    for clock in (*_zones_near(offsets[0]), MT5):
        if (convert(times - offsets, "UTC", clock) == times).all():
            return clock
    return None


def _from_weekend(edges: Floats) -> Floats:
    """Closes as seconds after Saturday 00:00, and opens as seconds after Monday 00:00."""
    return (edges - [[_SATURDAY], [_SATURDAY + 2 * DAY]] + _WEEK / 2) % _WEEK - _WEEK / 2


def _zones_near(ahead_of_utc: float) -> list[str]:
    """Only these are tried, because working out a zone's summer times takes some milliseconds."""
    winter = datetime(2024, 1, 15)
    return [
        name
        for name in _ZONES
        if abs((ZoneInfo(name).utcoffset(winter) or timedelta()).total_seconds() - ahead_of_utc) <= 2 * HOUR
    ]
