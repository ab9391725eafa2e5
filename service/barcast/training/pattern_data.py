"""Gather a task's labelled windows, from files or by rule, and cut them into periods that share no bar."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from barcast.errors import BarcastError
from barcast.market import clocks
from barcast.market.bars import History
from barcast.market.double_bottom import is_double_bottom
from barcast.market.dtbox import is_dtbox, read_dtbox
from barcast.market.label_list import read_label_list
from barcast.market.labelled import Labelled
from barcast.training.splits import Dates, on_model_clock, split_by_time
from barcast.training.task import Task

_MOST_BY_RULE = 100_000
"""Windows of one symbol. A longer history is thinned evenly, which bounds memory."""
_LEAST_WINDOWS = 30
_LEAST_OF_A_CLASS = {"training": 10, "validation": 1}


class Periods(NamedTuple):
    """Of one symbol."""

    training: Labelled
    validation: Labelled
    test: Labelled


def gather(task: Task, default_window: int) -> tuple[list[Labelled], str]:
    """Each symbol's windows with times as written, and who labelled them: `dtbox`, `list` or `rule`."""
    window, lists = task.options.get("window"), task.options.get("labels", ())
    bar_files = [source.path for source in task.sources if not is_dtbox(source.path)]
    if len(bar_files) < len(task.sources):
        if others := [*bar_files, *lists]:
            raise BarcastError(
                f"Leave out {others[0]}. DT-Box files hold their own bars and labels, and it is not one."
            )
        return _from_dtbox(task, window), "dtbox"
    if lists and len(lists) != len(task.sources):
        raise BarcastError("Give --labels once for each bar file, in the same order.")
    histories, window = [task.load(source) for source in task.sources], window or default_window
    if not lists:
        return [_by_rule(history, window) for history in histories], "rule"
    return [
        read_label_list(path, history, window, task.options.get("labels_day_first"))
        for path, history in zip(lists, histories, strict=True)
    ], "list"


def _from_dtbox(task: Task, window: int | None) -> list[Labelled]:
    sets = []
    for symbol, clock in {source.symbol: source.clock for source in task.sources}.items():
        paths = [source.path for source in task.sources if source.symbol == symbol]
        sets.append(read_dtbox(paths, symbol, clocks.clock_named(clock or clocks.MT5)))
        window = window or sets[0].window
        if sets[-1].window != window:
            raise BarcastError(
                f"{paths[0]} has windows of {sets[-1].window} bars, not {window}. DT-Box files set the "
                "window: leave out --window, and export every symbol with one pattern size."
            )
    return sets


def _by_rule(history: History, window: int) -> Labelled:
    bars = history.bars
    ends = np.arange(window - 1, len(bars), len(bars) // _MOST_BY_RULE + 1)
    medians = (bars.high + bars.low)[ends[:, None] + np.arange(1 - window, 1)] / 2
    return Labelled(history, window, ends, is_double_bottom(medians))


def split_windows(sets: Sequence[Labelled], dates: Dates) -> list[Periods]:
    """On the models' clock. The periods hold their usual shares of the windows, wherever those lie in time.

    A window that straddles a boundary is left out.
    """
    for labelled in sets:
        if len(labelled) < _LEAST_WINDOWS:
            raise BarcastError(
                f"{labelled.history.symbol} has too few labelled windows: {len(labelled)}, where training, "
                f"validation and test need at least {_LEAST_WINDOWS} in all. Label more, or export more bars."
            )
    split = split_by_time([labelled.last_bars() for labelled in sets], dates)
    since, until = -inf if dates.since is None else dates.since, inf if dates.until is None else dates.until
    spans = list(pairwise((since, split.validation_from, split.test_from, until)))
    sets = [replace(labelled, history=on_model_clock(labelled.history)) for labelled in sets]
    periods = [Periods(*(labelled.within(*span) for span in spans)) for labelled in sets]
    for name, parts in zip(Periods._fields, zip(*periods, strict=True), strict=True):
        _check_period(name, parts)
    return periods


def _check_period(name: str, parts: Sequence[Labelled]) -> None:
    for part in parts:
        if not len(part):
            raise BarcastError(
                f"No window of {part.history.symbol} lies wholly in the {name} period. "
                "Spread the windows over more time, the same for every symbol, or move --test-from."
            )
    labels, least = np.concatenate([part.labels for part in parts]), _LEAST_OF_A_CLASS.get(name, 0)
    found, others = int(labels.sum()), int((~labels).sum())
    if min(found, others) < least:
        raise BarcastError(
            f"The {name} period has {'too few of one class' if found and others else 'one class only'}: "
            f"{found} windows with the pattern (1) and {others} without (0). It needs at least {least} of "
            "each. Label both kinds all through the history, or export more bars."
        )
