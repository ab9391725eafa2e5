"""Read numbers in any country's spelling, and find the prices' last decimal place."""

import re

import numpy as np
import polars as pl

from barcast.errors import BarcastError
from barcast.market.bars import Bars, Floats
from barcast.market.files.columns import PRICES
from barcast.market.files.table import Table

_MARK_ROWS = 300
_POINT_ROWS = 2000
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_THOUSANDS = r"^\d{1,3}(?:[,'\u2019\s]\d{2,3})*[,'\u2019\s]\d{3}(?:\.\d*)?[KMB]?$"
_MOST_DIGITS = 9
"""Significant digits. Adjusted prices have no last decimal place, and get this one."""


def has_decimal_comma(table: Table) -> bool:
    sample = table.cells.gather_every(len(table.cells) // _MARK_ROWS + 1)
    prices = [cell for name in PRICES for cell in sample[name].drop_nulls()]
    volumes = sample["volume"].drop_nulls().to_list() if "volume" in sample else []
    for cells in (prices, volumes):
        marks = [mark for cell in cells if (mark := _decimal_mark(cell))]
        if marks:
            return 2 * marks.count(",") > len(marks)
    doubtful = sample.filter(pl.col("close").str.contains(r"\d,\d"))
    if doubtful.is_empty():
        return False
    # Semicolons go with decimal commas. A file that leaves a volume's thousands bare groups no others.
    if table.separator == ";" or any(cell.isdigit() and len(cell) > 3 for cell in volumes):
        return True
    raise BarcastError(
        f"Line {doubtful['line'][0]}: the comma in {doubtful['close'][0]} could mark decimals or thousands. "
        "Pass --decimal-comma or --decimal-point."
    )


def _decimal_mark(cell: str) -> str | None:
    """None where a number has no mark, or one that reads either way, as in 157,484."""
    number = re.sub(r"[^\d.,]", "", cell)
    marks = re.sub(r"\d", "", number)
    if marks in ("", number) or _EITHER_WAY.fullmatch(number):
        return None
    repeated = marks.count(marks[-1]) > 1
    return ",.".replace(marks[-1], "") if repeated else marks[-1]


def read_numbers(cells: pl.Series, decimal_comma: bool) -> Floats:
    """NaN where a cell is no number."""
    if decimal_comma:
        cells = cells.str.replace_many([",", "."], [".", ","])
    numbers = cells.cast(pl.Float64, strict=False)
    dressed = (numbers.is_null() & cells.is_not_null()).arg_true()
    if len(dressed):
        cell = pl.first().str.normalize("NFKC").str.replace(r"^\p{Sc}\s?|\s?\p{Sc}$", "").str.to_uppercase()
        # Fewer than three digits follow a decimal mark, whichever it is.
        cell = cell.str.replace(r"^(\d+),(\d\d?[KMB])$", "${1}.${2}")
        bare = pl.when(cell.str.contains(_THOUSANDS)).then(cell.str.replace_all(r"[^\d.KMB]", ""))
        scaled = bare.otherwise(cell).str.replace_many(["K", "M", "B"], ["e3", "e6", "e9"])
        found = cells.gather(dressed).to_frame().select(scaled.cast(pl.Float64, strict=False))
        numbers = numbers.scatter(dressed, found.to_series())
    return numbers.to_numpy()


def find_point(bars: Bars, table: Table) -> float:
    """The last decimal place of the prices, even if only the newest use it."""
    throughout = bars[:: len(bars) // _POINT_ROWS + 1]
    digits = max(_decimals(sample.data[1:5]) for sample in (throughout, bars.last(_POINT_ROWS)))
    if table.names.get("spread", "").upper() == "<SPREAD>":
        # The terminal pads prices to the point that it counts spreads in, even if ticks are coarser.
        written = table.cells["close"].tail(_POINT_ROWS).str.extract(r"[.,](\d+)$").str.len_bytes().unique()
        if len(written := written.drop_nulls()) == 1:
            digits = max(digits, min(written[0], _MOST_DIGITS))
    return float(f"1e-{digits}")


def _decimals(prices: Floats) -> int:
    """Neither float noise nor a stray value counts. Yahoo's prices have been through float32."""
    noise = prices * (1e-7 if (prices.astype(np.float32) == prices).all() else 1e-12)
    most = max(0, _MOST_DIGITS - 1 - int(np.floor(np.log10(np.median(prices)))))
    for digits in range(most):
        if np.mean(abs(prices - prices.round(digits)) <= noise) > 0.99:
            return digits
    return most
