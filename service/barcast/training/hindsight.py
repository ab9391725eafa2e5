"""What an action would have earned over the bars that followed, and the action that hindsight would pick."""

import torch
from torch import Tensor

from barcast.networks.heads import BUY, SELL
from barcast.repository.manifest import ActorTrade
from barcast.training.windows import Future

TRADE = ActorTrade(max_stop_atr=6, max_take_atr=10, least_share=0.25)

DISCOUNT = 0.5
"""For each bar. The actor decides afresh on every bar, so the next few matter most."""

_SURE_GAIN_ATR = 1.0
"""The discounted move at which the teacher takes all the allowed risk."""
NEAREST_ATR = 1.0
"""The least distance of a stop or a take."""
RISK_AVERSION = 1.0


def net_share(action: Tensor) -> Tensor:
    """Positive for a buy."""
    return action[:, BUY] - action[:, SELL]


def moves(prices: Tensor, future: Future) -> Tensor:
    """What each bar adds to a buy at the first one's open, if `prices` are where it is valued."""
    return prices.diff(prepend=future.open[:, :1]) * future.counted


def round_trip(future: Future) -> Tensor:
    return future.spread[:, 0] + future.commission[:, 0]


def teach(future: Future, side: Tensor) -> Tensor:
    """The hindsight action, `[batch, 6]`, for an open position on `side` (+1, -1 or 0).

    The net share follows the discounted move, so a network that fits it learns the expected move. Keeping a
    position saves the cost of closing it. Each side's levels are the farthest that prices then went.
    """
    gain = _discounted(moves(future.close, future)) + side * round_trip(future) / 2
    net = (gain / _SURE_GAIN_ATR).clamp(-1, 1)
    entry = future.open[:, 0]
    rise, fall = future.high.amax(1) - entry, entry - future.low.amin(1)

    def share(distance: Tensor, largest: float) -> Tensor:
        return distance.clamp(NEAREST_ATR, largest) / largest

    def triple(net: Tensor, favourable: Tensor, adverse: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        take = share(favourable, TRADE.max_take_atr)
        return (1 + net) / 2, take, share(adverse + future.spread[:, 0], TRADE.max_stop_atr)

    return torch.stack((*triple(net, rise, fall), *triple(-net, fall, rise)), 1)


def rewards(action: Tensor, future: Future) -> Tensor:
    """`[batch, 3]` in shares of the allowed risk: discounted profit, costs, and a charge for variance.

    The action is netted as `net_actor` does it, and entered at the next open. Where a bar touches both
    levels the stop wins, and a gap past the stop fills at the open.
    """
    net = net_share(action)[:, None]
    buys, side = net > 0, net.sign()
    _, take, stop = torch.split(torch.where(buys, action[:, :SELL], action[:, SELL:]), 1, 1)
    take, stop = take * TRADE.max_take_atr, (stop * TRADE.max_stop_atr).clamp(min=NEAREST_ATR / 2)
    entry, spread = future.open[:, :1], future.spread[:, :1]
    best, worst, opening, closing = (
        side * (prices - entry)
        for prices in (
            torch.where(buys, future.high, future.low),
            torch.where(buys, future.low, future.high),
            future.open,
            future.close,
        )
    )
    stopped, taken = worst <= spread - stop, best >= spread + take
    value = torch.where(stopped, opening.minimum(spread - stop), torch.where(taken, spread + take, closing))
    ended = (stopped | taken).float()
    held = (ended.cumsum(1) - ended) == 0
    size = (net.abs() * (net.abs() >= TRADE.least_share) / stop)[:, 0]
    profit = size * _discounted(moves(entry + side * value, future) * side * held)
    costs = size * (round_trip(future) + _discounted((future.swap * held)[:, 1:]) * DISCOUNT)
    return torch.stack((profit, -costs, -RISK_AVERSION * profit.square()), 1)


def _discounted(by_bar: Tensor) -> Tensor:
    return by_bar @ DISCOUNT ** torch.arange(by_bar.shape[1], device=by_bar.device)
