"""Damage to a file costs the rows that it touches, or is refused. It never changes another row."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import assume, event, given
from hypothesis import strategies as st

from barcast.errors import BarcastError
from barcast.market.bars import HOUR, TIMEFRAME_SECONDS, iso
from barcast.market.dtbox import read_dtbox
from barcast.market.files import read_bars
from barcast.market.label_list import read_label_list
from barcast.market.synthetic import generate_bars
from barcast.market.validation import check_bars
from tests.market.files.test_dialects import DIALECTS
from tests.support.bar_files import bar_lines, write_lines
from tests.support.fuzzing import edited, examples
from tests.support.histories import history_of

BARS = generate_bars(300)[240:]
"""Its days run past the 12th, which tells a day from a month."""
SCRAPS = st.binary(max_size=4) | st.sampled_from(
    [*map(str.encode, [*'",;\n\r\t.-:/ 019[]\0', "e99", "nan", "9" * 11, "9" * 400, "é٣", "²", "::", "PM"])]
)
EDITS = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 12), SCRAPS), min_size=1, max_size=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


def write_damaged(folder, lines, line, edits):
    parts = [text.encode() for text in lines]
    parts[line] = edited(parts[line], edits)
    (folder / "bars.csv").write_bytes(b"\n".join(parts) + b"\n")
    return folder / "bars.csv"


@examples(100)
@given(
    dialect=st.sampled_from(sorted(DIALECTS)),
    timeframe=st.sampled_from(list(TIMEFRAME_SECONDS)),
    market=st.sampled_from([(0.3, 5), (3, 4), (157, 3), (3300, 2), (30_000, 1), (30_000, 0)]),
    count=st.integers(2, 40),
    seed=st.integers(0, 999),
)
def test_sound_bars_of_any_price_and_timeframe_are_read_exactly(
    folder, dialect, timeframe, market, count, seed
):
    bars = generate_bars(count, seed=seed, timeframe=timeframe, price=market[0], digits=market[1])
    bars = bars.with_times(bars.time + 14 * 24 * HOUR)
    assume(dialect != "finam" or TIMEFRAME_SECONDS[timeframe] >= HOUR)  # its row has no minutes
    file = read_bars(write_lines(folder, bar_lines(bars, *DIALECTS[dialect])))
    np.testing.assert_array_equal(file.bars.data, bars.data)


@examples(250)
@given(dialect=st.sampled_from(sorted(DIALECTS)), row=st.sampled_from([0, 1, 30, 59]), edits=EDITS)
def test_a_damaged_row_of_bars_changes_no_other(folder, dialect, row, edits):
    path = write_damaged(folder, bar_lines(BARS, *DIALECTS[dialect]), row - len(BARS), edits)
    with suppress(BarcastError):
        bars = read_bars(path).bars
        event("read")
        check_bars(bars)
        others = np.delete(BARS.data, row, axis=1)
        np.testing.assert_array_equal(bars.data[:, np.isin(bars.time, others[0])], others)


@pytest.mark.parametrize("dialect", ["mt4", "packed minutes"])
def test_a_stray_number_among_the_times_of_day_changes_no_other(folder, dialect):
    lines = bar_lines(BARS, *DIALECTS[dialect])
    lines[30] = "x,07682,1.07564,1.07649,2820"
    bars = read_bars(write_lines(folder, lines)).bars
    np.testing.assert_array_equal(bars.data, np.delete(BARS.data, 30, axis=1))


def reads_or_is_refused(folder, content):
    path = folder / "any.csv"
    path.write_bytes(content)
    try:
        file = read_bars(path)
    except BarcastError as error:
        message = str(error)
    else:
        check_bars(file.bars)
        check_bars(file.history("X", file.clock or "mt5").bars)
        assert file.point > 0
        return
    assert message.startswith(str(path))


@examples(250)
@given(dialect=st.sampled_from(sorted(DIALECTS)), edits=EDITS, other=st.binary(max_size=100))
def test_any_bytes_give_sound_bars_or_a_refusal(folder, dialect, edits, other):
    content = "\n".join(bar_lines(BARS[:6], *DIALECTS[dialect])).encode()
    for candidate in (edited(content, edits), other):
        reads_or_is_refused(folder, candidate)


ENDS = range(9, 60, 10)
LABELS = {BARS.time[end]: end % 20 == 9 for end in ENDS}


def dtbox_line(end):
    def stamp(time):
        return iso(time).replace("T", " ").replace("-", ".")[:-3]

    rows = ",".join(f"[{stamp(row[0])}, {str(row[1:5])[1:]}" for row in BARS[end - 3 : end + 1].rows())
    return f"{stamp(BARS.time[end])}::[{rows}]::{LABELS[BARS.time[end]]:d}"


LABEL_FILES = {
    "list": (
        ["end_time,label", *(f"{iso(time)},{label:d}" for time, label in LABELS.items())],
        lambda path: read_label_list(path, history_of(BARS), 4),
    ),
    "DT-Box": (list(map(dtbox_line, ENDS)), lambda path: read_dtbox([path], "X", "mt5")),
}


@examples(300)
@given(kind=st.sampled_from(list(LABEL_FILES)), row=st.sampled_from([0, 2, 5]), edits=EDITS)
def test_a_damaged_label_changes_no_other(folder, kind, row, edits):
    lines, read = LABEL_FILES[kind]
    with suppress(BarcastError):
        labelled = read(write_damaged(folder, lines, row - len(LABELS), edits))
        event("read")
        found = dict(zip(labelled.history.bars.time[labelled.ends], labelled.labels, strict=True))
        assert found.items() >= LABELS.items() - {list(LABELS.items())[row]}
