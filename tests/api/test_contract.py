"""What every transport promises on every runtime."""

import copy
import json
import math
from functools import cache

import numpy as np
import pytest

from barcast.market import clocks
from barcast.market.bars import DAY, HOUR, Bars
from barcast.market.synthetic import generate_bars
from barcast.repository.store import STARTER_MODELS, Store
from barcast.wire import forecast_pb2
from barcast.wire.protobuf import to_fields
from tests.support.answers import Reference, assert_same_answer
from tests.support.gateway import INSTRUMENT, request, terms
from tests.support.real_bars import JULY_2025, real_history

STARTERS = Store(STARTER_MODELS)
GOOD = request()
LAST_TIME, LAST_CLOSE = GOOD["bars"][-1][0], GOOD["bars"][-1][4]


@cache
def reference(name):
    return Reference(STARTERS.open(name))


def with_value(index, field, value):
    fields = copy.deepcopy(GOOD)
    fields["bars"][index][field] = value
    return fields


def with_times(change):
    return GOOD | {"bars": [[int(change(row[0])), *row[1:]] for row in GOOD["bars"]]}


def assert_refused(reply, code, *words):
    assert reply["error"]["code"] == code, reply
    assert all(word in reply["error"]["message"] for word in words), reply
    assert "trade" not in reply


@pytest.mark.parametrize("name", STARTERS.folders())
def test_each_starter_model_answers_as_pytorch_does(ask, name):
    timeframe = STARTERS.open(name).manifest.reads.timeframe
    rows = generate_bars(500, seed=3, timeframe=timeframe).rows()
    position = {"side": "sell", "lots": 0.1, "open_price": rows[-3][1], "open_time": rows[-3][0]}
    fields = request(model=name, timeframe=timeframe, bars=rows, position=position, **terms(rows[-1][4]))
    assert_same_answer(ask(fields), reference(name).answer(fields), fields)


@pytest.mark.parametrize("name", STARTERS.folders())
def test_real_bars_from_july_2025_answer_as_pytorch_does(ask, name, market_data):
    daily = STARTERS.open(name).manifest.reads.timeframe == "D1"
    history = real_history(market_data, "EURUSD_D1_2000_2025.csv" if daily else "EURUSD_H1_2020_2026_utc.csv")
    first = history.bars.time.searchsorted(JULY_2025)
    for end in np.linspace(first + 1, len(history), 5, dtype=int):
        rows = history.bars[end - 450 : end].rows()
        fields = request(model=name, timeframe=history.timeframe, clock=history.clock, bars=rows)
        assert_same_answer(ask(fields), reference(name).answer(fields), fields)


def test_the_default_answer_has_ordered_bands_and_a_trade(ask):
    answer = ask(GOOD | terms(LAST_CLOSE) | {"request_id": "a1"})
    assert (answer["model"], answer["version"], answer["request_id"]) == ("samformer", 1, "a1")
    assert (answer["symbol"], answer["timeframe"], answer["bar_time"]) == ("EURUSD", "H1", LAST_TIME)
    bands = np.array([answer["forecast"][name] for name in ("p05", "p25", "close", "p75", "p95")])
    assert bands.shape == (5, 24)
    assert (np.diff(bands, axis=0) > 0).all()
    assert bands[0, 0] < LAST_CLOSE < bands[4, 0]
    assert len(answer["forecast"]["bar_range"]) == 24
    assert answer["trade"]["action"] in (answer["trade"]["signal"], "hold")
    assert len(answer["trade"]["actor"]) == 6


def test_a_retry_gets_the_same_id_and_other_inputs_another(ask):
    first = ask(GOOD | {"request_id": "a", "now": LAST_TIME + HOUR})
    assert ask(GOOD | {"request_id": "b", "now": LAST_TIME + HOUR + 2})["id"] == first["id"]
    others = [with_value(0, 5, 1.0), GOOD | {"max_risk": 0.02}, GOOD | terms(LAST_CLOSE)]
    assert len({first["id"], *(ask(fields)["id"] for fields in others)}) == 4


def test_surplus_bars_change_nothing(ask):
    long = request(count=820)
    assert ask(long) == ask(long | {"bars": long["bars"][500:]})


def test_account_and_quote_do_not_reach_the_actor_but_a_position_does(ask):
    actor = ask(GOOD)["trade"]["actor"]
    assert ask(GOOD | terms(LAST_CLOSE))["trade"]["actor"] == actor
    position = {"side": "buy", "lots": 1, "open_price": LAST_CLOSE - 0.003, "open_time": LAST_TIME - DAY}
    assert ask(GOOD | {"position": position})["trade"]["actor"] != actor


def test_the_same_moments_on_another_clock_give_the_same_forecast(ask):
    in_utc = with_times(lambda time: clocks.convert(np.float64(time), "mt5", "UTC"))
    assert ask(in_utc | {"clock": "UTC"})["forecast"] == ask(GOOD)["forecast"]
    assert_refused(ask(in_utc), "wrong_clock", "clock")


@pytest.mark.parametrize("symbol", ["EURUSDm", "EURUSD.m", "EURUSD!", "eurusd", "EURUSD.£", "GOLD"])
def test_a_brokers_name_is_served_and_echoed(ask, symbol):
    answer = ask(GOOD | {"symbol": symbol})
    assert answer["symbol"] == symbol
    assert answer["forecast"] == ask(GOOD)["forecast"]


def test_an_untrained_symbol_is_answered_only_on_request_and_as_untested(ask):
    assert_refused(ask(GOOD | {"symbol": "AUDNZD"}), "unsupported_symbol", "EURUSD", "XAUUSD")
    assert ask(GOOD | {"symbol": "AUDNZD", "allow_untrained_symbol": True})["edge"] == "untested"


FAULTS = {
    "huge": (with_value(17, 2, 1e39), "bad_bar", "bars[17].high"),
    "DoubleToString of NaN": (with_value(17, 4, 9223372129088496176.5), "bad_bar", "bars[17].close"),
    "EMPTY_VALUE": (with_value(319, 1, 1.7976931348623157e308), "bad_bar", "bars[319].open"),
    "zero": (with_value(0, 3, 0.0), "bad_bar", "bars[0].low"),
    "high below low": (with_value(5, 2, 1.0), "bad_bar", "bars[5].high", "below"),
    "bad tick": (with_value(200, 2, 11.0), "bad_bar", "bars[200].high", "factor"),
    "negative volume": (with_value(9, 5, -1), "bad_bar", "bars[9].tick_volume"),
    "newest first": (GOOD | {"bars": GOOD["bars"][::-1]}, "bars_newest_first", "oldest first"),
    "repeated": (with_value(8, 0, GOOD["bars"][7][0]), "repeated_time", "bars[8]"),
    "shuffled": (with_value(8, 0, GOOD["bars"][2][0]), "bars_out_of_order", "bars[8]"),
    "M15": (GOOD | {"bars": generate_bars(320, timeframe="M15").rows()}, "wrong_bar_spacing", "M15"),
    "H4": (GOOD | {"bars": generate_bars(320, timeframe="H4").rows()}, "wrong_bar_spacing", "H4"),
    "off the grid": (with_value(319, 0, LAST_TIME + 7), "wrong_bar_spacing", "bars[319]"),
    "milliseconds": (with_times(lambda time: time * 1000), "bad_time", "milliseconds"),
    "unfinished": (GOOD | {"now": LAST_TIME + HOUR - 1}, "unfinished_bar", "position 1"),
    "a week old": (GOOD | {"now": LAST_TIME + 7 * DAY}, "stale_bars"),
    "one too few": (GOOD | {"bars": GOOD["bars"][1:]}, "not_enough_bars", "320", "319"),
    "no bars": (GOOD | {"bars": []}, "not_enough_bars", "320"),
    "no volume": (GOOD | {"bars": [row[:5] for row in GOOD["bars"]]}, "volume_needed", "tick_volume"),
    "timeframe": (GOOD | {"timeframe": "M15"}, "unsupported_timeframe", "H1"),
    "tether": (GOOD | {"symbol": "EURUSDT"}, "unsupported_symbol", "EURUSD"),
    "model": (GOOD | {"model": "../samformer"}, "unknown_model", "samformer"),
    "version": (GOOD | {"version": 99}, "unknown_model", "versions are 1"),
    "clock": (GOOD | {"clock": "../../etc/passwd"}, "bad_field", "clock"),
    "per cent": (GOOD | {"max_risk": 1}, "bad_field", "max_risk", "0.01"),
    "no risk": (GOOD | {"max_risk": 0}, "bad_field", "max_risk"),
    "volume_step": (GOOD | {"instrument": INSTRUMENT | {"volume_step": 0}}, "bad_field", "volume_step"),
    "far quote": (GOOD | {"quote": {"bid": 1.5, "ask": 1.5001}}, "bad_quote", "last close"),
    "crossed": (GOOD | {"quote": {"bid": LAST_CLOSE, "ask": LAST_CLOSE - 1e-4}}, "bad_quote", "below"),
    "no symbol": ({"timeframe": "H1", "bars": GOOD["bars"]}, "bad_field", "symbol"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_request_is_refused_with_its_cause(ask, fault):
    fields, *expected = FAULTS[fault]
    assert_refused(ask(fields), *expected)


@pytest.mark.parametrize("transport", ["grpc", "stream"])
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_non_finite_price_in_protobuf_is_named(embedded, transport, value):
    assert_refused(getattr(embedded, f"by_{transport}")(with_value(3, 4, value)), "bad_bar", "bars[3].close")


def test_fridays_last_bar_is_fresh_at_mondays_open(ask):
    fields = request(count=360)
    friday = fields["bars"][-1][0]
    assert (clocks.weekday(friday), friday % DAY) == (5, 23 * HOUR)
    assert ask(fields | {"now": friday + HOUR + 2 * DAY + 5})["bar_time"] == friday


def test_equal_prices_give_no_nan_and_no_trade(ask):
    answer = ask(GOOD | {"bars": [[row[0], 1.1, 1.1, 1.1, 1.1, 5] for row in GOOD["bars"]]} | terms(1.1))
    json.dumps(answer, allow_nan=False)
    assert answer["forecast"]["close"] == [1.1] * 24
    assert (answer["trade"]["action"], answer["trade"]["reason_code"]) == ("hold", "no_movement")
    assert "lots" not in answer["trade"]


def test_both_transports_list_the_same_models(gateway):
    listed = gateway.http.get("/models").json()
    assert to_fields(gateway.stub.ListModels(forecast_pb2.ListModelsRequest())) == listed
    default = next(model for model in listed["models"] if model["name"] == "samformer")
    assert (default["version"], default["timeframe"], default["bars_needed"]) == (1, "H1", 320)
    assert default["symbols"] == list(default["edge"]) == ["EURUSD", "GBPUSD", "USDJPY", "XAUUSD"]


def test_callers_who_share_a_batch_get_what_they_would_alone(gateway):
    requests = [request(seed, request_id=str(seed)) for seed in range(70)]
    requests[7] = with_value(3, 2, 0) | {"request_id": "bad"}
    large = {"model": "samformer", "le": "32.0"}

    def batches_over_32():
        count = gateway.metric("barcast_batch_size_count", model="samformer")
        return count - gateway.metric("barcast_batch_size_bucket", **large)

    before = batches_over_32()
    results = gateway.http.post("/forecast/batch", json={"requests": requests}).json()["results"]
    assert batches_over_32() == before + 1
    assert results.pop(7) == gateway.by_rest(requests.pop(7))
    for fields, result in zip(requests, results, strict=True):
        assert_same_answer(result, gateway.by_rest(fields), fields)


def test_packed_bars_equal_listed_bars(gateway):
    packed = Bars.from_rows(GOOD["bars"]).data.T.tobytes()
    assert gateway.by_grpc(GOOD | {"bars": [], "packed_bars": packed}) == gateway.by_grpc(GOOD)
    assert_refused(
        gateway.by_grpc(GOOD | {"bars": [], "packed_bars": packed[:-1]}), "bad_field", "packed_bars"
    )
    assert_refused(gateway.by_grpc(GOOD | {"packed_bars": packed}), "bad_field", "packed_bars")
