"""What an actor sees of the account, and what its six outputs mean. All of it is free of scale."""

from collections.abc import Sequence
from typing import NamedTuple

from barcast.market.bars import Bars
from barcast.wire.replies import Signal
from barcast.wire.requests import Position

FLAT_ACCOUNT = (0.0, 0.0, 0.0)
LARGEST_PROFIT_ATR = 10.0
OLDEST_AGE_BARS = 24


class Wish(NamedTuple):
    """A trade before any broker's rule is applied."""

    signal: Signal
    risk_share: float = 0.0
    """Of the risk that the caller allows, from 0 to 1."""
    stop_distance: float = 0.0
    take_distance: float = 0.0


def net_actor(actor: Sequence[float], max_stop: float, max_take: float, least_share: float) -> Wish:
    """One decision from (risk share, take, stop) for a buy and the same for a sell.

    The distances are shares of `max_take` and `max_stop`. A net share below `least_share` is flat.
    """
    net = actor[0] - actor[3]
    if abs(net) < least_share or net == 0:
        return Wish("flat")
    _, take, stop = actor[:3] if net > 0 else actor[3:]
    return Wish("buy" if net > 0 else "sell", min(abs(net), 1.0), stop * max_stop, take * max_take)


def position_state(position: Position | None, window: Bars, atr: float) -> tuple[float, float, float]:
    """Side (+1 or -1), floating profit in ATRs at the last close, and age in bars.

    `window` is on the position's clock. Profit and age are clipped to the range that training covers.
    """
    if position is None or atr == 0:
        return FLAT_ACCOUNT
    side = 1.0 if position.side == "buy" else -1.0
    profit = side * (float(window.close[-1]) - position.open_price) / atr
    age = len(window) - int(window.time.searchsorted(position.open_time, side="right")) + 1
    return side, max(-LARGEST_PROFIT_ATR, min(profit, LARGEST_PROFIT_ATR)), min(age, OLDEST_AGE_BARS)
