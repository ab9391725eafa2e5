"""Read DT-Box's pattern files, whose lines are END_TIME::[[TIME, open, high, low, close],...]::CLASS."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import webencodings

from barcast.errors import BarcastError, Refusal
from barcast.market.bars import TIMEFRAME_NAMES, TIMEFRAME_SECONDS, Bars, History
from barcast.market.files.numbers import read_numbers
from barcast.market.files.times import read_times
from barcast.market.labelled import Labelled, distinct, read_label
from barcast.market.validation import check_window

_START = re.compile(r'::[\s"]*\[\s*\[')
_PATTERN = re.compile(r"[^:]*(?::\d\d)*\s*::\s*\[\s*\[([^:].*)\]\s*\]\s*::([^,;\t]*)[^\[]*")
_BETWEEN_BARS = re.compile(r"\][\s,;]*\[")
_BETWEEN_CELLS = re.compile(r"\s*[,;\t]\s*")
_CELLS = 5
_HEAD_BYTES = 8192


def is_dtbox(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_START.search(webencodings.decode(file.read(_HEAD_BYTES), "utf-8")[0]))


def read_dtbox(paths: Sequence[Path], symbol: str, clock: str) -> Labelled:
    """Every file's windows together, with times as written."""
    places, cells, labels = zip(*(pattern for path in paths for pattern in _patterns(path)), strict=True)
    window = len(cells[0])
    for place, bars in zip(places, cells, strict=True):
        if len(bars) != window:
            raise BarcastError(
                f"{place} has {len(bars)} bars, and {places[0]} has {window}. A model reads windows of one "
                "length, so export them with one pattern size."
            )
    series = _read_bars([bar for bars in cells for bar in bars], places)
    ends = np.arange(window - 1, len(series), window)
    timeframe = _timeframe(series.windows(ends, window), places[0])
    for place, end in zip(places, ends, strict=True):
        try:
            check_window(series[end + 1 - window : end + 1], timeframe, window)
        except Refusal as refusal:
            raise BarcastError(f"{place}: {refusal}") from None
    kept = distinct(series.time[ends], np.array(labels), list(places))
    # Prices are cut to six digits, so the point is unknown, as is the spread.
    history = History(symbol, timeframe, clock, series, point=np.nan, spread=np.zeros(len(series)))
    return Labelled(history, window, ends[kept], np.array(labels)[kept])


def _patterns(path: Path) -> Iterator[tuple[str, list[list[str]], bool]]:
    """A spreadsheet that saves the file again adds quotes and empty cells, and may change the commas."""
    text = webencodings.decode(path.read_bytes(), "utf-8")[0].replace('"', "")
    for number, line in enumerate(text.splitlines(), 1):
        place = f"{path}, line {number}"
        if "[" not in line and not re.match(r"\s*\d{4}\.\d\d", line):
            continue
        match = _PATTERN.fullmatch(line.strip(" \t,;"))
        bars = [_BETWEEN_CELLS.split(bar.strip()) for bar in _BETWEEN_BARS.split(match[1])] if match else []
        if not match or len(bars) < 2 or any(len(bar) != _CELLS for bar in bars):
            raise BarcastError(
                f"{place} is not END_TIME::[[TIME, open, high, low, close],...]::CLASS. "
                "Remove it, or export the patterns from DT-Box again."
            )
        yield place, bars, read_label(match[2].strip(), place)


def _read_bars(rows: list[list[str]], places: Sequence[str]) -> Bars:
    cells = pl.DataFrame(rows, ["time", "open", "high", "low", "close"], orient="row")
    # DT-Box writes the year first, so no date has to be told apart by its day.
    times = read_times(cells.with_row_index("line"), day_first=True).wall
    values = np.array([times, *(read_numbers(column, False) for column in cells.drop("time"))]).T
    for row, column in np.argwhere(np.isnan(values)).tolist():
        raise BarcastError(
            f"{places[row * len(places) // len(rows)]}: cannot read the {cells.columns[column]} "
            f"{rows[row][column][:40]!r}. Mend it, or export the patterns from DT-Box again."
        )
    return Bars.from_rows(values)


def _timeframe(windows: Bars, place: str) -> str:
    steps, counts = np.unique(np.abs(np.diff(windows.time)), return_counts=True)
    usual = steps[counts.argmax()]
    if usual in TIMEFRAME_NAMES:
        return TIMEFRAME_NAMES[usual]
    raise BarcastError(
        f"{place}: the bars are mostly {usual:.0f} seconds apart. "
        f"Label bars of one of {', '.join(TIMEFRAME_SECONDS)}."
    )
