"""The files in MARKET_DATA/bars."""

from functools import cache

from barcast.market.files import read_bars

FILES = {
    "EURUSD_H1_2020_2026_utc.csv": ("EURUSD", "UTC"),
    "EURUSD_H1_2021_2025_mt5_export.csv": ("EURUSD", "Europe/Athens"),
    "EURUSD_D1_2000_2025.csv": ("EURUSD", "mt5"),
    "GBPUSD_H1_2020_2026.csv": ("GBPUSD", "mt5"),
    "USDJPY_H1_2016_2026.csv": ("USDJPY", "Europe/Athens"),
    "XAUUSD_H1_2016_2026.csv": ("XAUUSD", "Europe/Athens"),
    "US30_H1_2024_2026.csv": ("US30", "mt5"),
}
JULY_2025 = 1_751_328_000


@cache
def real_history(market_data, file):
    return read_bars(market_data / "bars" / file).history(*FILES[file])
