import pytest

from barcast.trading.policy import Holding, Plan, plan

BUY = {"signal": "buy", "action": "buy", "stop_loss": 1.09}
SELL = {"signal": "sell", "action": "sell", "stop_loss": 1.11}
FLAT = {"signal": "flat", "action": "hold"}
HELD_SELL = {"signal": "sell", "action": "hold"}


@pytest.mark.parametrize(
    ("trade", "holding", "expected"),
    [
        (BUY, None, Plan(open=True)),
        (FLAT, None, Plan()),
        (HELD_SELL, None, Plan()),
        (BUY, Holding("buy", 1.08), Plan(move_stop_to=1.09)),
        (BUY, Holding("buy", 1.095), Plan()),
        (SELL, Holding("sell", 1.12), Plan(move_stop_to=1.11)),
        (SELL, Holding("sell", 1.105), Plan()),
        (BUY, Holding("buy", 0), Plan(move_stop_to=1.09)),
        (SELL, Holding("sell", 0), Plan(move_stop_to=1.11)),
        (HELD_SELL, Holding("sell", 0), Plan()),
        (HELD_SELL, Holding("sell", 1.12), Plan()),
        (SELL, Holding("buy", 1.08), Plan(close=True, open=True)),
        (HELD_SELL, Holding("buy", 1.08), Plan(close=True)),
        (FLAT, Holding("buy", 1.08), Plan(close=True)),
    ],
)
def test_the_policy(trade, holding, expected):
    assert plan(trade, holding) == expected


def test_no_entry_in_the_bar_of_a_stop_or_take():
    assert plan(BUY, None, exited_this_bar=True) == Plan()
