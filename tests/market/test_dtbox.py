import numpy as np
import pytest

from barcast.errors import BarcastError
from barcast.market.dtbox import is_dtbox, read_dtbox
from tests.support.patterns import dtbox_line, planted, write_dtbox, write_labels

BARS, ENDS, LABELS = planted(20, window=8)
LINE = (
    "2024.03.01 10:05:00::[[2024.03.01 10:00:00, 1.0801, 1.0809, 1.08, 1.0805],"
    "[2024.03.01 10:05:00, 1.0805, 1.081, 1.0802, 1.0803]]::1"
)


def read(tmp_path, text, encoding="ascii"):
    (path := tmp_path / "dataset.csv").write_bytes(text.encode(encoding))
    assert is_dtbox(path)
    return read_dtbox([path], "EURUSD", "mt5")


def test_a_pair_of_files_is_put_back_in_order_of_time_and_repeats_count_once(tmp_path):
    training, test = write_dtbox(tmp_path, BARS, ENDS, LABELS, 8)
    labelled = read_dtbox([training, test, test], "EURUSD", "mt5")
    assert (labelled.window, labelled.history.timeframe) == (8, "H1")
    np.testing.assert_array_equal(labelled.labels, LABELS)
    np.testing.assert_allclose(labelled.windows().data[:5], BARS.windows(ENDS, 8).data[:5], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "text", [LINE, f"Patterns\n\n{LINE}\n\n", f'"{LINE}",,\n', LINE.replace(",", ";"), f"{LINE},a remark"]
)
@pytest.mark.parametrize("encoding", ["ascii", "utf-16"])
def test_a_file_saved_again_reads_the_same(tmp_path, text, encoding):
    labelled = read(tmp_path, text, encoding)
    assert (labelled.history.timeframe, labelled.labels.tolist()) == ("M5", [True])
    assert labelled.history.bars.rows() == [
        [1709287200, 1.0801, 1.0809, 1.08, 1.0805, 0],
        [1709287500, 1.0805, 1.081, 1.0802, 1.0803, 0],
    ]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (LINE[:90], "line 2 is not END_TIME"),
        (LINE[:15], "line 2 is not END_TIME"),
        (LINE + LINE, "line 2 is not END_TIME"),
        (LINE.replace("1.0801", "1,0801"), "line 2 is not END_TIME"),
        (LINE.replace("]::1", "]::2"), "line 2: '2' is not a label"),
        (LINE.replace("]::1", "]::0"), "line 2 give different labels"),
        (LINE.replace("1.0809", "nan"), "line 2: cannot read the high 'nan'"),
        (LINE.replace("1.0809", "1.07"), r"line 2: bars\[0\].high is 1.07"),
        (LINE.replace("10:00", "10:10"), "line 2: The bars are newest first"),
        (dtbox_line(BARS[:8], 1), "line 2 has 8 bars, and .*line 1 has 2"),
    ],
)
def test_faults_are_named(tmp_path, second, message):
    with pytest.raises(BarcastError, match=message):
        read(tmp_path, f"{LINE}\n{second}")


def test_other_files_are_not_taken_for_one(tmp_path):
    assert not is_dtbox(write_labels(tmp_path / "labels.csv", BARS, ENDS, LABELS))
