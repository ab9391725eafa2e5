import numpy as np
import pytest
from numpy.testing import assert_allclose

from barcast.market.bars import Bars
from barcast.market.features import BAR_FEATURES, Source, compute_features
from barcast.market.inputs import InputSpec
from barcast.market.synthetic import generate_bars

SPEC = InputSpec(timeframe="H1", window=120, features=BAR_FEATURES, normalisation="atr")
BARS = generate_bars(400, seed=2)


def features(bars, count, names=BAR_FEATURES):
    return compute_features(Source(bars), names, count)


def test_changing_later_bars_leaves_a_row_unchanged():
    other = BARS[:300].then(generate_bars(20, seed=9))
    assert_allclose(features(other, 120)[:, :100], features(BARS[:320], 120)[:, :100], atol=1e-12)


def test_the_warm_up_is_long_enough_to_forget_where_history_began():
    values = features(BARS, 120)
    assert (np.abs(features(BARS[80:], 120) - values).max(axis=1) < 1e-4 * values.std(axis=1)).all()


def test_constant_prices_give_neutral_features():
    inputs = SPEC.prepare(Bars.from_rows([[3600 * i, 1.1, 1.1, 1.1, 1.1, 7] for i in range(320)]))
    assert inputs.atr == 0
    assert (inputs.features == [0, 0, 0, 1, 50, 0, 0, 0, 0]).all()


def test_inputs_are_free_of_price_and_volume_scale():
    window = BARS[:320]
    yen = Bars(window.data * np.array([1, 140, 140, 140, 140, 9])[:, None])
    assert_allclose(SPEC.prepare(yen).features, SPEC.prepare(window).features, atol=1e-7)
    assert_allclose(SPEC.prepare(yen).atr, 140 * SPEC.prepare(window).atr)


def test_a_window_in_a_batch_equals_that_window_alone():
    ends = np.array([319, 350, 399])
    batch = SPEC.prepare(BARS.windows(ends, 320))
    for row, end in enumerate(ends):
        assert_allclose(batch.features[row], SPEC.prepare(BARS[end - 319 : end + 1]).features, atol=1e-10)


def test_calendar_values_count_as_metatrader_does():
    sunday_31_december_2023, monday = 1_703_980_800 + 5 * 3600, 1_704_067_200
    bars = Bars.from_rows([[sunday_31_december_2023, 1, 1, 1, 1], [monday, 1, 1, 1, 1]])
    names = ("hour", "day_of_week", "day_of_month", "day_of_year", "month")
    assert features(bars, 2, names).T.tolist() == [[5, 0, 31, 364, 12], [0, 1, 1, 0, 1]]


@pytest.mark.parametrize(
    ("normalisation", "expected"),
    [
        ("zscore", np.array([-1, 2, -1]) / np.sqrt(2)),
        ("minmax", [0, 1, 0]),
        ("returns", [0, 0.25, -0.2]),
        ("indexed", [100, 125, 100]),
    ],
)
def test_each_window_normalisation(normalisation, expected):
    spec = InputSpec(timeframe="H1", window=3, features=("close",), normalisation=normalisation)
    bars = Bars.from_rows([[0, price, price, price, price] for price in (4, 5, 4)])
    assert_allclose(spec.prepare(bars).features[:, 0], expected)


@pytest.mark.parametrize(
    "fault", [{"features": ("rsi",)}, {"features": ("close",)}, {"normalisation": "fitted"}]
)
def test_a_specification_that_cannot_work_is_refused(fault):
    with pytest.raises(ValueError, match=r"unknown|scale"):
        InputSpec(**SPEC.model_dump() | fault)
