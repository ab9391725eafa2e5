"""A request's bars, from plain lists or objects."""

from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from barcast.errors import Code, Refusal
from barcast.market.bars import FIELDS, Bars, Floats
from barcast.wire.requests import MAX_BARS, Rate

ROW_WIDTHS = (5, 6, 8)
"""Without volume, with it, or a whole MqlRates."""

_RATE_FIELDS = tuple(Rate.model_fields)
_NUMBERS = {int, float}


def bars_from_table(table: Floats) -> Bars:
    """From `[bars, width]`, for one of ROW_WIDTHS."""
    check_count(len(table))
    return Bars.from_rows(table[:, : len(FIELDS)])


def check_count(count: int) -> None:
    if count > MAX_BARS:
        raise Refusal(
            Code.TOO_LARGE,
            f"{count} bars were sent, and the limit is {MAX_BARS}. Send the model's bars_needed.",
        )


def bars_from_lists(bars: Any) -> Bars:
    """From decoded JSON, naming the first bar and field that is not a number in its place."""
    if not isinstance(bars, list):
        raise Refusal(Code.BAD_FIELD, "bars is required: an array of closed bars, oldest first.")
    check_count(len(bars))
    if not bars:
        return Bars.from_rows([])
    rows = _rows_of_objects(bars) if isinstance(bars[0], dict) else _checked_rows(bars)
    values = list(chain.from_iterable(rows))
    if not _NUMBERS.issuperset(map(type, values)):
        place = next(place for place, value in enumerate(values) if type(value) not in _NUMBERS)
        index, field = divmod(place, len(rows[0]))
        raise Refusal(Code.BAD_BAR, f"bars[{index}].{_RATE_FIELDS[field]} is not a number.")
    return bars_from_table(np.array(values, dtype=np.float64).reshape(len(rows), -1))


def _checked_rows(rows: list[Any]) -> Sequence[Sequence[Any]]:
    for index, row in enumerate(rows):
        if not isinstance(row, list) or len(row) not in ROW_WIDTHS or len(row) != len(rows[0]):
            raise Refusal(
                Code.BAD_BAR, f"bars[{index}] must be a row of {', '.join(FIELDS)}, like every other bar."
            )
    return rows


def _rows_of_objects(objects: list[Any]) -> Sequence[Sequence[Any]]:
    names = objects[0].keys()
    if unknown := names - _RATE_FIELDS:
        raise Refusal(
            Code.BAD_FIELD,
            f"bars[0] has the field {min(unknown)[:40]!r}. A bar's fields are {', '.join(_RATE_FIELDS)}.",
        )
    if missing := [name for name in FIELDS[:5] if name not in names]:
        raise Refusal(Code.BAD_BAR, f"bars[0].{missing[0]} is missing.")
    for index, bar in enumerate(objects):
        if not isinstance(bar, dict) or bar.keys() != names:
            raise Refusal(Code.BAD_BAR, f"bars[{index}] must have the fields of bars[0]: {', '.join(names)}.")
    return list(map(itemgetter(*(name for name in FIELDS if name in names)), objects))
