import sys

import numpy as np
import pytest

from tests.metatrader.desk import NOW

EMPTY = sys.float_info.max


def plotted(desk, indicator):
    return np.array(indicator.fire("OnCalculate").split(), dtype=float).reshape(-1, desk.market.index + 1)


def test_history_comes_from_the_replay_file_and_new_bars_from_the_ea(desk):
    file = desk.export(NOW)
    for model in ("follower", "high_end"):
        desk.write_replay(file, model)
    bands = desk.attach("BarcastBands", InpModel="follower")
    pattern = desk.attach("BarcastPattern", InpModel="high_end")
    answers = []
    desk.alter(answers.append)
    expert = desk.expert(InpTrade=False, InpPatternModel="high_end")
    for bar in range(NOW - 2, NOW + 3):
        desk.broker.open_bar(bar)
        # The bar's first tick reaches the indicators before the EA has its answer.
        assert (
            (plotted(desk, bands)[0, -1] == EMPTY) == (plotted(desk, pattern)[0, -2] == EMPTY) == (bar > NOW)
        )
        expert.fire("OnTimer")
        lines, (chances,) = plotted(desk, bands), plotted(desk, pattern)
    assert len(desk.posted) == 5
    expected = [
        [answer["forecast"][name][0] for answer in answers[::2]]
        for name in ("p05", "p25", "close", "p75", "p95")
    ]
    assert lines[:, -5:] == pytest.approx(np.array(expected), abs=2e-7)
    assert chances[-6:-1] == pytest.approx(
        [answer["pattern_probability"] for answer in answers[1::2]], abs=1e-6
    )
    assert chances[-1] == EMPTY
    assert (chances[:41] == EMPTY).all()
    assert (chances[41:-1] <= 1).all()


def test_a_chart_of_another_timeframe_shows_nothing(desk):
    desk.write_replay(desk.export(NOW))
    desk.expert().fire("OnTimer")
    desk.market.timeframe = "M30"
    assert (plotted(desk, desk.attach("BarcastBands", InpModel="follower")) == EMPTY).all()
    assert desk.said("is for H1 charts")
