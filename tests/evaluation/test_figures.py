from collections import Counter

import numpy as np
import pytest

from barcast.evaluation import figures
from barcast.market.bars import DAY
from barcast.trading.broker import Deal, Ledger


def deal(side, profit):
    return Deal(
        side, 1, 0, 0, 1, 1, "signal", profit, spread=2, commission=1, swap=0.5, equity=1000, at_risk=9
    )


def test_figures_agree_with_paper():
    deals = [deal("buy", 250), deal("sell", -250), deal("buy", -100), deal("buy", 225)]
    curve = np.array([1250.0, 1000, 900, 1125])
    ledger = Ledger(1000, 1, deals, curve, curve, np.array([990.0, 1000, 750, 900]), Counter())
    # Daily returns of 25, -20, -10 and 25 per cent: a mean of 5 and a variance of 412.5.
    assert figures.tester_figures(ledger, DAY * np.arange(4.0)) == pytest.approx(
        {
            "trades": 4,
            "net_profit": 125,
            "return": 0.125,
            "gross_profit": 475,
            "gross_loss": -350,
            "profit_factor": 475 / 350,
            "expected_payoff": 31.25,
            "balance_drawdown": 350,
            "balance_drawdown_share": 0.28,
            "equity_drawdown": 500,
            "equity_drawdown_share": 0.4,
            "recovery_factor": 0.25,
            "sharpe": 5 * (365 / 412.5) ** 0.5,
            "long_trades": 3,
            "long_win_rate": 2 / 3,
            "short_trades": 1,
            "short_win_rate": 0,
            "spread_paid": 8,
            "commission_paid": 4,
            "swap_paid": 2,
        }
    )


def test_an_idle_account_has_no_ratios():
    curve = np.full(3, 1000.0)
    found = figures.tester_figures(Ledger(1000, 1, [], curve, curve, curve, Counter()), DAY * np.arange(3.0))
    assert set(found.values()) == {0}
    assert not found.keys() & {"profit_factor", "sharpe", "recovery_factor", "long_win_rate"}
