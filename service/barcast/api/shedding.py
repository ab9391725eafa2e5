"""In a flood, refuse forecasts in the connection, with their bodies unread."""

from time import monotonic
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from barcast.api.connections import Connection
from barcast.api.flood import Flood
from barcast.api.http_writer import in_full
from barcast.api.responses import response_to
from barcast.errors import Code, Refusal
from barcast.wire.replies import failure
from barcast.wire.requests import MAX_BODY_BYTES, body_too_large

_FLOODED = Refusal(Code.OVERLOADED, "Requests come faster than the gateway can read. Retry shortly.")
_UNREAD = in_full(response_to(failure(_FLOODED)))


class SheddingConnection(Connection):
    def __init__(self, *, flood: Flood, **connection: Any) -> None:
        super().__init__(**connection)
        self._flood = flood
        self._skipping, self._skipped_bytes = False, 0

    def _take_head(self) -> None:
        if self._can_skip() and not self._flood.admits():
            self._skipping, self._skipped_bytes = True, 0
        else:
            super()._take_head()

    def _can_skip(self) -> bool:
        """Whether this is a forecast that can be refused without the application, at a third of the cost."""
        return (
            self.url.startswith(b"/forecast")
            and self.parser.get_method() == b"POST"
            and not (self._unanswered or self.expect_100_continue or self.flow.write_paused)
        )

    def _take_body(self, body: bytes) -> None:
        if not self._skipping:
            super()._take_body(body)
            return
        self._skipped_bytes += len(body)
        if self._skipped_bytes > MAX_BODY_BYTES:
            self._refuse(body_too_large())

    def _take_end(self) -> None:
        if self._skipping:
            self._refuse_unread()
        else:
            super()._take_end()

    def _refuse_unread(self) -> None:
        self._skipping, self._idle_since = False, monotonic()
        if self._last_words is not None:
            return
        if self.parser.get_http_version() == "1.0" or not self.parser.should_keep_alive():
            self._refuse(_FLOODED)
            self._writer.close()
        else:
            self._count_refusal(_FLOODED)
            self._writer.write(_UNREAD)
            self._writer.flush()
            HttpToolsProtocol.on_response_complete(self)  # It was never among the unanswered.

    def shutdown(self) -> None:
        if self._skipping:
            self._refuse(_FLOODED)
        else:
            super().shutdown()
