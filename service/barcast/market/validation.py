"""Refuse a window that is unordered, unfinished or implausible, and pass every real one.

Each check first asks a cheap question of the whole array, and looks for the culprit only if there is one.
Messages count bars from 0, as they were sent.
"""

from operator import ge, le
from typing import NamedTuple

import numpy as np

from barcast.errors import Code, Refusal
from barcast.market.bars import DAY, FIELDS, HOUR, TIMEFRAME_NAMES, TIMEFRAME_SECONDS, Bars, Floats, iso
from barcast.market.clocks import LAST_TIME

SMALLEST_PRICE = 1e-12
LARGEST_PRICE = 1e12
LARGEST_VOLUME = 1e15
LARGEST_JUMP = 2
"""The factor by which a price may differ from the previous close."""
STALE_AFTER = 120 * HOUR
"""Longer than any weekend with a holiday beside it."""

_LOWEST = (0, *[SMALLEST_PRICE] * 4, 0)
_HIGHEST = (LAST_TIME, *[LARGEST_PRICE] * 4, LARGEST_VOLUME)
_HIGH, _LOW = FIELDS.index("high"), FIELDS.index("low")


class Survey(NamedTuple):
    """What checking the bars found out."""

    steps: Floats
    """Between the times."""
    highest: float
    lowest: float


def check_window(bars: Bars, timeframe: str, needed: int) -> Bars:
    """Return the newest `needed` bars.

    Every bar sent must be sound and in order. Spacing and jumps are judged only on those returned,
    because a broker's oldest history is often coarser than the rest.
    """
    count = len(bars)
    steps, highest, lowest = check_bars(bars)
    if count < needed:
        raise Refusal(
            Code.NOT_ENOUGH_BARS,
            f"This model needs {needed} closed bars, and {count} were sent. Send at least {needed}.",
        )
    window, dropped = bars.last(needed), count - needed
    _check_spacing(window, steps[dropped:], timeframe, dropped)
    if highest > LARGEST_JUMP * lowest:
        _check_jumps(window, dropped)
    return window


def check_bars(bars: Bars) -> Survey:
    """Require plausible values in each bar, and rising times."""
    data = bars.data
    if not data.size:
        return Survey(bars.time, 0, 0)
    # A NaN comes out as both extremes, and fails every comparison.
    least, most = np.minimum.reduce(data, 1).tolist(), np.maximum.reduce(data, 1).tolist()
    if not (all(map(ge, least, _LOWEST)) and all(map(le, most, _HIGHEST))):
        index, field = np.argwhere(~((data.T >= _LOWEST) & (data.T <= _HIGHEST)))[0]
        raise _out_of_range(int(index), int(field), data[field, index])
    outside = np.minimum(bars.open, bars.close) < bars.low
    outside |= np.maximum(bars.open, bars.close) > bars.high
    if outside.item(index := outside.argmax()):
        raise _out_of_shape(int(index), *data[1:5, index].tolist())
    steps = bars.time[1:] - bars.time[:-1]
    if steps.size and steps.item(steps.argmin()) <= 0:
        raise _out_of_order(bars, steps)
    return Survey(steps, most[_HIGH], least[_LOW])


def _check_jumps(bars: Bars, first_index: int) -> None:
    previous = np.concatenate((bars.close[:1], bars.close[:-1]))
    prices = bars.data[1:5]
    wild = (prices > LARGEST_JUMP * previous) | (prices < previous / LARGEST_JUMP)
    if wild.any():
        index, field = np.argwhere(wild.T)[0]
        raise Refusal(
            Code.BAD_BAR,
            f"bars[{first_index + index}].{FIELDS[field + 1]} is {prices[field, index]}, more than a "
            f"factor of {LARGEST_JUMP} from the close before it, {previous[index]}. Look for a bad tick.",
        )


def check_fresh(last_time: float, step: int, now: int) -> None:
    """`now` is the time of the symbol's last tick, on the bars' clock."""
    end = last_time + step
    if now < end:
        raise Refusal(
            Code.UNFINISHED_BAR,
            f"The last bar runs until {iso(end)}, and now is {iso(now)}. "
            "Send closed bars only: CopyRates from position 1, not 0.",
        )
    # The bar after a weekly one stays open for a whole week.
    if now - end > STALE_AFTER + (step if step > DAY else 0):
        raise Refusal(
            Code.STALE_BARS,
            f"The last bar ended at {iso(end)}, {(now - end) / HOUR:.0f} hours before now. "
            "Wait for the history to synchronise, and send the newest bars.",
        )


def _check_spacing(window: Bars, steps: Floats, timeframe: str, first_index: int) -> None:
    step = TIMEFRAME_SECONDS[timeframe]
    gaps = steps[steps != step].tolist()
    if 2 * len(gaps) > len(steps):
        values, counts = np.unique(steps, return_counts=True)
        usual = values[counts.argmax()]
        name = TIMEFRAME_NAMES.get(usual)
        raise Refusal(
            Code.WRONG_SPACING,
            f"timeframe is {timeframe}, but the bars are mostly {usual:g} seconds apart"
            f"{f' ({name})' if name else ''}. Send {timeframe} bars.",
        )
    if any(gap % step for gap in gaps):
        index = int((steps % step != 0).argmax())
        raise Refusal(
            Code.WRONG_SPACING,
            f"bars[{first_index + index + 1}].time is {steps[index]:g} seconds after the bar before it, "
            f"which is no whole number of {timeframe} bars. Send each bar's opening time.",
        )
    if window.time.item(0) % 1:
        raise Refusal(Code.BAD_TIME, f"bars[{first_index}].time is {window.time[0]}. Send whole seconds.")


def _out_of_range(index: int, field: int, value: float) -> Refusal:
    found = f"bars[{index}].{FIELDS[field]} is {value:.15g}"
    if FIELDS[field] == "time":
        cause = "That looks like milliseconds. " if LAST_TIME < value < 1000 * LAST_TIME else ""
        return Refusal(Code.BAD_TIME, f"{found}. {cause}Send seconds since 1970.")
    wanted = "a volume of 0 or more" if FIELDS[field] == "tick_volume" else "a plausible price above 0"
    return Refusal(
        Code.BAD_BAR,
        f"{found}, which is not {wanted}. Look for a NaN, EMPTY_VALUE or unfilled bar in the feed.",
    )


def _out_of_shape(index: int, opening: float, high: float, low: float, close: float) -> Refusal:
    if high < low:
        fault = f"high is {high}, below its low, {low}"
    else:
        field, value = ("close", close) if low <= opening <= high else ("open", opening)
        fault = f"{field} is {value}, outside its low and high, {low} to {high}"
    return Refusal(Code.BAD_BAR, f"bars[{index}].{fault}. The order of a row is {', '.join(FIELDS)}.")


def _out_of_order(bars: Bars, steps: Floats) -> Refusal:
    if 2 * np.count_nonzero(steps < 0) > len(steps):
        return Refusal(Code.NEWEST_FIRST, "The bars are newest first. Send them oldest first.")
    index = int((steps <= 0).argmax()) + 1
    found = f"bars[{index}].time, {iso(bars.time[index])},"
    if steps[index - 1] == 0:
        return Refusal(Code.REPEATED_TIME, f"{found} repeats the bar before it. Send each bar once.")
    return Refusal(Code.OUT_OF_ORDER, f"{found} is earlier than the bar before it. Sort them oldest first.")
