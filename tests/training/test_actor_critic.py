import pytest

from benchmarks.planted_signal import WALK, run_case

QUICK = {"epochs": 1}


@pytest.mark.parametrize(
    ("family", "signal"),
    [("samformer", "autocorrelation"), ("st_expert", "hour"), ("ste_flownet", "regimes")],
)
def test_a_planted_signal_ends_in_profit_and_shown(family, signal):
    result = run_case(family, signal, 1, 4500, 0.8, QUICK)
    assert result["edge"] == "shown"
    assert result["return"] > 0


@pytest.mark.parametrize("family", ["samformer", "st_expert", "ste_flownet"])
def test_a_random_walk_is_traded_and_ends_unproven(family):
    result = run_case(family, WALK, 1, 3000, 0, QUICK)
    assert result["edge"] == "unproven"
    assert result["trades"] >= 10
