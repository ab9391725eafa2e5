"""Cut histories into training, validation and test periods that follow one another in time.

Every moment here is on the mt5 clock, which is the models'. All symbols share the boundaries: markets move
together, so one symbol's training bars would give away another's test bars.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from barcast.errors import BarcastError
from barcast.market import clocks
from barcast.market.bars import History, Integers, iso
from barcast.market.inputs import InputSpec
from barcast.repository.manifest import TrainedSymbol

TEST_SHARE = 0.15
VALIDATION_SHARE = 0.15
"""Of the bars before the test period."""

LEAST_WINDOWS = (200, 20)
"""Of each symbol, for training and for validation."""


@dataclass(frozen=True)
class Dates:
    """`since` and `test_from` are the first moments of their periods; `until` is the first one left out."""

    since: int | None = None
    until: int | None = None
    test_from: int | None = None
    unseen_from: int = 0
    """The earliest start for the test period of a model that has been trained before."""


@dataclass(frozen=True)
class Past:
    """All that fitting may see of one symbol: the bars before the test period, on the models' clock."""

    history: History
    validation_start: int
    """The index of the validation period's first bar."""

    def ends(self, bars_needed: int, horizon: int) -> tuple[Integers, Integers]:
        """The last bars of the training windows and of the validation windows.

        A window's `horizon` later bars lie in its own period, which leaves a gap between the two.
        """
        training = np.arange(bars_needed - 1, self.validation_start - horizon)
        validation = np.arange(self.validation_start, len(self.history) - horizon)
        if len(training) < LEAST_WINDOWS[0] or len(validation) < LEAST_WINDOWS[1]:
            raise BarcastError(
                f"{self.history.symbol} has too few bars: {self.validation_start} for training and "
                f"{len(self.history) - self.validation_start} for validation, where this model needs "
                f"{bars_needed - 1 + horizon + LEAST_WINDOWS[0]} and {horizon + LEAST_WINDOWS[1]}. "
                "Export a longer history, over the same years for every symbol."
            )
        return training, validation

    def trained_symbol(self) -> TrainedSymbol:
        times = self.history.bars.time
        return TrainedSymbol(
            first_time=int(times[0]),
            validation_time=int(times[self.validation_start]),
            last_time=int(times[-1]),
            sunday_bars=clocks.has_sunday(times),
        )


@dataclass(frozen=True)
class Split:
    histories: list[History]
    """With the test period."""
    as_written: list[History]
    """The same bars on their files' clocks. A conversion can repeat an hour, which a request may not."""
    validation_from: int
    test_from: int

    def tests(self) -> list[tuple[History, int]]:
        """Each symbol's bars as written, and the index of its test period's first."""
        starts = (index_at(history, self.test_from) for history in self.histories)
        return list(zip(self.as_written, starts, strict=True))

    def pasts(self) -> list[Past]:
        return [
            Past(history[: index_at(history, self.test_from)], index_at(history, self.validation_from))
            for history in self.histories
        ]


def index_at(history: History, moment: float) -> int:
    """Of the first bar that opens at `moment` or later."""
    return int(history.bars.time.searchsorted(moment))


def on_model_clock(history: History) -> History:
    reads = InputSpec(timeframe=history.timeframe, window=2, features=("body",), normalisation="atr")
    return dataclasses.replace(
        history, bars=reads.on_model_clock(history.bars, history.clock), clock=reads.clock
    )


def split_by_time(histories: Sequence[History], dates: Dates) -> Split:
    if len(timeframes := sorted({history.timeframe for history in histories})) > 1:
        raise BarcastError(f"The files hold {' and '.join(timeframes)} bars. A model has one timeframe.")
    as_written = [_between(history, dates) for history in histories]
    kept = [on_model_clock(history) for history in as_written]
    times = np.sort(np.concatenate([history.bars.time for history in kept]))
    test_from = dates.test_from
    if test_from is None:
        test_from = max(int(times[int(len(times) * (1 - TEST_SHARE))]), dates.unseen_from)
    if dates.unseen_from and not dates.unseen_from <= test_from <= times[-1]:
        raise BarcastError(
            f"The model has seen bars up to {iso(dates.unseen_from - 1)}, and its new version needs a later "
            "test period. Give it newer bars, and no earlier --test-from."
        )
    for history in kept:
        if not history.bars.time[0] < test_from <= history.bars.time[-1]:
            raise BarcastError(
                f"{history.symbol} runs from {iso(history.bars.time[0])} to {iso(history.bars.time[-1])}, "
                f"and needs bars on both sides of the test period's start, {iso(test_from)}. "
                "Set --test-from, or export a longer history."
            )
    earlier = times[times < test_from]
    return Split(kept, as_written, int(earlier[int(len(earlier) * (1 - VALIDATION_SHARE))]), test_from)


def _between(history: History, dates: Dates) -> History:
    moved = on_model_clock(history)
    first, end = (
        None if moment is None else index_at(moved, moment) for moment in (dates.since, dates.until)
    )
    kept = history[first:end]
    if not len(kept):
        raise BarcastError(f"{history.symbol} has no bars between --since and --until.")
    return kept
