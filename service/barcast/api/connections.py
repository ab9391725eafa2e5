"""HTTP connections: how many there may be, and how long a caller may take over a request or a reply.

uvicorn limits none of these, nor the size of a request's head.
"""

import asyncio
import math
import sys
from collections.abc import Callable
from time import monotonic
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from barcast.api.http_writer import Writer, in_full
from barcast.api.responses import response_to
from barcast.errors import Code, Refusal
from barcast.wire.replies import Failure
from barcast.wire.requests import too_slow

MAX_HEAD_BYTES = 64 * 2**10
MAX_PIPELINED = 256
"""Requests unanswered on one connection."""
SPARE_CONNECTIONS = 32
"""Past the limit, for health checks and metrics alone: a full gateway is not a dead one."""
_PROBES = (b"/health/", b"/metrics")
_SPARE_SECONDS = 2.0
"""For a spare connection to send its request."""
_LAST_SECONDS = 1.0
"""For a refused caller to read why, and for a body to finish arriving once the gateway is stopping."""
_SPARE_FILES = 256
"""For models, the journal and Triton, beside each port's connections."""
_IDLE_SECONDS = 60
"""Near the limit, a connection unused for this long gives up its place."""


def allow_open_files(connections: int) -> None:
    """Many systems start a process with room for 1,024 or fewer. Windows has no such limit."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * connections + _SPARE_FILES
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))


class Connection(HttpToolsProtocol):
    """The `_take` methods hand the application each part of a request that is within the limits."""

    def __init__(
        self,
        *,
        most: int,
        send_seconds: float,
        refuse: Callable[[Refusal], Failure],
        **uvicorn: Any,
    ) -> None:
        super().__init__(**uvicorn)
        self._most, self._send_seconds, self._count_refusal = most, send_seconds, refuse
        self._spare = False
        self._reprieve = False
        """Whether the connection is to be kept after all, if the body that is awaited comes."""
        self._unanswered = 0
        self._framing_bytes = 0
        """In the pieces received since the last that held some body or a request's end."""
        self._head_uncounted = False
        """Whether the newest head began in such a piece."""
        self._last_words: bytes | None = None
        """Once it is refused: what follows the answers that are owed."""
        # Each is infinite while the connection is not in that state.
        self._sending_since = self._unread_since = math.inf
        self._idle_since = monotonic()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._writer = Writer(transport)
        super().connection_made(cast(asyncio.Transport, self._writer))
        self._spare = len(self.connections) > self._most
        if len(self.connections) > self._most + SPARE_CONNECTIONS:
            self._refuse(self._full())

    def data_received(self, data: bytes | memoryview) -> None:
        if self._last_words is None:
            self._framing_bytes += len(data)
            super().data_received(data)
            if self._framing_bytes > MAX_HEAD_BYTES:
                self._refuse(_long_head())

    def on_message_begin(self) -> None:
        self._sending_since, self._idle_since = monotonic(), math.inf
        self._head_uncounted = not self._framing_bytes
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._spare = self._spare and len(self.connections) > self._most
        if refusal := self._fault_of_head():
            self._refuse(refusal)
            raise refusal  # the only way to stop the parser
        self._framing_bytes = 0
        self._take_head()

    def _take_head(self) -> None:
        super().on_headers_complete()
        self._unanswered += 1
        self._writer.mid_body = True
        if self._spare or self.expect_100_continue:
            # A caller refused before "100 Continue" sends no body, and its next request would be read as one.
            self._reprieve = self.cycle.keep_alive and not self._spare
            self.cycle.keep_alive = False

    def _fault_of_head(self) -> Refusal | None:
        if self._spare and not self.url.startswith(_PROBES):
            return self._full()
        if self._head_uncounted or self._framing_bytes > MAX_HEAD_BYTES:
            size = len(self.url) + sum(len(name) + len(value) + 4 for name, value in self.headers)
            if size > MAX_HEAD_BYTES:
                return _long_head()
        if self._unanswered >= MAX_PIPELINED:
            return Refusal(Code.TOO_LARGE, f"Over {MAX_PIPELINED} requests were sent ahead of their answers.")
        if self.parser.should_upgrade() and self.parser.get_method() == b"POST":
            # The parser would skip the body. Java's HttpClient asks for this upgrade by default.
            return Refusal(
                Code.BAD_HTTP, "Send HTTP/1.1 with no Upgrade header. HTTP/2 is for the gRPC port."
            )
        return None

    def on_body(self, body: bytes) -> None:
        self._framing_bytes = 0
        self._take_body(body)

    def _take_body(self, body: bytes) -> None:
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._sending_since, self._framing_bytes, self._writer.mid_body = math.inf, 0, False
        self._take_end()

    def _take_end(self) -> None:
        if self._reprieve:
            self._reprieve, self.cycle.keep_alive = False, not self.cycle.response_started
        super().on_message_complete()
        if self._writer.close_wanted:
            self._writer.close()

    def on_response_complete(self) -> None:
        self._writer.flush()
        self._unanswered -= 1
        super().on_response_complete()
        if not self._unanswered:
            self._idle_since = monotonic()
            if self._last_words is not None:
                self._leave(self._last_words)

    def pause_writing(self) -> None:
        self._unread_since = monotonic()
        super().pause_writing()

    def resume_writing(self) -> None:
        self._unread_since = math.inf
        super().resume_writing()

    def check_patience(self, now: float) -> None:
        """Called about twice a second, which is cheaper than a timer for each request."""
        if self._writer.is_closing():  # a close waits for the last reply to be read
            self._unread_since = min(self._unread_since, now)
        if self.pipeline and self._sending_since < now:  # it is we who are not reading
            self._sending_since = now
        if now - self._unread_since > self._send_seconds:
            self.transport.abort()
        elif self._spare and now - min(self._sending_since, self._idle_since) > _SPARE_SECONDS:
            self._refuse(self._full())
        elif now - self._sending_since > self._send_seconds:
            self._refuse(too_slow(self._send_seconds))
        elif self._sending_since > now:
            idle, crowded = now - self._idle_since, len(self.connections) > 0.9 * self._most
            unused = self.cycle is None and self.timeout_keep_alive_task is None
            if (unused and idle > self._send_seconds) or (crowded and idle > _IDLE_SECONDS):
                self.transport.close()

    def shutdown(self) -> None:
        """uvicorn would wait out its grace for a body that has stalled, and then answer 500."""
        self._reprieve = False
        super().shutdown()
        if self._writer.mid_body:
            self.loop.call_later(_LAST_SECONDS, self._stop_waiting)

    def _stop_waiting(self) -> None:
        if self._writer.mid_body:
            self._refuse(Refusal(Code.UNAVAILABLE, "The gateway is stopping. Send the request again."))

    def send_400_response(self, msg: str) -> None:
        cause = "This is not HTTP/1.1 with one Host header. Check the port, and http:// against https://."
        self._refuse(Refusal(Code.BAD_HTTP, cause))

    def _full(self) -> Refusal:
        return Refusal(Code.OVERLOADED, f"The gateway has {self._most} connections open. Retry shortly.")

    def _refuse(self, refusal: Refusal) -> None:
        """Of the request that is arriving. Those before it are answered first, and nothing more is read."""
        if self._last_words is not None or self._writer.is_closing():
            return
        self._sending_since = math.inf
        if self._writer.mid_body and self.cycle.response_started:
            self._last_words = b""
        else:
            self._last_words = in_full(response_to(self._count_refusal(refusal)), b"connection: close")
            if self._writer.mid_body:
                self._withdraw()
        if not self._unanswered:
            self._leave(self._last_words)

    def _withdraw(self) -> None:
        """Takes the newest request back from the application, or out of the line for it."""
        self._unanswered -= 1
        self.cycle.disconnected, self.cycle.waiting_for_100_continue = True, False
        self.cycle.message_event.set()
        if self.pipeline:
            self.pipeline.popleft()

    def _leave(self, last_words: bytes) -> None:
        """Stays open for a moment: closing on unread bytes resets the connection, and loses the reason."""
        self.connections.discard(self)
        self._unset_keepalive_if_required()
        if not self._writer.is_closing():
            self._writer.write(last_words)
            self._writer.flush()
            self.flow.resume_reading()
        self.loop.call_later(_LAST_SECONDS, self.transport.abort)


def _long_head() -> Refusal:
    return Refusal(Code.TOO_LARGE, f"The headers are over {MAX_HEAD_BYTES // 2**10} KiB.")
