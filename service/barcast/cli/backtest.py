"""`barcast backtest`: trade a model through a bar file, and say whether it has an edge."""

import gc
import json
import re
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from barcast.cli._costs import Amount, cost_options
from barcast.cli._files import load_history, model_on_file_options
from barcast.cli._options import repo_options
from barcast.errors import BarcastError
from barcast.market.bars import History, iso, seconds
from barcast.repository.store import Store
from barcast.trading.broker import DEFAULT_DEPOSIT
from barcast.trading.costs import Costs
from barcast.wire.requests import DEFAULT_MAX_RISK

if TYPE_CHECKING:
    from barcast.evaluation.results import Evaluation

_MOMENT = click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y.%m.%d"])


@click.command()
@model_on_file_options
@click.option(
    "--from",
    "first",
    type=_MOMENT,
    metavar="DATE",
    help="The period's start, such as 2025-01-01.  [default: after the model's training]",
)
@click.option("--until", type=_MOMENT, metavar="DATE", help="Leave out this date and all later bars.")
@click.option("--deposit", type=Amount(1, 1e9), default=DEFAULT_DEPOSIT, help="The account's first balance.")
@click.option(
    "--max-risk",
    type=Amount(0, 0.5, min_open=True),
    default=DEFAULT_MAX_RISK,
    help="The share of equity that a trade may lose at its stop: 0.01 is one per cent.",
)
@cost_options
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The HTML file to write.  [default: backtest-MODEL-SYMBOL.html]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@repo_options
def command(
    file: Path,
    symbol: str,
    model: str,
    number: int | None,
    clock: str | None,
    first: datetime | None,
    until: datetime | None,
    deposit: float,
    max_risk: float,
    costs: Costs,
    report: Path | None,
    as_json: bool,
    repo: Path,
    **reading: Any,
) -> None:
    """Trade a model through a bar file, after costs and beside baselines, and write a report."""
    from barcast.evaluation.backtest import evaluate, first_unseen_bar
    from barcast.evaluation.report import write_report

    version = Store.with_starters(repo).open(model, number)
    report = report or Path(f"backtest-{version.name}-{re.sub(r'[^A-Za-z0-9]+', '_', symbol)}.html")
    if not report.parent.is_dir():
        raise BarcastError(f"The report's folder, {report.parent}, does not exist.")
    if report.exists() and report.samefile(file):
        raise BarcastError(f"--report would overwrite the bar file, {file}. Give it another path.")
    history = load_history(file, symbol, clock, **reading)
    _check_dates(history, first, until)
    if until:
        history = history[: _index_at(history, until)]
    if first:
        start = _index_at(history, first)
    elif (start := first_unseen_bar(version.manifest, history)) == len(history):
        start = len(history) // 2  # The earlier half is for the baselines.
    _import_lightgbm_alone()
    gc.freeze()  # Spares the collector from walking every imported module again and again.
    found = evaluate(version, history, start, costs, deposit=deposit, max_risk=max_risk)
    write_report(report, version, [found])
    summary = {"model": version.name, "version": version.number, **_summarise(found), "report": str(report)}
    click.echo(json.dumps(summary, indent=2) if as_json else _as_text(summary))


def _index_at(history: History, moment: datetime) -> int:
    return int(history.bars.time.searchsorted(seconds(moment)))


def _check_dates(history: History, first: datetime | None, until: datetime | None) -> None:
    start = _index_at(history, first) if first else 0
    if start >= (_index_at(history, until) if until else len(history)):
        times = history.bars.time
        raise BarcastError(
            f"No bars lie between --from and --until. The file runs from {iso(times[0])} to {iso(times[-1])}."
        )


def _import_lightgbm_alone() -> None:
    """Where these are installed, LightGBM spends seconds importing them for wrappers that go unused."""
    unwanted = {"sklearn", "pandas"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(unwanted))  # type: ignore[arg-type]
    try:
        import lightgbm  # noqa: F401
    finally:
        for name in unwanted:
            del sys.modules[name]


def _summarise(found: "Evaluation") -> dict[str, Any]:
    from barcast.evaluation.results import MODEL

    baselines = found.figures()
    return {
        "symbol": found.symbol,
        "from": iso(found.first_time),
        "to": iso(found.last_time),
        "edge": found.verdict.edge,
        "reason": found.verdict.reason,
        "trained_on": found.trained_on,
        "notes": found.notes,
        "refused": found.refused,
        "figures": baselines.pop(MODEL),
        "baselines": baselines,
    }


def _as_text(summary: dict[str, Any]) -> str:
    figures = summary["figures"]
    rows = [
        ("Model", f"{summary['model']} version {summary['version']}"),
        (
            "Period",
            f"{summary['symbol']}, {figures['count']:,.0f} bars from {summary['from']} to {summary['to']}",
        ),
        ("Edge", f"{summary['edge']}. {summary['reason']}"),
    ]
    if "trades" in figures:
        trading = (
            f"{figures['net_profit']:+,.2f} ({figures['return']:+,.1%}) after costs in "
            f"{figures['trades']:,.0f} trades; equity drawdown {figures['equity_drawdown_share']:.1%}"
        )
        rows.append(("Profit", trading))
    if "coverage_1" in figures:
        rows.append(("Bands", f"{figures['coverage_1']:.1%} of next closes fell inside the 90% band"))
    if "accuracy" in figures:
        rows.append(("Up/down", f"{figures['accuracy']:.1%} of next bars called right"))
    if "patterns_found" in figures:
        rows.append(("Pattern", f"found in {figures['patterns_found']:,.0f} windows"))
    rows += [*(("Note", note) for note in summary["notes"]), ("Report", summary["report"])]
    return "\n".join(f"{label:9}{text}" for label, text in rows)
