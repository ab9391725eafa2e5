from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from barcast.market.bars import DAY, HOUR, Bars, seconds
from barcast.market.clocks import convert
from barcast.market.files import read_bars
from barcast.market.files.weeks import Weekends
from barcast.market.synthetic import generate_bars
from barcast.market.validation import check_window
from tests.support.bar_files import HEADER, bar_lines, write_lines

YEAR = generate_bars(6200).time


@pytest.mark.parametrize(
    "clock", ["mt5", "UTC", "Europe/Athens", "Europe/London", "America/New_York", "Etc/GMT+5", "Asia/Tokyo"]
)
@pytest.mark.parametrize("first_hour", [0, 1], ids=["currency", "gold"])
def test_a_year_of_weekends_shows_the_clock(clock, first_hour):
    weekends = Weekends(convert(YEAR[first_hour * HOUR <= YEAR % DAY], "mt5", clock), HOUR)
    assert weekends.clock() == clock
    assert not weekends.contradict(clock)
    assert weekends.contradict("America/Chicago")


def test_mt5_is_preferred_where_athens_fits_as_well():
    weekends = Weekends(convert(YEAR[:500], "mt5", "Europe/Athens"), HOUR)
    assert weekends.clock() == "mt5"
    assert not weekends.contradict("Europe/Athens")


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (YEAR[:100], HOUR),
        (YEAR[0] + HOUR * np.arange(900), HOUR),
        (YEAR[abs(YEAR % DAY / HOUR - 12) < 4], HOUR),
        (YEAR[::24], DAY),
    ],
    ids=["no weekend", "never shut", "stock exchange", "daily"],
)
def test_bars_that_cannot_tell_suggest_nothing(times, step):
    assert Weekends(times, step).clock() is None


def test_filler_bars_hide_no_weekend_and_reach_no_model(tmp_path):
    traded = generate_bars(200)
    shut = [[traded.time[119] + HOUR * hour, *[traded.close[119]] * 4, 0] for hour in range(1, 49)]
    file = read_bars(
        write_lines(tmp_path, bar_lines(traded[:120].then(Bars.from_rows(shut)).then(traded[120:])))
    )
    assert (len(file.bars), file.suggested_clock) == (248, "mt5")
    np.testing.assert_array_equal(file.history("EURUSD", "mt5").bars.data, traded.data)


def test_daily_bars_stamped_the_evening_before_get_their_trading_day(tmp_path):
    days = generate_bars(90, timeframe="D1")
    stamped = days.with_times(convert(days.time, "mt5", "UTC"))
    file = read_bars(write_lines(tmp_path, bar_lines(stamped)))
    np.testing.assert_array_equal(file.bars.time, stamped.time)
    np.testing.assert_array_equal(check_window(file.history("X", "UTC").bars, "D1", 90).time, days.time)


def test_offsets_name_the_clock_across_the_end_of_summer_time(tmp_path):
    start, zone = seconds(datetime(2024, 11, 2)), ZoneInfo("America/New_York")
    rows = [f"{datetime.fromtimestamp(start + HOUR * hour, zone)},2,3,2,2,{hour}" for hour in range(48)]
    file = read_bars(write_lines(tmp_path, [HEADER, *rows]))
    assert (len(file.bars), file.clock) == (47, "America/New_York")
    assert "summer time" in file.notes[0]
