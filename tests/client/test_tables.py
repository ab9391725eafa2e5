from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from barcast.client.tables import as_bars
from barcast.errors import Refusal
from barcast.market.bars import FIELDS, iso
from barcast.market.synthetic import generate_bars
from tests.support.fuzzing import examples

BARS = generate_bars(30)
ROWS = BARS.rows()
RATES = np.array(
    [(*row, 7, 0) for row in ROWS],
    list(zip((*FIELDS, "spread", "real_volume"), ["<i8", *["<f8"] * 4, "<u8", "<i4", "<u8"], strict=True)),
)
MOMENTS = [datetime.fromisoformat(iso(row[0])) for row in ROWS]


def frame(unit="s", zone=None):
    times = pd.DatetimeIndex(MOMENTS).as_unit(unit).tz_localize(zone)
    return pd.DataFrame(RATES).assign(time=times)


def with_times(times):
    return [[time, *row[1:]] for time, row in zip(times, ROWS, strict=True)]


TABLES = {
    "rates": RATES,
    "rates as a list": list(RATES),
    "rates as tuples": RATES.tolist(),
    "rows": ROWS,
    "array": np.array(ROWS),
    "dicts": [dict(zip(FIELDS, row, strict=True)) for row in ROWS],
    "records": frame().to_dict("records"),
    "datetimes": with_times(MOMENTS),
    "text times": with_times(map(str, MOMENTS)),
    "frame of rates": pd.DataFrame(RATES),
    "seconds index": pd.DataFrame(RATES).set_index("time"),
    **{f"column in {unit}": frame(unit) for unit in ("s", "ms", "us", "ns")},
    **{f"index in {unit}": frame(unit).set_index("time").rename_axis(None) for unit in ("s", "ns")},
    "other names": frame().rename(columns={"time": "Date", "tick_volume": "Volume", "close": "CLOSE"}),
    "both volumes": frame().rename(columns={"real_volume": "volume", "tick_volume": "<TICKVOL>"}),
    "other order": frame().iloc[:, ::-1],
    "nullable": frame().convert_dtypes(),
    "polars": pl.DataFrame(with_times(MOMENTS), schema=FIELDS, orient="row"),
}


@pytest.mark.parametrize("form", TABLES)
def test_every_form_gives_the_same_bars(form):
    np.testing.assert_array_equal(as_bars(TABLES[form], None).data, BARS.data)


def test_missing_volume_is_zero():
    for table in (frame().drop(columns="tick_volume"), [row[:5] for row in ROWS]):
        bars = as_bars(table, None)
        assert not bars.volume.any()
        np.testing.assert_array_equal(bars.close, BARS.close)


def zoned(zone):
    aware = with_times(moment.replace(tzinfo=ZoneInfo(zone)) for moment in MOMENTS)
    polars = TABLES["polars"].with_columns(pl.col("time").dt.replace_time_zone(zone))
    return [frame("ns", zone), frame("s", zone).set_index("time"), aware, polars]


@pytest.mark.parametrize(("zone", "clock"), [("UTC", "utc"), ("Asia/Tokyo",) * 2, ("Europe/Athens", "mt5")])
def test_zoned_times_go_as_they_read_on_a_clock_that_agrees(zone, clock):
    for table in zoned(zone):
        np.testing.assert_array_equal(as_bars(table, clock).time, BARS.time)


@pytest.mark.parametrize(("zone", "clock"), [("UTC", None), ("UTC", "mt5"), ("Asia/Tokyo", "UTC")])
def test_zoned_times_are_never_shifted(zone, clock):
    for table in zoned(zone):
        with pytest.raises(Refusal, match="tz_localize") as refused:
            as_bars(table, clock)
        assert refused.value.code == "wrong_clock"


@pytest.mark.parametrize(
    ("table", "code", "words"),
    [
        (None, "bad_field", "return None"),
        (frame().drop(columns="time"), "bad_field", "named time"),
        (frame().assign(Close=1), "bad_field", "named close, and have 2"),
        (frame().assign(high="x"), "bad_bar", "high"),
        (frame().assign(time="10:00:00"), "bad_time", "10:00:00"),
        (with_times([pd.NaT, *MOMENTS[1:]]), "bad_time", "NaT"),
        (with_times([MOMENTS[0].replace(tzinfo=UTC), *MOMENTS[1:]]), "bad_time", "some have none"),
        (with_times([[1, 2], *MOMENTS[1:]]), "bad_time", "is a list"),
        (with_times([row[0]] for row in ROWS), "bad_time", "is a list"),
        ([[ROWS[0][0], 10**400, 1, 1, 1]], "bad_bar", "open"),
        ([*ROWS, ROWS[0][:5]], "bad_bar", "alike"),
        (ROWS[0], "bad_bar", "row"),
        ([*TABLES["dicts"], {}], "bad_bar", "alike"),
        (ROWS * 700, "too_large", "limit"),
    ],
)
def test_a_faulty_table_is_refused(table, code, words):
    with pytest.raises(Refusal, match=words) as refused:
        as_bars(table, None)
    assert refused.value.code == code


CELLS = st.recursive(
    st.one_of(st.none(), st.integers(), st.floats(), st.text(max_size=3), st.binary(max_size=2))
    | st.sampled_from(
        [10**400, pd.NA, pd.NaT, np.datetime64("NaT", "s"), datetime.max.replace(tzinfo=UTC), 1j]
    ),
    lambda cells: st.lists(cells, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), cells, max_size=2),
    max_leaves=3,
)
FORMS = [
    list,
    lambda rows: np.array(rows, dtype=object),
    lambda rows: [dict(zip(FIELDS, row, strict=True)) for row in rows],
    lambda rows: pd.DataFrame(rows, columns=FIELDS, dtype=object),
]


@examples(300)
@given(
    count=st.integers(1, 3),
    dated=st.booleans(),
    column=st.sampled_from([0, 0, 1, 5]),
    cell=CELLS,
    form=st.sampled_from(FORMS),
    clock=st.sampled_from([None, "UTC"]),
)
def test_any_cell_gives_bars_or_a_refusal(count, dated, column, cell, form, clock):
    rows = [list(row) for row in (with_times(MOMENTS) if dated else ROWS)[:count]]
    rows[0][column] = cell
    with suppress(Refusal):
        np.testing.assert_array_equal(as_bars(form(rows), clock).data[:, 1:], BARS.data[:, 1:count])
