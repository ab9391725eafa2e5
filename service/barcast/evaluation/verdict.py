"""The rule that decides a model's `edge`. docs/backtesting.md states it in words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from barcast.evaluation.bootstrap import Interval, mean_interval
from barcast.market.bars import DAY, HOUR, TIMEFRAME_SECONDS, History
from barcast.trading.broker import Deal
from barcast.trading.costs import broker_times
from barcast.wire.replies import Edge

# The rule. It must not be changed with a test period's results in view.
LEAST_TRADES = 50
STOP_SLIP_SPREADS = 1.0
"""A bar hides how far the price jumped past a stop, and a very tight stop would turn that into a profit."""
CONFIDENCE = 0.99
"""One-sided."""
ROLLOVER_HOURS = (0, 1)
"""On the mt5 clock. The spread widens and closes in these hours, which bid bars show as a fall and a rise."""

_RUIN = -0.999
"""The share of equity lost that stands for all of it or more, which has no logarithm."""


class Check(NamedTuple):
    demand: str
    passed: bool
    found: str


class Verdict(NamedTuple):
    edge: Edge
    reason: str
    checks: Sequence[Check] = ()


NO_TRADE = Verdict("unproven", "This model makes no trade, so it has no edge to show.")


def return_interval(deals: Sequence[Deal]) -> Interval | None:
    """Of the compounded return, with stops slipped and one more trade that loses the most that any risked.

    A bootstrap cannot draw a loss that has not happened yet. Without the extra one, a near take with a far
    stop would pass on a lucky run.
    """
    if not deals:
        return None
    shares = [(d.profit - STOP_SLIP_SPREADS * d.spread * (d.exit == "stop")) / d.equity for d in deals]
    shares.append(-max(deal.at_risk / deal.equity for deal in deals))
    mean = mean_interval(np.log1p(np.maximum(shares, _RUIN)), 1 - CONFIDENCE)
    return Interval(*np.expm1(np.multiply(mean, len(shares))).tolist())


def judge(deals: Sequence[Deal], history: History, *, trained_on: bool) -> Verdict:
    """`shown` only if every check passes."""
    checks = [
        Check(
            "The bars are later than the model's training",
            not trained_on,
            "The period begins before the model's training ends, so it proves nothing."
            if trained_on
            else "The period begins after the model's training ends.",
        ),
        _profit_check(f"At least {LEAST_TRADES} trades, with the interval above zero", "", deals),
    ]
    if TIMEFRAME_SECONDS[history.timeframe] < DAY:
        hours = broker_times(history) % DAY // HOUR
        at = " and ".join(f"{hour:02}:00" for hour in ROLLOVER_HOURS)
        subsets = {
            f"the entries at {at}": [d for d in deals if hours[d.opened] not in ROLLOVER_HOURS],
            f"the sells closed at {at}": [
                d for d in deals if d.side == "buy" or hours[d.closed] not in ROLLOVER_HOURS
            ],
        }
        for left_out, kept in subsets.items():
            checks.append(_profit_check(f"Still so without {left_out}", f"Without {left_out}: ", kept))
    if failed := next((check for check in checks if not check.passed), None):
        return Verdict("unproven", failed.found, checks)
    return Verdict("shown", checks[1].found, checks)


def _profit_check(demand: str, lead: str, deals: Sequence[Deal]) -> Check:
    interval = return_interval(deals)
    if interval is None or len(deals) < LEAST_TRADES:
        return Check(
            demand, False, f"{lead}{len(deals)} of the {LEAST_TRADES} trades needed to tell were made."
        )
    passed = interval.low > 0
    return Check(
        demand,
        passed,
        f"{lead}{len(deals):,} trades {'show' if passed else 'do not show'} a profit after costs beyond "
        f"luck: the return's interval is {interval.low:+,.1%} to {interval.high:+,.1%}.",
    )
