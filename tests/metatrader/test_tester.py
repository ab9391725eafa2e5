"""The EA in the Strategy Tester, beside the back-test and beside itself on a live chart."""

import json

import pytest

from barcast.cli._files import load_history
from barcast.evaluation.decisions import decide
from barcast.market.bars import iso
from barcast.market.synthetic import generate_bars
from barcast.repository.store import Store
from barcast.serving.local import LocalModel
from barcast.trading.broker import Terms, simulate
from barcast.trading.costs import BASIS_POINT, Costs
from tests.metatrader.broker import Market
from tests.metatrader.desk import BARS, NO_LIMITS, NOW, barcast
from tests.support.backtests import TEST_START

COSTS = Costs(spread_points=10)
EXITS = {"DEAL_REASON_SL": "stop", "DEAL_REASON_TP": "take", "DEAL_REASON_EXPERT": "signal"}


def gapped(bars):
    """Now and then a bar opens far away, which jumps over levels and can hold an entry back."""
    data = bars.data.copy()
    for index in range(TEST_START + 7, len(bars), 23):
        data[1:5, index:] += (bars.high[index] - bars.low[index]) * (index % 7 - 3)
    data[1:5] = data[1:5].round(5)
    return type(bars)(data)


def in_tester(new_desk, market=None, model="follower"):
    desk = new_desk({"EURUSD": market or Market(BARS)}, tester=True)
    desk.bar_file = desk.export(len(desk.market.bars) - 1)
    desk.replay_file = desk.write_replay(desk.bar_file, model)
    return desk


@pytest.mark.parametrize(("model", "timeframe"), [("follower", "H1"), ("rnn", "D1")])
def test_its_trades_are_the_back_tests(new_desk, model, timeframe, tmp_path):
    bars = gapped(generate_bars(1400, timeframe=timeframe))
    desk = in_tester(new_desk, Market(bars, timeframe), model)
    broker, span = desk.broker, range(TEST_START, len(bars) - 1)
    broker.commission, broker.yearly_swap = COSTS.commission_bp * BASIS_POINT, COSTS.swap_percent / 100
    desk.run(desk.attach("BarcastEA", InpModel=model, **NO_LIMITS), span)
    for position in broker.positions:
        broker.close(position, position.lots, desk.market.price(-position.side), "END")

    history = load_history(desk.bar_file, "EURUSD", "mt5")
    decisions = decide(LocalModel(Store.with_starters(desk.repo).open(model)), history, span)
    ledger = simulate(history, span.start, decisions.wishes, decisions.atr, Terms(COSTS))
    assert {"stop", "take"} <= {deal.exit for deal in ledger.deals}
    for deal, entry, leaving in zip(ledger.deals, broker.deals[::2], broker.deals[1::2], strict=True):
        opened, closed = bars.time.searchsorted([entry.time, leaving.time], side="right") - 1
        assert (entry.type, entry.lots, opened, closed) == (f"DEAL_TYPE_{deal.side.upper()}", *deal[1:4])
        assert EXITS.get(leaving.reason, "end") == deal.exit
        assert (entry.price, leaving.price) == pytest.approx((deal.open_price, deal.close_price), abs=1e-9)

    options = ("--symbol=EURUSD", "--model", model, "--spread=10", "--repo", desk.repo, "--json")
    figures = json.loads(barcast("backtest", desk.bar_file, *options, "--report", tmp_path / "r.html"))[
        "figures"
    ]
    assert figures["trades"] == len(broker.deals) / 2 > 50
    assert figures["net_profit"] == pytest.approx(broker.balance - 10_000, abs=0.001)


def test_it_sends_the_broker_what_a_live_chart_sends(new_desk):
    replayed, live = in_tester(new_desk), new_desk()
    for desk in (replayed, live):
        desk.run(desk.expert(InpRiskPercent=0.7), range(NOW, NOW + 80))
    assert (len(replayed.posted), len(live.posted)) == (0, 80)
    assert len(live.broker.requests) > 30
    assert replayed.broker.requests == live.broker.requests


def test_the_tester_trades_without_an_edge_and_says_that_a_chart_would_not(new_desk):
    desk = in_tester(new_desk)
    expert = desk.attach("BarcastEA", InpModel="follower")
    desk.run(expert, range(NOW, NOW + 3))
    expert.fire("OnDeinit")
    assert desk.broker.deals
    assert desk.said("EURUSD is untested, so by default a live EA would open none")


def test_dates_that_the_model_was_trained_on_are_flagged(new_desk):
    desk = in_tester(new_desk)
    expert = desk.expert()
    desk.run(expert, range(TEST_START - 3, TEST_START + 5))
    expert.fire("OnDeinit")
    flagged = [line for line in desk.log if "TRAINED ON THIS DATE" in line]
    assert len(flagged) == 3
    assert iso(BARS.time[TEST_START - 1])[:16].replace("-", ".").replace("T", " ") in flagged[-1]
    assert desk.said("WARNING: the model was trained on 3 of these bars")


@pytest.mark.parametrize(("atrs", "trades"), [(0.1, True), (0.5, False)])
def test_another_brokers_closes_may_differ_by_a_quarter_of_an_atr(new_desk, atrs, trades):
    desk = in_tester(new_desk)
    data = BARS.data.copy()
    data[1:5] += round(atrs * (BARS.high - BARS.low)[NOW - 30 : NOW].mean(), 5)
    desk.market.bars = type(BARS)(data)
    expert = desk.expert()
    desk.run(expert, range(NOW, NOW + 5))
    expert.fire("OnDeinit")
    assert bool(desk.broker.requests) == trades
    assert desk.said("barcast replayed 5 bars; 0 more" if trades else "barcast replayed 0 bars; 5 more")


def test_a_bar_with_no_row_opens_nothing(new_desk):
    desk = new_desk(tester=True)
    desk.write_replay(desk.export(NOW - 1))
    desk.run(desk.expert(), [NOW])
    assert desk.said("no row for this bar")
    assert desk.broker.requests == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: text.rindex(b"\r\n", 0, -2) + 2],
        lambda text: text[:-30],
        lambda text: text.replace(b",", b";"),
        lambda text: text.replace(b"replay-1", b"replay-2"),
        lambda text: text.replace(b",buy,0.", b",buy,7.", 1),
        lambda text: text.replace(b",sell,0.", b",sell,x", 1),
    ],
)
def test_a_damaged_file_stops_the_test_from_starting(new_desk, damage):
    desk = new_desk(tester=True)
    file = desk.write_replay(desk.export(80))
    file.write_bytes(damage(file.read_bytes()))
    assert desk.load("BarcastEA", InpModel="follower").fire("OnInit") == "INIT_PARAMETERS_INCORRECT"
    assert desk.said("write it again with barcast replay")


def test_a_missing_file_is_named_as_replay_would_name_it(new_desk):
    desk = new_desk({"EURUSD.£": Market(BARS)}, tester=True)
    assert desk.load("BarcastEA", InpModel="follower").fire("OnInit") == "INIT_PARAMETERS_INCORRECT"
    assert desk.said(f"cannot open barcast\\{desk.write_replay(desk.export(80)).name}")
    desk.expert()
