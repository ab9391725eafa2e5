import json

import pytest

from barcast.market.files import read_bars
from barcast.market.label_list import read_label_list
from barcast.wire.requests import Instrument
from tests.metatrader.desk import BARS, NOW, barcast


def test_exported_bars_are_the_closed_bars(desk):
    file = desk.export(NOW)
    summary = json.loads(barcast("bars", file, "--json"))
    assert (summary["count"], summary["timeframe"], summary["clock"], summary["notes"]) == (
        NOW,
        "H1",
        "mt5",
        [],
    )
    history = read_bars(file).history("EURUSD", "mt5")
    assert (history.bars.data == BARS[:NOW].data).all()
    assert (history.point, set(history.spread)) == (1e-5, {10})


def test_the_export_keeps_within_the_terminals_limit_on_bars(desk):
    desk.max_bars = 500
    assert (read_bars(desk.export(NOW)).bars.data == BARS[NOW - 499 : NOW].data).all()


def test_the_specification_is_a_requests_instrument(desk):
    desk.export(NOW)
    instrument = Instrument.model_validate_json((desk.folder / "EURUSD-instrument.json").read_bytes())
    assert (instrument.tick_size, instrument.tick_value, instrument.volume_step) == (1e-5, 1, 0.01)
    assert instrument.margin_per_lot == pytest.approx(1000 * desk.market.bid, abs=0.01)


def test_thumbs_on_the_chart_become_labelled_windows(desk):
    desk.mark(500, True, into_the_bar=1200)
    desk.mark(300, False)
    desk.mark(NOW, True)
    desk.objects["a trend line"] = {"OBJPROP_TYPE": "OBJ_TREND"}
    history = read_bars(desk.export(NOW)).history("EURUSD", "mt5")
    desk.objects.clear()
    desk.export(NOW)
    labelled = read_label_list(desk.folder / "EURUSD-H1-labels.csv", history, 42)
    assert (labelled.ends.tolist(), labelled.labels.tolist()) == ([300, 500], [False, True])
    assert desk.said("is on no exported bar")


def test_history_that_never_synchronises_is_not_exported(desk):
    desk.market.synchronised = False
    desk.load("BarcastExport").fire("OnStart")
    assert desk.said("no synchronised bars")
    assert not desk.folder.exists()


@pytest.mark.parametrize(
    ("stated", "model", "failure"),
    [
        ({}, "follower", None),
        ({}, "missing", "the gateway serves missing"),
        ({"SYMBOL_TRADE_TICK_VALUE_LOSS": 0.1}, "follower", "levels, lots and the tick value"),
        ({"SYMBOL_FILLING_MODE": 0}, "follower", "OrderCheck with ORDER_FILLING_FOK"),
    ],
)
def test_the_self_test_names_what_fails_and_sends_no_order(desk, stated, model, failure):
    desk.market.stated = stated
    desk.load("BarcastSelfTest", InpGateway=desk.allowed_url, InpModel=model).fire("OnStart")
    failures = [line[6:].partition(":")[0] for line in desk.log if line.startswith("FAIL")]
    assert failures == ([failure] if failure else [])
    assert desk.said(f"self-test: {len(failures)} failed")
    assert desk.said("2.0 hours ahead of UTC")
    assert desk.broker.requests == []


def test_the_self_test_passes_before_algo_trading_is_turned_on(desk):
    desk.broker.algo_trading = False
    desk.load("BarcastSelfTest", InpGateway=desk.allowed_url, InpModel="follower").fire("OnStart")
    assert desk.said("Algo Trading is off")
    assert desk.said("self-test: 0 failed")
