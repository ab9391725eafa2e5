"""Tell which column holds what, from the header's names or, with no header, from a row."""

import re
import unicodedata
from collections.abc import Sequence

from barcast.errors import BarcastError
from barcast.market.files.times import is_moment, is_time_of_day

Columns = dict[str, int]
"""Each meaning's position in a row. `date` is there only when `time` holds just the time of day."""

PRICES = ("open", "high", "low", "close")
COLUMNS_HINT = "Name the columns in order with --columns, such as --columns time,open,high,low,close,-,volume"

# Each list is in order of preference, in lower case and without accents, spaces or punctuation.
# Investing.com and spreadsheets translate their headers.
_NAMES = {
    meaning: names.split()
    for meaning, names in {
        "open": "open bidopen openbid bido o mido eroffn eroffnung apertura abertura ouv откр",
        "high": "high bidhigh highbid bidh h midh max hoch maximo maxima massimo plushaut макс",
        "low": "low bidlow lowbid bidl l midl min tief minimo minima plusbas мин",
        "close": "close bidclose closebid bidc c midc closelast last zuletzt schluss ultimo dernier цена",
        "volume": "tickvolume tickvol tickqty volume vol v volumen объем ticks",
        "spread": "spread",
        "symbol": "symbol ticker",
        "time": "opentime datetime timestamp time unix t zeit uhrzeit hora время",
        "date": "date dtyyyymmdd datum fecha data дата",
    }.items()
}
TICK_VOLUME_NAMES = frozenset({"tickvolume", "tickvol"})
_OTHER_QUANTITIES = frozenset({"adj", "adjusted", "ask", "prev", "previous", "time", "date", "interest"})
_NUMBER = re.compile(r"\W?\d[\d.,'\s]*(e[-+]?\d+)?", re.IGNORECASE)


def plain_name(name: str) -> str:
    """`<TICKVOL>` is `tickvol`, and `Eröffn.` is `eroffn`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).lower()))


def is_header(cells: Sequence[str]) -> bool:
    return all(_named(cells, meaning) for meaning in ("open", "high", "low"))


def is_bar(cells: Sequence[str]) -> bool:
    return any(map(is_moment, cells)) and has_prices(cells)


def has_prices(cells: Sequence[str]) -> bool:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= len(PRICES)


def columns_by_name(names: Sequence[str], row: Sequence[str]) -> Columns:
    """`row` is the first bar, whose values tell a date from a time of day."""
    row = [*row, *[""] * len(names)][: len(names)]
    columns = {}
    for meaning in (*PRICES, "volume", "spread", "symbol"):
        found = _named(names, meaning)
        if meaning == "close" and not found:
            found = [at for at, name in enumerate(names) if plain_name(name) == "price"]
        if meaning in PRICES and len(found) != 1:
            raise BarcastError(
                f"{len(found) or 'None'} of the columns ({', '.join(names)}) could be the {meaning}. "
                f"A file holds one symbol's open, high, low and close. {COLUMNS_HINT}"
            )
        if found:
            columns[meaning] = found[0]
    times, dates = _named(names, "time"), _named(names, "date")
    # pandas leaves its index unnamed, and yfinance heads it "Price".
    unnamed = [at for at in range(len(names)) if at not in columns.values()][:1]
    moments = [at for at in (*times, *dates, *unnamed) if is_moment(row[at])]
    if not moments:
        raise BarcastError(
            f"None of the columns ({', '.join(names)}) holds a date such as 2024-01-31 13:00. {COLUMNS_HINT}"
        )
    for hour in times:
        for date in moments:
            if date != hour and is_time_of_day(row[hour]):
                return columns | {"date": date, "time": hour}
    return columns | {"time": moments[0]}


def columns_by_position(row: Sequence[str]) -> Columns:
    """Perhaps a symbol, a date, perhaps a time of day, then the prices and perhaps a volume."""
    at = next(at for at, cell in enumerate(row) if is_moment(cell))
    after = row[at + 1 :]
    has_hour = len(after) > len(PRICES) and is_time_of_day(after[0]) and not _may_be_price(*after[:2])
    meanings = ["date", "time"] if has_hour else ["time"]
    columns = dict(zip((*meanings, *PRICES, "volume"), range(at, at + 1 + len(after)), strict=False))
    if "close" not in columns:
        raise BarcastError(f"The file has no header, and no four prices after its date. {COLUMNS_HINT}")
    return columns


def _may_be_price(cell: str, following: str) -> bool:
    """Bare digits are an open if the high beside them has as many."""
    return cell.isdigit() and cell[0] != "0" and len(re.split("[.,]", following)[0]) == len(cell)


def _named(names: Sequence[str], meaning: str) -> list[int]:
    """The columns with the best name for `meaning`, or else those that mention it, as `Close_AAPL` does."""
    plain = [plain_name(name) for name in names]
    for wanted in _NAMES[meaning]:
        if wanted in plain:
            return [at for at, name in enumerate(plain) if name == wanted]
    if meaning in ("spread", "symbol"):
        return []
    others = {"close", "end"} if meaning in ("time", "date") else _OTHER_QUANTITIES
    words = [set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())) for name in names]
    return [at for at, found in enumerate(words) if meaning in found and not found & others]
