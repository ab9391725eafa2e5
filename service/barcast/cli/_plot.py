"""A picture of one answer."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from barcast.market.bars import Bars, iso
from barcast.repository.whole import write_whole
from barcast.text import printable
from barcast.wire.replies import Answer

_BARS_SHOWN = 72
_RISING, _FALLING, _FORECAST = "#1b8a6b", "#c8433b", "#2f63b5"


def draw_forecast(answer: Answer, bars: Bars, path: Path) -> None:
    bars = bars.last(_BARS_SHOWN)
    figure = Figure(figsize=(9, 4), dpi=110, layout="constrained")
    axes = figure.subplots()
    past = np.arange(1 - len(bars), 1)
    colours = np.where(bars.close >= bars.open, _RISING, _FALLING).tolist()
    axes.vlines(past, bars.low, bars.high, colors=colours, linewidth=0.8)
    axes.vlines(past, bars.open, bars.close, colors=colours, linewidth=3.5)

    def from_last_close(prices: list[float]) -> list[float]:
        return [bars.close[-1], *prices]

    forecast = answer.get("forecast", {})
    ahead = np.arange(len(forecast.get("close", ())) + 1)
    if "p05" in forecast:
        for low, high, label, alpha in (
            (forecast["p05"], forecast["p95"], "90% band", 0.15),
            (forecast["p25"], forecast["p75"], "50% band", 0.3),
        ):
            edges = from_last_close(low), from_last_close(high)
            axes.fill_between(ahead, *edges, color=_FORECAST, alpha=alpha, linewidth=0, label=label)
    if "close" in forecast:
        axes.plot(ahead, from_last_close(forecast["close"]), color=_FORECAST, label="forecast close")
    trade = answer.get("trade")
    if trade and trade["action"] != "hold":
        for price, name, colour in (
            (trade["take_profit"], "take", _RISING),
            (trade["stop_loss"], "stop", _FALLING),
        ):
            axes.hlines(
                price, 0, max(len(ahead) - 1, 5), colour, "dashed", label=f"{trade['action']}: {name}"
            )
    found = f", pattern {answer['pattern_probability']:.0%}" if "pattern_probability" in answer else ""
    title = f"{answer['symbol']} {answer['timeframe']}, {answer['model']}{found}, edge {answer['edge']}"
    axes.set_title(printable(title), loc="left", parse_math=False)
    axes.set_xlabel(f"bars from {iso(answer['bar_time'])}")
    axes.spines[["top", "right"]].set_visible(False)
    if forecast:
        figure.legend(loc="outside right center", frameon=False, fontsize="small")
    figure.savefig(picture := io.BytesIO(), format="png")
    write_whole(path, picture.getvalue())
