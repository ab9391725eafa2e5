"""A model's decision for each bar of a history, as a file for the MetaTrader kit.

docs/metatrader-reference.md gives the format, and Replay.mqh reads it.
"""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from barcast.errors import BarcastError
from barcast.evaluation.backtest import first_unseen_bar
from barcast.evaluation.decisions import Decisions, decide
from barcast.market.bars import History
from barcast.market.symbols import match_symbol
from barcast.repository.versions import ModelVersion
from barcast.serving.local import LocalModel
from barcast.wire.replies import BAND_NAMES

FORMAT = "barcast-replay-1"
COLUMNS = (
    "bar_time,close,trained_on,signal,risk_share,stop_distance,take_distance,"
    "p05,p25,p50,p75,p95,pattern_probability"
)
_ABSENT = "-"


@dataclass(frozen=True)
class Replay:
    content: bytes
    bars: list[int]
    """For each row, the bar that it decides on. The history's length stands for the bar yet to come."""
    unseen: int
    """The first bar after the model's training."""
    knows_symbol: bool
    refused: Counter[str]


def file_name(model: str, symbol: str) -> str:
    """The EA works out the same name, and a broker's symbol may hold anything."""
    model, symbol = (re.sub(r"[^A-Za-z0-9]", "_", word) for word in (model, symbol))
    return f"replay-{model}-{symbol}.csv"


def make_replay(version: ModelVersion, history: History, start: int) -> Replay:
    """From the bar at index `start`, or from the first that has enough bars before it."""
    manifest = version.manifest
    span = range(max(start, manifest.bars_needed), len(history) + 1)
    if not span:
        raise BarcastError(
            f"{version.name} needs {manifest.bars_needed} bars before its first decision, and the file has "
            f"{len(history)}. Export more bars."
        )
    decisions = decide(LocalModel(version), history, span)
    unseen = first_unseen_bar(manifest, history)
    bars = [bar for bar, atr in zip(span, decisions.atr, strict=True) if np.isfinite(atr)]
    trained = match_symbol(history.symbol, manifest.symbols, {})
    facts = (version.name, version.number, version.edge(trained), history.timeframe, manifest.bars_needed)
    rows = [
        (FORMAT, *facts, len(bars)),
        (COLUMNS,),
        *(_row(history, decisions, bar, trained_on=bar < unseen) for bar in bars),
    ]
    content = "".join(",".join(map(str, row)) + "\r\n" for row in rows).encode("ascii")
    return Replay(content, bars, unseen, trained is not None, decisions.refused)


def _row(history: History, decisions: Decisions, bar: int, *, trained_on: bool) -> tuple[object, ...]:
    """Floats are written in full, so that the EA starts from the very numbers that the back-test does."""
    row, parts = bar - decisions.span.start, decisions.parts
    wish = decisions.wishes[row]
    if wish is None or wish.risk_share == 0:
        trade = (wish.signal if wish else _ABSENT, 0.0, 0.0, 0.0)
    else:
        trade = (wish.signal, wish.risk_share, wish.stop_distance, wish.take_distance)
    bands: list[object] = [_ABSENT] * len(BAND_NAMES)
    if "bands" in parts:
        bands = parts["bands"][row, :, 0].tolist()
    elif "close" in parts:
        bands[BAND_NAMES.index("close")] = parts["close"][row]
    pattern = parts["pattern_probability"][row] if "pattern_probability" in parts else _ABSENT
    last = bar - 1
    return int(history.bars.time[last]), history.bars.close[last], int(trained_on), *trade, *bands, pattern
