"""The one position policy: what to do with a reply, given what is already open."""

import math
from typing import NamedTuple

from barcast.wire.replies import Trade
from barcast.wire.requests import Side


class Holding(NamedTuple):
    side: Side
    stop_loss: float
    """0 if it has none, as in MetaTrader."""


class Plan(NamedTuple):
    """Carried out in this order."""

    close: bool = False
    open: bool = False
    """With the reply's lots, stop and take."""
    move_stop_to: float | None = None


def plan(trade: Trade, holding: Holding | None, *, exited_this_bar: bool = False) -> Plan:
    """Keep a position on the signal's side, and only tighten its stop. Close any other, then open.

    Resizing on every reply would multiply the deals, and a stop that may loosen has no worst case.
    `exited_this_bar` says that a stop or take has been hit since the bar opened, which bars a new entry.
    """
    if holding is not None and holding.side == trade["signal"]:
        old = holding.stop_loss or (0 if holding.side == "buy" else math.inf)
        stop = trade.get("stop_loss", old)
        tighter = stop > old if holding.side == "buy" else stop < old
        return Plan(move_stop_to=stop if tighter else None)
    return Plan(close=holding is not None, open=trade["action"] != "hold" and not exited_this_bar)
