"""Read dates and times as wall-clock seconds, as they are written."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import numpy as np
import polars as pl

from barcast.errors import BarcastError
from barcast.market.bars import DAY, HOUR, Floats, seconds

_MONTHS = {name: at for at, name in enumerate("jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}  # noqa: SIM905
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR_FIRST = re.compile(r"(?P<year>\d{4})[-./](?P<month>\d\d?)[-./](?P<day>\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)[-./] ?(\d\d?)[-./] ?(\d{4}|\d\d)")
_DATES = [
    _YEAR_FIRST,
    re.compile(r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"),
    re.compile(_WEEKDAY + r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3})[a-z]*[-., ]+(?P<year>\d{4}|\d\d)"),
    re.compile(_WEEKDAY + r"(?P<month>[a-z]{3})[a-z]*\.? (?P<day>\d\d?),? (?P<year>\d{4})"),
]
_TIME_OF_DAY = re.compile(
    r"(?P<hour>\d\d?)(?::?(?P<minute>[0-5]\d)(?::?(?P<second>[0-5]\d)(?:[.,]\d+)?)?)?\s?(?P<half>[ap]m)? ?"
    r"(?P<zone>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
_BEFORE_TIME = r"[ T_](?:\d\d?:\d\d|\d{6})"
_PACKED = r"^((?:19|20)\d{6})(\d{4}|\d{6})$"

_SERIAL_DAYS = (25_569, 73_051)
"""1970 and 2100, as spreadsheets count days."""
_FIRST_UNIX_TIME = 100_000_000
"""1973. Smaller numbers are dates such as 20240131."""


@dataclass(frozen=True)
class Times:
    wall: Floats
    """NaN where a cell holds no time."""
    offset: Floats
    """Seconds ahead of UTC where the cell states it, else NaN."""


def is_moment(cell: str) -> bool:
    if re.fullmatch(r"\d+([.,]\d+)?([eE]\+?\d+)?", cell):
        number = float(cell.replace(",", "."))
        if number >= _FIRST_UNIX_TIME or _SERIAL_DAYS[0] <= number < _SERIAL_DAYS[1]:
            return True
    date = re.split(_BEFORE_TIME, cell)[0]
    return any(_date(date, day_first) is not None for day_first in (True, False))


def is_time_of_day(cell: str) -> bool:
    return bool(re.fullmatch(r"\d{1,6}|\d\d?:\d\d.*", cell))


def read_times(cells: pl.DataFrame, day_first: bool | None) -> Times:
    stamps = cells["date" if "date" in cells else "time"]
    times = _counted(stamps) or _written(stamps, cells["line"], day_first)
    if "date" not in cells:
        return times
    of_day, offset = _each_distinct(_with_leading_zeros(cells["time"]), _time_of_day, _offset)
    return Times(np.floor(times.wall / DAY) * DAY + of_day, offset)


def _with_leading_zeros(hours: pl.Series) -> pl.Series:
    """A spreadsheet drops those of 000100. The long cells, but for a stray few, show if there are seconds."""
    if not hours.head(100).str.contains(r"^\d+$").any():
        return hours
    is_number = hours.str.contains(r"^\d+$")
    width = int(hours.filter(is_number).str.len_bytes().quantile(0.9, "higher") or 0)
    return hours.str.zfill(width + width % 2).zip_with(is_number, hours)


def _counted(stamps: pl.Series) -> Times | None:
    """Unix time in any unit, or a spreadsheet's days. None for any other column."""
    sample = stamps.head(100)
    usual = sample.str.replace(",", ".").cast(pl.Float64, strict=False)
    if 2 * usual.null_count() > len(usual) or sample.str.contains(_PACKED).any():
        return None
    numbers = stamps.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
    numbers = np.where((numbers > 0) & (numbers < 1e20), numbers, np.nan)
    if usual.is_between(*_SERIAL_DAYS).any():
        # Saved days are rounded, often to five decimals, and every bar starts on a minute.
        return Times(((numbers - _SERIAL_DAYS[0]) * DAY / 60).round() * 60, np.full(len(stamps), np.nan))
    if not (usual >= _FIRST_UNIX_TIME).any():
        return None
    # Row by row, because Binance's archives change from milliseconds to microseconds in 2025.
    unit = 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], numbers)
    wall = np.where(numbers >= _FIRST_UNIX_TIME, (numbers / unit).round(), np.nan)
    return Times(wall, np.zeros(len(stamps)))


def _written(stamps: pl.Series, lines: pl.Series, day_first: bool | None) -> Times:
    if stamps.head(100).str.contains(_PACKED).any():
        stamps = stamps.str.replace(_PACKED, "$1 ${2}00").str.head(len("20240131 130000"))
    stamp, cut = pl.col("stamp"), pl.col("cut")
    dates, hours = (
        stamps.to_frame("stamp")
        .with_columns(cut=stamp.str.find(_BEFORE_TIME))
        .select(
            date=stamp.str.head(cut.fill_null(stamp.str.len_bytes())),
            hour=stamp.str.slice(cut + 1).fill_null("0"),
        )
    )
    if day_first is None:
        day_first = _is_day_first(dates, lines)
    (midnight,) = _each_distinct(dates, partial(_date, day_first=day_first))
    of_day, offset = _each_distinct(hours, _time_of_day, _offset)
    return Times(midnight + of_day, offset)


def _each_distinct(cells: pl.Series, *readers: Callable[[str], int | None]) -> list[Floats]:
    """Millions of bars have only a few thousand dates and times of day between them."""
    cells = cells.fill_null("")
    distinct = cells.unique()
    codes = cells.cast(pl.Enum(distinct)).to_physical().to_numpy()
    return [np.array([read(cell) for cell in distinct], dtype=np.float64)[codes] for read in readers]


def _is_day_first(dates: pl.Series, lines: pl.Series) -> bool:
    """The first date that reads only one way settles it."""
    found = [match for date in dates.unique(maintain_order=True) if (match := _YEAR_LAST.match(date or ""))]
    for match in found:
        if max(int(match[1]), int(match[2])) > 12:
            return int(match[1]) > 12
    for match in found:
        if int(match[1]) != int(match[2]):
            raise BarcastError(
                f"Line {lines.filter(dates == match.string)[0]}: {match[0]} could have the day or the month "
                "first, and no date in the file settles it. Pass --day-first or --month-first."
            )
    return True


def _date(text: str, day_first: bool) -> int | None:
    text = text.strip(", ").lower()
    if match := _YEAR_LAST.fullmatch(text):
        day, month, year = match.groups() if day_first else match.group(2, 1, 3)
    elif match := next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None):
        day, month, year = match.group("day", "month", "year")
    else:
        return None
    century = 0 if len(year) == 4 else 1900 if int(year) >= 70 else 2000
    try:
        return seconds(datetime(century + int(year), _MONTHS.get(month) or int(month), int(day)))
    except ValueError:
        return None


def _time_of_day(text: str) -> int | None:
    match = _TIME_OF_DAY.fullmatch(text.lower())
    if not match or int(match["hour"]) > (12 if match["half"] else 23):
        return None
    hour = int(match["hour"]) % 12 + 12 * (match["half"] == "pm") if match["half"] else int(match["hour"])
    return hour * HOUR + int(match["minute"] or 0) * 60 + int(match["second"] or 0)


def _offset(text: str) -> int | None:
    match = _TIME_OF_DAY.fullmatch(text.lower())
    if not match or not (match["zone"] or match["sign"]):
        return None
    ahead = int(match["hours"] or 0) * HOUR + int(match["minutes"] or 0) * 60
    return -ahead if match["sign"] == "-" else ahead
