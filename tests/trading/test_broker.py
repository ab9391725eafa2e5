"""Every expected figure is worked out on paper, in the comment above it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from barcast.market.bars import DAY, HOUR, Bars, History
from barcast.market.synthetic import FIRST_MONDAY_OF_2024, generate_bars
from barcast.trading.actions import Wish
from barcast.trading.broker import Terms, contract_size, simulate
from barcast.trading.costs import Costs

NOON = FIRST_MONDAY_OF_2024 + 12 * HOUR
SPREAD_ONLY = Costs(spread_points=10, commission_bp=0, swap_percent=0)
BUY, SELL, FLAT = Wish("buy", 1, 0.002, 0.004), Wish("sell", 1, 0.002, 0.004), Wish("flat")
QUIET = (1.1, 1.1005, 1.0995, 1.1)


def trade(prices, wishes, costs=SPREAD_ONLY, times=None, spread=0, clock="mt5", deposit=10_000):
    """A quiet bar, then `prices`. One per cent of 10,000 at a 20-pip stop is half a lot: 50,000 units."""
    prices = [QUIET, *prices]
    times = times or NOON + HOUR * np.arange(len(prices))
    bars = Bars.from_rows(np.column_stack((times, prices)))
    history = History("EURUSD", "H1", clock, bars, 1e-5, np.zeros(len(bars)) + spread)
    return simulate(history, 1, wishes, np.full(len(wishes), 0.002), Terms(costs, deposit))


def summary(ledger):
    return [
        (
            deal.side,
            deal.lots,
            round(deal.open_price, 6),
            round(deal.close_price, 6),
            deal.exit,
            round(deal.profit, 4),
        )
        for deal in ledger.deals
    ]


def test_a_buy_opens_at_the_next_ask_and_takes_at_the_bid():
    ledger = trade([(1.1003, 1.1010, 1.0998, 1.1008), (1.1008, 1.1044, 1.1005, 1.1030)], [BUY, None])
    # Ask 1.1004, take 1.1044: 0.004 * 50,000. After one bar it is 4 pips up, having been 6 down.
    assert summary(ledger) == [("buy", 0.5, 1.1004, 1.1044, "take", 200)]
    assert ledger.equity == pytest.approx([10_020, 10_200])
    assert ledger.balance == pytest.approx([10_000, 10_200])
    assert ledger.lowest_equity == pytest.approx([9_970, 10_005])


def test_a_sell_is_stopped_by_the_ask():
    # The stop is 1.1020. The bid reaches only 1.1019, and the ask is a pip higher.
    assert summary(trade([(1.1, 1.1019, 1.0995, 1.1)], [SELL])) == [("sell", 0.5, 1.1, 1.102, "stop", -100)]


def test_a_sell_does_not_take_on_the_bid_alone():
    # The bid touches the take, 1.0960. It closes with the period at the ask, 1.0981: 19 pips.
    assert summary(trade([(1.1, 1.1, 1.096, 1.098)], [SELL])) == [("sell", 0.5, 1.1, 1.0981, "end", 95)]


@pytest.mark.parametrize("wish", [BUY, SELL])
def test_the_stop_wins_inside_a_bar(wish):
    (deal,) = trade([(1.1, 1.11, 1.09, 1.1)], [wish]).deals
    assert (deal.exit, deal.profit) == ("stop", pytest.approx(-100))


@pytest.mark.parametrize(
    ("opening", "why", "profit"),
    # From 1.1001: 31 pips down, and 49 up.
    [(1.097, "stop", -155), (1.105, "take", 245)],
)
def test_a_gap_fills_at_the_open_and_bars_a_new_entry(opening, why, profit):
    ledger = trade([QUIET, (opening,) * 4], [BUY, BUY])
    assert summary(ledger) == [("buy", 0.5, 1.1001, opening, why, profit)]


def test_the_other_side_closes_then_opens_with_the_new_equity():
    ledger = trade([QUIET, (1.099,) * 4, (1.098,) * 4], [BUY, SELL, FLAT])
    # 11 pips lost leave 9,945, which carries 0.4972 lots. Then 9 pips on 49,000.
    assert summary(ledger) == [
        ("buy", 0.5, 1.1001, 1.099, "signal", -55),
        ("sell", 0.49, 1.099, 1.0981, "signal", 44.1),
    ]


def test_the_same_side_keeps_its_lots_and_only_tightens_the_stop():
    prices = [QUIET, (1.103,) * 4, (1.102, 1.102, 1.1005, 1.101)]
    # The stop goes from 1.0981 to 1.1011, and not back to 1.1001.
    assert summary(trade(prices, [BUY] * 3)) == [("buy", 0.5, 1.1001, 1.1011, "stop", 50)]


def test_a_fill_pays_the_widest_of_three_spreads():
    ledger = trade([QUIET] * 4, [BUY, FLAT, BUY, FLAT], spread=[40, 5, 0, 0, 0])
    assert [deal.open_price for deal in ledger.deals] == pytest.approx([1.1004, 1.1001])
    assert [deal.spread for deal in ledger.deals] == pytest.approx([20, 0.49 * 10])


@pytest.mark.parametrize(
    ("clock", "friday_evening", "reopening"), [("mt5", 23, 3 * DAY), ("UTC", 21, 2 * DAY + 22 * HOUR)]
)
def test_commission_is_paid_twice_and_a_weekend_is_three_swaps(clock, friday_evening, reopening):
    friday = FIRST_MONDAY_OF_2024 + 4 * DAY
    times = [friday + (friday_evening - 1) * HOUR, friday + friday_evening * HOUR, friday + reopening]
    costs = Costs(spread_points=0, commission_bp=1, swap_percent=3.65)
    (deal,) = trade([QUIET, QUIET], [SELL, FLAT], costs, times, clock=clock).deals
    # The position is worth 55,000: a basis point is 5.50, and so is one night.
    assert (deal.commission, deal.swap, deal.profit) == pytest.approx((11, 16.5, -27.5))


def test_margin_caps_the_lots():
    # A 5-pip stop at ten times the risk asks for 20 lots, and 10,000 at 1:100 carries 9.09.
    (deal,) = trade([(1.1,) * 4], [Wish("buy", 10, 0.0005, 0.004)]).deals
    assert deal.lots == 9.09


def test_a_small_account_holds_and_says_why():
    ledger = trade([QUIET, QUIET], [BUY, SELL], deposit=100)
    assert (ledger.deals, ledger.held) == ([], {"below_min_lot": 2})


def test_lots_are_worth_about_the_same_on_any_symbol():
    assert [contract_size(price) for price in (1.1, 0.65, 150, 2000)] == [100_000, 100_000, 1000, 100]


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(1, 149))
def test_the_books_balance_and_later_bars_change_no_earlier_deal(seed, cut):
    random = np.random.default_rng(seed)
    history = History("EURUSD", "H1", "mt5", generate_bars(151, seed=seed), 1e-5, random.uniform(0, 40, 151))
    sides = random.choice(["buy", "sell", "flat"], 50).repeat(3).tolist()
    wishes = [Wish(side, random.random(), *random.uniform(0.001, 0.005, 2)) for side in sides]
    atr = np.full(150, 0.002)
    whole = simulate(history, 1, wishes, atr, Terms())
    assert whole.balance[-1] == pytest.approx(10_000 + sum(deal.profit for deal in whole.deals))
    assert all(deal.at_risk <= 0.01 * deal.equity + 1e-6 for deal in whole.deals)
    early = simulate(history[: cut + 1], 1, wishes[:cut], atr[:cut], Terms())
    assert [deal for deal in early.deals if deal.exit != "end"] == [d for d in whole.deals if d.closed <= cut]
