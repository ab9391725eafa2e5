import json

import numpy as np
import pytest

from barcast.market.bars import Bars, iso
from barcast.market.files import read_bars
from barcast.market.synthetic import generate_bars
from barcast.market.validation import check_window
from tests.support.bar_files import HEADER, ROW, bar_lines, write_lines

BARS = generate_bars(260)
PRICES = "{o},{h},{l},{c}"
MT5_HEADER = "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>"
MT5_ROW = "{t:%Y.%m.%d\t%H:%M:%S}\t{o:.5f}\t{h:.5f}\t{l:.5f}\t{c:.5f}\t{v}\t0\t7"

DIALECTS = {
    "mt5 export": (MT5_HEADER, MT5_ROW),
    "mt5 package": (",time,open,high,low,close,real_volume,tick_volume", "0,{s}," + PRICES + ",0,{v}"),
    "mt5 chart": (None, "{t:%Y.%m.%d %H:%M}," + PRICES + ",{v},0"),
    "mt4": (None, "{t:%Y.%m.%d,%H:%M}," + PRICES + ",{v}"),
    "symbol first": (None, "EURUSD," + ROW),
    "histdata": (None, "{t:%Y%m%d %H%M%S};{o};{h};{l};{c};{v}"),
    "packed minutes": (None, "{t:%Y%m%d,%H%M}," + PRICES + ",{v}"),
    "packed fields": (None, "{t:%Y%m%d,%H%M%S}," + PRICES + ",{v}"),
    "packed stamp": (HEADER, "{t:%Y%m%d%H%M}," + PRICES + ",{v}"),
    "finam": (
        "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>",
        "EURUSD,60,{t:%Y%m%d},{t.hour}0000," + PRICES + ",{v}",
    ),
    "dukascopy": ("Local time" + HEADER[4:], "{t:%d.%m.%Y %H:%M:%S}.000 GMT+0200," + PRICES + ",{v}"),
    "binance archive": (None, "{s}000000," + PRICES + ",{v},{s}999999,1.5,3"),
    "milliseconds": ("v,o,c,h,l,t", "{v},{o},{c},{h},{l},{s}000"),
    "iso": (HEADER, "{t:%Y-%m-%dT%H:%M:%S}.000Z," + PRICES + ",{v}"),
    "twelve hours": (HEADER, "{t.month}/{t.day}/{t:%y %I:%M %p}," + PRICES + ",{v}"),
    "month names": (HEADER, '"{t:%b %d, %Y %H:%M}",' + PRICES + ",{v}"),
    "spreadsheet days": (HEADER, "{d:.5f}," + PRICES + ",{v}"),
    "investing": ("Date,Price,Open,High,Low,Vol.", '"{t:%m/%d/%Y %H:%M}","{c}","{o}","{h}","{l}","{v:,}"'),
    "translated": ("Datum;Zuletzt;Eröffn.;Hoch;Tief;Vol.", "{t:%d.%m.%Y %H:%M};{c};{o};{h};{l};{v}"),
    "nasdaq": ("Date,Close/Last,Volume,Open,High,Low", "{t},${c},{v},${o},${h},${l}"),
    "yfinance": ("Price,Close,High,Low,Open,Volume\nTicker,7203.T,7203.T,7203.T,7203.T,7203.T\nDate,,,,,",
                 "{t},{c},{h},{l},{o},{v}"),
    "suffixed": ("Date,Adj Close_X,Close_X,High_X,Low_X,Open_X,Volume_X", "{t},9,{c},{h},{l},{o},{v}"),
    "bid and ask": (
        "date,AskOpen,AskHigh,AskLow,AskClose,BidOpen,BidHigh,BidLow,BidClose,TickQty",
        "{t},2,2,2,2," + PRICES + ",{v}",
    ),
}  # fmt: skip

RESAVED = {
    "semicolons": lambda lines: [line.replace(",", ";") for line in lines],
    "bars": lambda lines: [line.replace(",", " | ") for line in lines],
    "decimal commas": lambda lines: [line.replace(",", ";").replace(".", ",") for line in lines],
    "tabs and commas": lambda lines: [line.replace(",", "\t").replace(".", ",") for line in lines],
    "quoted commas": lambda lines: ['"' + line.replace(",", '","').replace(".", ",") + '"' for line in lines],
    "capitals": lambda lines: [line.upper() for line in lines],
    "titles": lambda lines: ["sep=,", "EURUSD, exported 2024-02-01", "", *lines],
    "empty rows": lambda lines: [*lines[:5], "", "  ", *lines[5:], ",,,,,", ""],
    "newest first": lambda lines: [lines[0], *lines[:0:-1]],
    "columns reversed": lambda lines: [",".join(line.split(",")[::-1]) for line in lines],
    "empty last column": lambda lines: [line + "," for line in lines],
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_gives_the_same_bars(tmp_path, dialect):
    file = read_bars(write_lines(tmp_path, bar_lines(BARS, *DIALECTS[dialect])))
    np.testing.assert_array_equal(file.bars.data, BARS.data)
    assert (file.timeframe, file.point, file.notes) == ("H1", 0.00001, [])


@pytest.mark.parametrize("change", RESAVED)
@pytest.mark.parametrize(("price", "digits"), [(1.1, 5), (157.0, 3)])
def test_a_resaved_file_reads_like_a_clean_one(tmp_path, change, price, digits):
    bars = generate_bars(40, price=price, digits=digits)
    file = read_bars(write_lines(tmp_path, RESAVED[change](bar_lines(bars))))
    np.testing.assert_array_equal(file.bars.data, bars.data)
    assert file.notes == []


@pytest.mark.parametrize(("encoding", "end"), [("utf-16", "\r\n"), ("utf-8-sig", "\r"), ("cp1252", "\n")])
def test_encodings_and_line_ends(tmp_path, encoding, end):
    file = read_bars(write_lines(tmp_path, ["Société", *bar_lines(BARS, MT5_HEADER, MT5_ROW)], encoding, end))
    np.testing.assert_array_equal(file.bars.data, BARS.data)
    assert set(file.spread) == {7}


def test_grouped_thousands_and_volume_suffixes(tmp_path):
    rows = [
        "13.01.2024;38.883,5;38.990;38.800,25;38.900;48,39K",
        "14.01.2024;38 900;39.001;38.850;39.000,5;1,2M",
    ]
    file = read_bars(write_lines(tmp_path, [HEADER.replace(",", ";"), *rows]))
    assert file.bars.data[1:].T.tolist() == [
        [38883.5, 38990, 38800.25, 38900, 48390],
        [38900, 39001, 38850, 39000.5, 1_200_000],
    ]


@pytest.mark.parametrize("noise", [lambda p: np.nextafter(p, 9), lambda p: p.astype(np.float32)])
def test_float_noise_does_not_spoil_the_point(tmp_path, noise):
    data = BARS.data.copy()
    data[1:5] = noise(data[1:5])
    assert read_bars(write_lines(tmp_path, bar_lines(Bars(data)))).point == 0.00001


def test_the_terminals_padding_gives_the_point_that_spreads_are_counted_in(tmp_path):
    lines = bar_lines(generate_bars(40, price=38000, digits=1), MT5_HEADER, MT5_ROW.replace(".5f", ".2f"))
    assert read_bars(write_lines(tmp_path, lines)).point == 0.01


def test_real_exports_read_as_expected(market_data):
    folder = market_data / "formats"
    for name, expected in json.loads((folder / "expected.json").read_text())["files"].items():
        file = read_bars(folder / name)
        assert (len(file.bars), file.timeframe) == (expected["bars"], expected["timeframe"]), name
        for at, bar in ((0, expected["first"]), (-1, expected["last"])):
            values = [bar["open"], bar["high"], bar["low"], bar["close"], bar["volume"] or 0]
            assert iso(file.bars.time[at]) == bar["time"][:19], name
            assert file.bars.data[1:, at].tolist() == values, name
            assert file.spread[at] == bar.get("spread", 0), name
        for words, count in (
            ("Dropped", expected["null_rows_skipped"]),
            ("open and close of", expected["bars_with_open_or_close_outside_high_low"]),
        ):
            assert any(f"{words} {count} rows" in note for note in file.notes) == bool(count), name
        check_window(file.history("X", "UTC").bars, file.timeframe, len(file.bars))


@pytest.mark.parametrize(
    ("name", "clock", "point"),
    [
        ("EURUSD_D1_2000_2025", None, 0.00001),
        ("EURUSD_H1_2020_2026_utc", "UTC", 0.00001),
        ("EURUSD_H1_2021_2025_mt5_export", "Europe/Athens", 0.00001),
        ("GBPUSD_H1_2020_2026", "mt5", 0.00001),
        ("US30_H1_2024_2026", "mt5", 0.01),
        ("USDJPY_H1_2016_2026", "Europe/Athens", 0.001),
        ("XAUUSD_H1_2016_2026", "Europe/Athens", 0.01),
    ],
)
def test_real_histories_show_their_clock_and_point(market_data, name, clock, point):
    file = read_bars(market_data / "bars" / f"{name}.csv")
    assert (file.suggested_clock, file.point, file.notes) == (clock, point, [])
    check_window(file.bars, file.timeframe, len(file.bars))
