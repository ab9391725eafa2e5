"""Bars that windows share are kept once, as a run that each later window extends.

Windows join a run only where their bytes agree with it, so a revised bar starts a run of its own.
"""

import secrets
from collections.abc import Hashable

import numpy as np

from barcast.market.bars import FIELDS, Bars

BAR_BYTES = 8 * len(FIELDS)

_RUNS_PER_FEED = 4
"""Brokers give one name to slightly different prices."""
_MOST_BYTES = 32 * 2**20
"""Of the windows that began the runs held. Past it the oldest feed is forgotten, and later starts anew."""
_LATE_BARS = 128
"""How far behind a run's end a window may lie, and still be found in it."""


def pack(window: Bars) -> bytes:
    """Bar after bar, as float64."""
    return window.data.T.tobytes()


def unpack(content: bytes) -> Bars:
    return Bars.from_rows(np.frombuffer(content).reshape(-1, len(FIELDS)))


class Run:
    """Offsets are in bytes from the run's first bar, whether or not that is still held."""

    __slots__ = ("_held", "_start", "id", "stored", "weight")

    def __init__(self, window: bytes) -> None:
        self.id = secrets.randbits(63)
        self.weight = len(window)
        self._held, self._start = bytearray(window), 0
        self.stored: tuple[object, int, int] = (None, 0, 0)
        """The writer's own note: in which part of the file, from which offset, and up to which."""

    @property
    def end(self) -> int:
        return self._start + len(self._held)

    def take(self, window: bytes) -> int | None:
        """The window's offset, having added its new bars. None if it does not belong here."""
        held, first = self._held, window[:BAR_BYTES]
        at = len(held) - len(window) + BAR_BYTES  # where it lies if it has moved on by one bar
        if at < 0 or not held.startswith(first, at):
            at = held.rfind(first)
        shared = len(held) - at
        if at < 0 or not held.startswith(memoryview(window)[:shared], at):
            return None
        held += window[shared:]
        return self._start + at

    def between(self, start: int, end: int) -> bytearray:
        return self._held[start - self._start : end - self._start]

    def trim(self, needed_from: int) -> None:
        """Only while no other thread is in `between`."""
        start = min(needed_from, self.end - self.weight - _LATE_BARS * BAR_BYTES)
        if start > self._start:
            del self._held[: start - self._start]
            self._start = start


class Runs:
    def __init__(self) -> None:
        self._by_feed: dict[Hashable, list[Run]] = {}
        self._weight = 0

    def extend(self, feed: Hashable, window: bytes) -> tuple[Run, int] | None:
        for run in self._by_feed.get(feed, ()):
            if (offset := run.take(window)) is not None:
                return run, offset
        return None

    def begin(self, feed: Hashable, window: bytes) -> tuple[Run, int]:
        runs = self._by_feed[feed] = [Run(window), *self._by_feed.pop(feed, ())]
        self._weight += len(window)
        if len(runs) > _RUNS_PER_FEED:
            self._weight -= runs.pop().weight
        while self._weight > _MOST_BYTES:
            self._weight -= sum(run.weight for run in self._by_feed.pop(next(iter(self._by_feed))))
        return runs[0], 0
