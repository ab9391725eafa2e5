import numpy as np
import pytest

from barcast.errors import BarcastError
from barcast.market.files import read_bars
from barcast.market.synthetic import generate_bars
from tests.support.bar_files import HEADER, bar_lines, write_lines

BARS = generate_bars(30)
HOUR_4 = "2024-01-01 04:00:00"


def with_line_7(tmp_path, row):
    """The row stands for the bar at 04:00. The empty line above it must be counted."""
    lines = bar_lines(BARS)
    return write_lines(tmp_path, [*lines[:3], "", *lines[3:5], row, *lines[6:]])


@pytest.mark.parametrize(
    ("row", "count", "note"),
    [
        (f"{HOUR_4},null,null,null,null,null", 29, "Dropped 1 row with a missing"),
        (f"{HOUR_4},#DIV/0!,1.2,1.0,1.1,5", 29, "Dropped 1 row with a missing"),
        (f"{HOUR_4},0,1.2,1.0,1.1,5", 29, "zero or impossible price"),
        (HEADER, 29, "with no date"),
        ("1969-01-01 04:00:00,1.1,1.2,1.0,1.1,5", 29, "before 1970"),
        (f"{HOUR_4},1.1,1.2,1.0,1.1,", 30, "Took 0 for the missing or impossible volume"),
        (f"{HOUR_4},1.1,11.2,1.0,1.1,5", 30, "bad tick"),
        (f"{HOUR_4},1.1,1.1,1.1,1.1,0", 30, "no volume and no movement"),
        ("2023-12-29 04:00:00,1.1,1.2,1.0,1.1,5", 30, "Sorted"),
    ],
)
def test_a_dropped_or_repaired_row_is_reported_by_line(tmp_path, row, count, note):
    file = read_bars(with_line_7(tmp_path, row))
    assert len(file.bars) == count
    assert len(file.notes) == 1
    assert note in file.notes[0]
    assert file.notes[0].endswith("(line 7).")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (f"{HOUR_4},about 1.1,1.2,1.0,1.1,5", "the open, 'about 1.1', is not a number"),
        (f'{HOUR_4},"1,1",1.2,1.0,1.1,5', "the open, '1,1', is not a number"),
        (f"{HOUR_4},1.1,1.2,1.0,1.1,5,200", "more than the table's 6 cells"),
        (f'{HOUR_4},"1.1,1.2,1.0,1.1,5', "quote"),
        (f"{HOUR_4},1.1,1.099,1.101,1.1,5", "do not enclose"),
        (f"{HOUR_4},1.1,1.2,1.0,1.9,5", "do not enclose"),
        ("2024-01-41 04:00:00,1.1,1.2,1.0,1.1,5", "not a date"),
        (",1.1,1.2,1.0,1.1,5", "not a date"),
        ("2224-01-01 04:00:00,1.1,1.2,1.0,1.1,5", "after 2100"),
        ("2024-01-01 04:20:00,1.1,1.2,1.0,1.1,5", "mostly H1"),
        ("2024-01-01 05:00:00,1.1,1.2,1.0,1.1,5", "different prices"),
    ],
)
def test_a_doubtful_row_is_refused_by_line(tmp_path, row, message):
    with pytest.raises(BarcastError, match=rf"bars\.csv: Lines? 7\b.*{message}"):
        read_bars(with_line_7(tmp_path, row))


def test_a_close_just_outside_its_bar_widens_the_bar(tmp_path):
    file = read_bars(with_line_7(tmp_path, f"{HOUR_4},1.1,1.101,1.099,1.102,5"))
    assert file.bars.data[1:5, 4].tolist() == [1.1, 1.102, 1.099, 1.102]
    assert file.notes == ["Widened high and low to take in the open and close of 1 row (line 7)."]


def test_overlapping_exports_and_a_totals_row(tmp_path):
    lines = bar_lines(BARS)
    file = read_bars(write_lines(tmp_path, [*lines[:20], *lines[15:], "Total,33,34,32,33,9000"]))
    np.testing.assert_array_equal(file.bars.data, BARS.data)
    assert "Dropped 5 rows given twice" in " ".join(file.notes)


def test_a_copy_that_stops_inside_a_price_is_refused(tmp_path):
    path = tmp_path / "cut.csv"
    path.write_text("\n".join(bar_lines(BARS)).rsplit(",", 1)[0][:-2])
    with pytest.raises(BarcastError, match="Line 31, the last, is cut short"):
        read_bars(path)


def test_day_or_month_first_is_never_guessed(tmp_path):
    path = write_lines(tmp_path, bar_lines(BARS, row="{t:%d/%m/%Y %H:%M},{o},{h},{l},{c},{v}"))
    with pytest.raises(BarcastError, match=r"Line 26: 02/01/2024 .*--day-first or --month-first"):
        read_bars(path)
    np.testing.assert_array_equal(read_bars(path, day_first=True).bars.time, BARS.time)
    assert read_bars(path, day_first=False).bars.time[-1] == BARS.time[-1] + 30 * 86400


def test_a_comma_that_reads_either_way_is_never_guessed(tmp_path):
    rows = [f"2024-01-0{day}\t157,484\t157,751\t157,384\t157,735" for day in (1, 2)]
    path = write_lines(tmp_path, rows)
    with pytest.raises(BarcastError, match="--decimal-comma or --decimal-point"):
        read_bars(path)
    assert read_bars(path, decimal_comma=True).bars.open[0] == 157.484
    assert read_bars(path, decimal_comma=False).bars.open[0] == 157484


@pytest.mark.parametrize("header", [None, "kdy,konec,vrchol,dno,start,objem"])
def test_columns_in_an_unknown_order_need_naming(tmp_path, header):
    path = write_lines(tmp_path, bar_lines(BARS, header, "{t},{c},{h},{l},{o},{v}"))
    with pytest.raises(BarcastError, match="--columns"):
        read_bars(path)
    file = read_bars(path, columns=["time", "close", "high", "low", "open", "volume"])
    np.testing.assert_array_equal(file.bars.data, BARS.data)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "empty"),
        ([HEADER], "No row holds a date and four prices"),
        (["PK\3\4\0\0"], "not text"),
        (bar_lines(BARS[:1]), "only bar"),
        (bar_lines(BARS[::5]), "mostly 18000 seconds apart"),
        (bar_lines(BARS, "date,open,open,high,low,close"), "2 of the columns .* could be the open"),
        (bar_lines(BARS, "symbol," + HEADER, "S{t.day},{t},{o},{h},{l},{c},{v}"), "Line 26 is for 'S2'"),
    ],
)
def test_a_file_that_is_not_one_series_of_bars_is_refused(tmp_path, lines, message):
    with pytest.raises(BarcastError, match=message):
        read_bars(write_lines(tmp_path, lines))
