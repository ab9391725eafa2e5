"""The figures of MetaTrader's Strategy Tester, from a simulated account."""

import math

import numpy as np

from barcast.market.bars import DAY, Floats
from barcast.trading.broker import Ledger


def tester_figures(ledger: Ledger, times: Floats) -> dict[str, float]:
    """`times` has one value for each of the ledger's bars. A ratio with nothing to divide by is absent."""
    deals = ledger.deals
    profits = [deal.profit for deal in deals]
    net = math.fsum(profits)
    gross_profit = math.fsum(profit for profit in profits if profit > 0)
    gross_loss = math.fsum(profit for profit in profits if profit < 0)
    figures = {
        "trades": len(deals),
        "net_profit": net,
        "return": net / ledger.deposit,
        "gross_profit": gross_profit,
        "gross_loss": gross_loss,
        "spread_paid": math.fsum(deal.spread for deal in deals),
        "commission_paid": math.fsum(deal.commission for deal in deals),
        "swap_paid": math.fsum(deal.swap for deal in deals),
        **_drawdown("balance", ledger.deposit, ledger.balance, ledger.balance),
        **_drawdown("equity", ledger.deposit, ledger.equity, ledger.lowest_equity),
    }
    ratios = {
        "profit_factor": (gross_profit, -gross_loss),
        "expected_payoff": (net, len(deals)),
        "recovery_factor": (net, figures["equity_drawdown"]),
        "sharpe": _sharpe_parts(ledger, times),
    }
    for name, side in (("long", "buy"), ("short", "sell")):
        wins = [deal.profit > 0 for deal in deals if deal.side == side]
        figures[f"{name}_trades"] = len(wins)
        ratios[f"{name}_win_rate"] = (sum(wins), len(wins))
    return figures | {name: top / bottom for name, (top, bottom) in ratios.items() if bottom > 0}


def _drawdown(name: str, deposit: float, curve: Floats, lowest: Floats) -> dict[str, float]:
    """The largest fall from an earlier peak, in money and as a share of its peak."""
    peaks = np.maximum.accumulate(np.concatenate(([deposit], curve[:-1])))
    falls = np.maximum(peaks - lowest, 0)
    return {f"{name}_drawdown": float(falls.max()), f"{name}_drawdown_share": float((falls / peaks).max())}


def _sharpe_parts(ledger: Ledger, times: Floats) -> tuple[float, float]:
    """From daily returns on equity, scaled to a year, with no risk-free rate."""
    days = times // DAY
    closes = np.concatenate(([ledger.deposit], ledger.equity[np.diff(days, append=np.inf) > 0]))
    if closes.min() <= 0:
        return 0.0, 0.0
    returns = np.diff(closes) / closes[:-1]
    per_year = len(returns) * 365 / (days[-1] - days[0] + 1)
    return float(returns.mean() * math.sqrt(per_year)), float(returns.std())
