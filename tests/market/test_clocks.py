from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barcast.errors import Refusal
from barcast.market import clocks
from barcast.market.bars import iso, seconds


@given(
    st.datetimes(datetime(1971, 1, 1), datetime(2099, 1, 1)).map(
        lambda moment: moment.replace(microsecond=0)
    ),
    st.sampled_from(["mt5", "Europe/Athens", "Australia/Sydney", "Asia/Kolkata"]),
)
def test_conversion_from_utc_agrees_with_zoneinfo(moment, clock):
    zone, hours = ("America/New_York", 7) if clock == "mt5" else (clock, 0)
    wall = moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).replace(tzinfo=None) + timedelta(hours=hours)
    assert clocks.convert(np.array([seconds(moment)], dtype=float), "UTC", clock)[0] == seconds(wall)


@pytest.mark.parametrize(
    ("athens", "mt5"),
    [
        ("2025-03-07T12:00:00", "2025-03-07T12:00:00"),
        ("2025-03-09T23:00:00", "2025-03-10T00:00:00"),
        ("2025-03-31T12:00:00", "2025-03-31T12:00:00"),
        ("2025-10-27T12:00:00", "2025-10-27T13:00:00"),
    ],
)
def test_athens_differs_from_mt5_only_while_america_alone_has_summer_time(athens, mt5):
    time = np.array([seconds(datetime.fromisoformat(athens))], dtype=float)
    assert iso(clocks.convert(time, "Europe/Athens", "mt5")[0]) == mt5


def test_names_are_matched_in_any_case_and_never_used_as_paths():
    assert [clocks.clock_named(name) for name in ("MT5", "utc", "europe/athens")] == [
        "mt5",
        "UTC",
        "Europe/Athens",
    ]
    for name in ("localtime", "../UTC", "/etc/localtime", "Europe"):
        with pytest.raises(Refusal, match="IANA"):
            clocks.clock_named(name)
