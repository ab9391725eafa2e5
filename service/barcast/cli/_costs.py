"""The options for what trading costs, which `train` and `backtest` share."""

import functools
import math
from typing import Any

import click

from barcast.cli._options import Command
from barcast.trading.costs import DEFAULT_SPREAD_BP, Costs


class Amount(click.FloatRange):
    """FloatRange alone lets `nan` through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def cost_options(command: Command) -> Command:
    """Adds --spread, --commission and --swap, and passes the command the `costs` that they come to."""

    @click.option(
        "--spread",
        type=Amount(0, 1_000_000),
        metavar="POINTS",
        help="The least spread; a wider one in the file is charged instead.  "
        f"[default: {DEFAULT_SPREAD_BP / 100:g}% of the price]",
    )
    @click.option(
        "--commission",
        type=Amount(0, 1000),
        default=Costs.commission_bp,
        metavar="BP",
        help="Basis points of the position's value, on opening and again on closing.",
    )
    @click.option(
        "--swap",
        type=Amount(0, 1000),
        default=Costs.swap_percent,
        metavar="PERCENT",
        help="Of the position's value a year, charged to both sides each midnight.",
    )
    @functools.wraps(command)
    def resolved(spread: float | None, commission: float, swap: float, **options: Any) -> None:
        command(costs=Costs(spread, commission, swap), **options)

    return resolved
