from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from barcast.market.synthetic import generate_bars
from barcast.trading.actions import Wish, net_actor, position_state
from barcast.trading.orders import make_trade
from barcast.wire.requests import Position, Query

# price, point, tick_size, tick_value, volume_min, volume_step, volume_max, margin_per_lot
MARKETS = {
    "EURUSD": (1.1, 1e-5, 1e-5, 1.0, 0.01, 0.01, 80, 1100),
    "USDJPY": (150.0, 1e-3, 1e-3, 0.6667, 0.01, 0.01, 50, 1000),
    "EURGBP": (0.85, 1e-5, 1e-5, 1.27, 0.01, 0.01, 100, 1100),
    "cent account": (1.1, 1e-5, 1e-5, 100.0, 0.01, 0.01, 200, 110_000),
    "gold": (3300.0, 0.01, 0.01, 1.0, 0.01, 0.01, 20, 16_500),
    "index": (5900.0, 0.01, 0.25, 12.5, 0.5, 0.1, 30, 14_750),
    "future": (44_000.0, 1.0, 5.0, 25.0, 1.0, 1.0, 10, 11_000),
}
_FIELDS = ("point", "tick_size", "tick_value", "volume_min", "volume_step", "volume_max", "margin_per_lot")


def query(market="EURUSD", spread_ticks=10, equity=10_000, free_margin=None, max_risk=0.01, **instrument):
    price, *values = MARKETS[market]
    instrument = dict(zip(_FIELDS, values, strict=True)) | {"stops_level": 0} | instrument
    return Query(
        symbol=market,
        timeframe="H1",
        quote={"bid": price, "ask": round(price + spread_ticks * instrument["tick_size"], 5)},
        account={"equity": equity, "free_margin": free_margin},
        instrument=instrument,
        max_risk=max_risk,
    )


def trade(wish, asked):
    return make_trade(wish, asked, asked.quote.bid, asked.quote.bid / 1000)


def exact(number):
    return Decimal(repr(number))


@settings(max_examples=1500)
@given(
    market=st.sampled_from(list(MARKETS)),
    actor=st.lists(st.floats(0, 1), min_size=6, max_size=6),
    spread_ticks=st.integers(0, 400),
    stops_level=st.integers(0, 600),
    equity=st.sampled_from([-50, 100, 1234.56, 1e4, 1e6, 1e9]),
    free_share=st.floats(-0.1, 1),
    max_risk=st.floats(0.0001, 0.5),
)
def test_no_order_breaks_a_broker_rule_or_the_risk_budget(
    market, actor, spread_ticks, stops_level, equity, free_share, max_risk
):
    asked = query(market, spread_ticks, equity, equity * free_share, max_risk, stops_level=stops_level)
    atr = asked.quote.bid / 1000
    order = trade(net_actor(actor, 6 * atr, 10 * atr, 0.01), asked)
    if order["action"] == "hold":
        assert order["reason_code"]
        assert "lots" not in order
        return
    spec = {name: exact(value) for name, value in asked.instrument.model_dump(exclude_none=True).items()}
    bid, ask = exact(asked.quote.bid), exact(asked.quote.ask)
    stop, take, lots = (exact(order[name]) for name in ("stop_loss", "take_profit", "lots"))
    side, entry, closing = (1, ask, bid) if actor[0] > actor[3] else (-1, bid, ask)
    assert order["action"] == order["signal"] == ("buy" if side > 0 else "sell")
    assert side * (closing - stop) > spec["stops_level"] * spec["point"]
    assert side * (take - closing) > spec["stops_level"] * spec["point"]
    assert side * (take - entry) > 0
    assert min(stop, take) > 0
    assert stop % spec["tick_size"] == take % spec["tick_size"] == lots % spec["volume_step"] == 0
    assert spec["volume_min"] <= lots <= spec["volume_max"]
    assert exact(order["stop_distance"]) == side * (entry - stop)
    loss = lots * side * (entry - stop) / spec["tick_size"] * spec["tick_value"]
    assert float(loss) <= order["risk"] * equity * (1 + 1e-8) <= max_risk * equity * (1 + 1e-8)
    assert float(lots * spec["margin_per_lot"]) <= equity * free_share * (1 + 1e-8)


def test_an_actor_that_wants_both_sides_gets_one_netted_order():
    wish = net_actor((0.30, 0.5, 0.2, 0.10, 0.9, 0.9), 0.01, 0.01, 0.02)
    order = trade(wish, query(equity=20_000))
    assert (order["action"], order["lots"]) == ("buy", 0.2)
    assert (order["take_profit"], order["stop_loss"]) == (1.1051, 1.0981)
    assert "reason" not in order
    assert net_actor((0.4, 0.5, 0.2, 0.4, 0.9, 0.9), 0.01, 0.01, 0).signal == "flat"


@pytest.mark.parametrize(("side", "stop"), [("buy", 1.09979), ("sell", 1.10321)])
def test_a_wide_spread_moves_the_stop_out_and_shrinks_the_lots(side, stop):
    wish = Wish(side, 1, 0.001, 0.005)
    assert trade(wish, query())["lots"] == 1
    order = trade(wish, query(spread_ticks=300, stops_level=20))
    assert (order["action"], order["stop_loss"], order["lots"]) == (side, stop, 0.31)
    assert order["reason_code"] == "stop_widened"
    assert "stop" in order["reason"]


def test_a_small_account_holds_when_the_minimum_lot_would_risk_too_much():
    order = trade(Wish("buy", 1, 0.003, 0.005), query(equity=100))
    assert (order["signal"], order["action"], order["reason_code"]) == ("buy", "hold", "below_min_lot")
    assert "3% of equity" in order["reason"]


def test_lots_land_exactly_on_the_step():
    assert trade(Wish("buy", 1, 0.001, 0.002), query(equity=2900))["lots"] == 0.29


@pytest.mark.parametrize("market", ["EURUSD", "USDJPY", "EURGBP", "cent account"])
def test_margin_still_caps_lots_when_the_tick_value_is_ten_times_too_small(market):
    price, _, _, tick_value, *_, margin = MARKETS[market]
    wish, equity = Wish("buy", 1, price / 2000, price / 500), 10 * margin
    assert trade(wish, query(market, equity=equity))["lots"] < 3
    order = trade(wish, query(market, equity=equity, tick_value=tick_value / 10))
    assert (order["lots"], order["reason_code"]) == (10, "lots_capped")


def test_a_quote_three_atr_from_the_last_close_holds():
    wish, asked = Wish("buy", 1, 0.002, 0.004), query()
    assert make_trade(wish, asked, 1.0971, 0.001)["action"] == "buy"
    held = make_trade(wish, asked, 1.0969, 0.001)
    assert (held["signal"], held["action"], held["reason_code"]) == ("buy", "hold", "quote_moved")


def test_a_level_at_or_below_zero_holds():
    assert trade(Wish("sell", 1, 0.1, 1.1), query())["reason_code"] == "levels_out_of_range"


def test_without_a_quote_levels_come_from_the_last_close_and_there_are_no_lots():
    order = make_trade(Wish("sell", 0.4, 0.002, 0.004), Query(symbol="X", timeframe="H1"), 1.17, 0.001)
    assert (order["stop_loss"], order["take_profit"], order["risk"]) == (1.172, 1.166, 0.004)
    assert "lots" not in order


def test_a_positions_age_counts_bars_and_not_the_weekend():
    window = generate_bars(122)
    opened_on_friday = int(window.time[118]) + 30
    position = Position(
        side="sell", lots=1, open_price=float(window.close[-1]) + 0.002, open_time=opened_on_friday
    )
    assert position_state(position, window, 0.001) == pytest.approx((-1, 2, 4))
    assert position_state(None, window, 0.001) == (0, 0, 0)
