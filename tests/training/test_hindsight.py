import pytest
import torch

from barcast.trading.actions import net_actor
from barcast.training.hindsight import TRADE, net_share, rewards, teach
from barcast.training.windows import Future

FLAT = torch.zeros(1)


def future(*bars, spread=0.0, commission=0.0, swap=0.0, counted=1.0):
    """From (open, high, low, close) rows."""
    prices = torch.tensor(bars, dtype=torch.float32).T[:, None]
    return Future(*prices, *(torch.full((1, len(bars)), x) for x in (spread, commission, swap, counted)))


def action(net, take=4.0, stop=2.0):
    levels = [take / TRADE.max_take_atr, stop / TRADE.max_stop_atr]
    return torch.tensor([[max(net, 0), *levels, max(-net, 0), *levels]])


RISING = ((0, 0.5, -0.1, 0.4), (0.4, 3, -1.5, 0.8))


def test_the_teacher_trades_towards_the_discounted_move():
    taught = teach(future(*RISING, spread=0.1), FLAT)[0].tolist()
    wish = net_actor(taught, TRADE.max_stop_atr, TRADE.max_take_atr, TRADE.least_share)
    assert wish.signal == "buy"
    assert wish[1:] == pytest.approx((0.4 + 0.4 / 2, 1.5 + 0.1, 3))


def test_the_teacher_leans_to_the_open_side_and_ignores_the_rollover():
    rollover = future(*RISING, spread=0.2, counted=0.0)
    assert net_share(teach(rollover, FLAT)) == 0
    assert net_share(teach(rollover, FLAT - 1)).item() == pytest.approx(-0.1)


@pytest.mark.parametrize(
    ("net", "bars", "gain_atr"),
    [
        (1, RISING, 0.4 + 0.4 / 2),
        (-0.5, RISING, -0.4 - 1.6 / 2),
        (1, [(0, 5, -1, 1), (1, 9, -9, -9)], 4),
        (1, [(0, 5, -3, 1)], -2),
        (1, [(0, 0, 0, 0), (-6, -5, -7, -5)], -6 / 2),
        (0.1, RISING, 0),
    ],
    ids=["held", "sell stopped", "taken", "both touched", "gap", "flat"],
)
def test_profit_by_hand(net, bars, gain_atr):
    profit = abs(net) * gain_atr / 2
    assert rewards(action(net), future(*bars))[0].tolist() == pytest.approx([profit, 0, -(profit**2)])


@pytest.mark.parametrize("net", [1, -1])
def test_both_sides_pay_spread_commission_and_swap(net):
    still = future((0, 0, 0, 0), (0, 0, 0, 0), spread=0.1, commission=0.04, swap=0.02)
    assert rewards(action(net), still)[0].tolist() == pytest.approx([0, -(0.14 + 0.02 / 2) / 2, 0])
