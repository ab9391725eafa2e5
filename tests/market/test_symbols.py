import pytest

from barcast.market.symbols import match_symbol

KNOWN = {"EURUSD", "XAUUSD", "US30", "BTCUSD"}
ALIASES = {"GOLD": "XAUUSD", "SILVER": "XAGUSD"}


@pytest.mark.parametrize(
    ("sent", "symbol"),
    [
        *(
            (name, "EURUSD")
            for name in ("EURUSDm", "EURUSDpro", "eurusdm", "EURUSD-ECN", "#EURUSD", "EURUSD+")
        ),
        *((name, "XAUUSD") for name in ("GOLD", "gold", "GOLD.a", "GOLDmicro")),
        ("US30.cash", "US30"),
        *(
            (name, None)
            for name in ("US300", "BTCUSDT", "btcusdt", "BTCUSDC", "EURUS", "GOLDMAN", "SILVER", "!")
        ),
    ],
)
def test_a_brokers_decoration_is_seen_through_but_another_market_is_not(sent, symbol):
    assert match_symbol(sent, KNOWN, ALIASES) == symbol
