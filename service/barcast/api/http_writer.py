"""Put HTTP replies on the wire."""

import asyncio
from http import HTTPStatus
from typing import Any

from barcast.api.responses import Response


class Writer:
    """What uvicorn writes to and closes."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing
        self.mid_body = self.close_wanted = False

    def write(self, data: bytes) -> None:
        """Holds an answer's head for its body. uvicorn would send each alone, and wake the caller twice."""
        if data.startswith((b"HTTP/1.1 200 ", b"HTTP/1.1 429 ")) and not self._head:
            self._head = data
        else:
            head, self._head = self._head, b""
            if not self.is_closing():
                self._transport.write(head + data)

    def flush(self) -> None:
        if self._head:
            self.write(b"")

    def close(self) -> None:
        """Not in mid-body: closing on unread bytes resets the connection, and loses an early refusal."""
        self.flush()
        self.close_wanted = True
        if not self.mid_body:
            self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


def in_full(response: Response, *more: bytes) -> bytes:
    """A reply that does not go through uvicorn, with any more header lines."""
    status = f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}".encode()
    lines = [status, *(b"%b: %b" % header for header in response.headers), *more]
    return b"\r\n".join((*lines, b"", response.body))
