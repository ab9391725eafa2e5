"""A stream that outlives its connections."""

import logging
import math
import random
import threading
from collections.abc import Callable
from concurrent.futures import Future
from time import monotonic
from typing import TYPE_CHECKING, Any, Self, Unpack

from barcast.client.conversation import Conversation, Question
from barcast.client.request import Options, make_request
from barcast.client.tables import BarsLike
from barcast.errors import BarcastError, Code, Refusal
from barcast.wire.replies import Answer

if TYPE_CHECKING:
    from barcast.client.rpc import Connection

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 1.0


class Stream:
    """Made by `Client.stream`. Every request ends in one answer or one Refusal, in order per symbol."""

    def __init__(self, connect: Callable[[], "Connection"], timeout: float, patience: float) -> None:
        self._connect, self._timeout, self._patience = connect, timeout, patience
        self._conversation = Conversation()
        self._connection: Connection | None = None
        self._pause = _FIRST_PAUSE_SECONDS
        self._changed = threading.Condition()
        self._closed = threading.Event()
        for work in (self._run, self._watch):
            threading.Thread(target=work, name="barcast-stream", daemon=True).start()

    def submit(
        self, symbol: str, timeframe: str, bars: BarsLike, **options: Unpack[Options]
    ) -> Future[Answer]:
        """Ask without waiting. Pass a symbol's whole window first, and then that or only its new bars."""
        request = make_request({"symbol": symbol, "timeframe": timeframe, "bars": bars, **options})
        with self._changed:
            if self._closed.is_set():
                raise BarcastError("This stream is closed. Open another with `stream()`.")
            question, is_next = self._conversation.ask(request)
            if self._connection is None:
                self._changed.notify()
            elif is_next:
                self._connection.send(self._conversation.message(symbol))
        return question.future

    def forecast(self, symbol: str, timeframe: str, bars: BarsLike, **options: Unpack[Options]) -> Answer:
        """`submit`, and wait."""
        return self.submit(symbol, timeframe, bars, **options).result()

    def close(self) -> None:
        """Refuses whatever is still unanswered."""
        with self._changed:
            self._closed.set()
            self._changed.notify()
            if self._connection is not None:
                self._connection.cancel()
        self._give_up(math.inf, Refusal(Code.UNAVAILABLE, "The stream was closed before this was answered."))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                if connection := self._connect_when_needed():
                    for reply in connection.replies():
                        self._hear(connection, reply)
            except Refusal as refusal:
                self._recover(refusal)
            except Exception as error:  # No caller may be left waiting for a thread that has died.
                log.exception("The stream failed")
                self._give_up(math.inf, Refusal(Code.INTERNAL, f"The stream failed: {error!r}."))

    def _connect_when_needed(self) -> "Connection | None":
        with self._changed:
            self._changed.wait_for(lambda: self._conversation.open or self._closed.is_set())
            if not self._closed.is_set():
                self._connection = self._connect()
                for symbol in self._conversation.open:
                    self._connection.send(self._conversation.message(symbol))
            return self._connection

    def _hear(self, connection: "Connection", reply: dict[str, Any]) -> None:
        symbol = reply["symbol"]
        with self._changed:
            if self._closed.is_set():
                return
            self._pause = _FIRST_PAUSE_SECONDS
            settled = self._conversation.hear(symbol, reply)
            if symbol in self._conversation.open:
                connection.send(self._conversation.message(symbol))
        if settled:
            _settle(*settled)

    def _recover(self, cause: Refusal) -> None:
        if self._closed.is_set():
            return
        if self._pause == _FIRST_PAUSE_SECONDS:
            log.warning("The stream has no connection. %s", cause)
        self._give_up(math.inf if cause.code == Code.UNAUTHORIZED else monotonic() - self._patience, cause)
        # Uneven, so that a gateway's clients do not all come back at one moment.
        self._closed.wait(self._pause * random.uniform(0.5, 1))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)

    def _give_up(self, asked_by: float, cause: Refusal) -> None:
        with self._changed:
            self._connection = None
            questions = list(self._conversation.connection_lost(asked_by))
        for question in questions:
            _settle(question, Refusal(cause.code, cause.message))

    def _watch(self) -> None:
        """A frozen gateway or a cut cable reports nothing, so silence counts as a broken connection."""
        while not self._closed.wait(self._timeout / 4):
            with self._changed:
                overdue = monotonic() - self._timeout
                if self._connection and any(q[0].sent_at < overdue for q in self._conversation.open.values()):
                    self._connection.cancel()


def _settle(question: Question, result: Answer | Refusal) -> None:
    """Outside the lock, since a future's callbacks run here."""
    if not question.future.set_running_or_notify_cancel():
        return
    if isinstance(result, Refusal):
        question.future.set_exception(result)
    else:
        question.future.set_result(result)
