"""What trading costs, in training's rewards and in the back-test alike."""

from dataclasses import dataclass

import numpy as np

from barcast.market import clocks
from barcast.market.bars import DAY, TIMEFRAME_SECONDS, Floats, History

BASIS_POINT = 1e-4
DEFAULT_SPREAD_BP = 1.0
"""11 points on EURUSD at 1.10, and 30 cents on gold at 3,000."""


@dataclass(frozen=True)
class Costs:
    """The defaults are shares of the price, so that they are never zero and suit any symbol."""

    spread_points: float | None = None
    """The least spread. By default, DEFAULT_SPREAD_BP of each bar's open."""
    commission_bp: float = 0.3
    """Of the position's value, on opening and again on closing: about 7 USD a round lot of EURUSD."""
    swap_percent: float = 2.0
    """Of the position's value a year, charged to both sides for each midnight."""

    def spreads(self, history: History) -> Floats:
        """In price, for a fill in each bar: the largest of the least spread, this bar's and the last bar's.

        Bars are bid prices, so a spread that closes after the midnight rollover looks like a sure rise.
        Charging the previous bar's spread takes that false profit away.
        """
        if self.spread_points is None:
            least = DEFAULT_SPREAD_BP * BASIS_POINT * history.bars.open
        else:
            least = np.full(len(history), self.spread_points * history.point)
        own = history.spread * history.point
        return np.maximum.reduce([least, own, np.concatenate((own[:1], own[:-1]))])


def broker_times(history: History) -> Floats:
    """On the mt5 clock, whose midnight is the rollover. Daily and weekly bars keep their own dates."""
    if TIMEFRAME_SECONDS[history.timeframe] >= DAY:
        return history.bars.time
    return clocks.convert(history.bars.time, history.clock, clocks.MT5)
