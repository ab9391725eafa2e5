"""What a stream must send, given what the gateway is known to hold. No threads and no network.

A symbol has one message under way at most. If more followed it blindly, the refusal of a corrected
history would leave them to be answered from the uncorrected one.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, cast

import numpy as np

from barcast.client.request import Request
from barcast.client.transport import outcome
from barcast.errors import Code, Refusal
from barcast.market.bars import Bars
from barcast.wire.replies import Answer, Reply

_Series = tuple[str, str, str]

_MENDED_BY_HISTORY = (Code.HISTORY_NEEDED, Code.NOT_ENOUGH_BARS)
"""The gateway keeps only as many bars as its models needed when they arrived."""


@dataclass
class Question:
    fields: dict[str, Any]
    window: Bars
    future: Future[Answer] = field(default_factory=Future)
    asked_at: float = field(default_factory=monotonic)
    sent_at: float = 0.0
    sent_whole: bool = False


class Conversation:
    def __init__(self) -> None:
        self.open: dict[str, deque[Question]] = {}
        """By symbol, oldest first. On a live connection, each symbol's first has been sent."""
        self._windows: dict[_Series, Bars] = {}
        self._accepted: dict[_Series, Bars] = {}
        """The last window that was answered on this connection."""

    def ask(self, request: Request) -> tuple[Question, bool]:
        """Also whether it is next for its symbol, and so is to be sent now."""
        series = _series(request.fields)
        window = self._windows[series] = _splice(self._windows.get(series), request.bars)
        waiting = self.open.setdefault(request.fields["symbol"], deque())
        waiting.append(Question(request.fields, window))
        return waiting[-1], len(waiting) == 1

    def message(self, symbol: str) -> Request:
        """For the symbol's first open question: its new bars if the gateway has the others, else all."""
        question = self.open[symbol][0]
        held = self._accepted.get(_series(question.fields))
        new = None if held is None else _continuation(held, question.window)
        question.sent_at, question.sent_whole = monotonic(), new is None
        if held is None or new is None:
            return Request(question.fields, question.window)
        return Request({**question.fields, "after_time": int(held.time[-1])}, new)

    def hear(self, symbol: str, reply: dict[str, Any]) -> tuple[Question, Answer | Refusal] | None:
        """The question that a reply settles, unless it is to be sent again with its history."""
        waiting, result = self.open[symbol], outcome(cast(Reply, reply))
        question = waiting[0]
        if not isinstance(result, Refusal):
            self._accepted[_series(question.fields)] = question.window
        elif result.code in _MENDED_BY_HISTORY and not question.sent_whole:
            del self._accepted[_series(question.fields)]
            return None
        self._drop_first(symbol)
        return question, result

    def connection_lost(self, asked_by: float) -> Iterator[Question]:
        """Gives up, and yields, the questions asked by that monotonic time. Their bars are kept."""
        self._accepted.clear()
        for symbol, waiting in list(self.open.items()):
            while waiting and waiting[0].asked_at <= asked_by:
                yield self._drop_first(symbol)

    def _drop_first(self, symbol: str) -> Question:
        question = self.open[symbol].popleft()
        if not self.open[symbol]:
            del self.open[symbol]
        return question


def _series(fields: dict[str, Any]) -> _Series:
    return fields["symbol"], fields["timeframe"], fields["clock"]


def _splice(window: Bars | None, bars: Bars) -> Bars:
    """`bars` replace the window's from their first time on, and it slides unless they are more than it."""
    if window is None:
        return Bars(bars.data.copy())
    if not len(bars):
        return window
    return window[: window.time.searchsorted(bars.time[0])].then(bars).last(max(len(window), len(bars)))


def _continuation(held: Bars, window: Bars) -> Bars | None:
    """The bars of `window` after `held`, if all its others are the end of `held`, unchanged."""
    shared = held.data[:, held.time.searchsorted(window.time[0]) :]
    count = shared.shape[1]
    return window[count:] if count and np.array_equal(shared, window.data[:, :count]) else None
