"""A closed-loop gRPC load generator for loopback, on messages that are serialised beforehand.

It writes HTTP/2 frames (RFC 9113) itself, because grpcio's client spends about as long on a message as a
quick server does. It reads no headers: a call that ends without a message has failed.
"""

import socket
import struct
import time
from collections import deque
from itertools import count, islice

from benchmarks.load import Load

_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _GOAWAY, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
_END_STREAM = _ACK = 1
_END_HEADERS = _INITIAL_WINDOW_SIZE = 4
_FIRST_WINDOW, _LARGEST_WINDOW, _FRAME_BYTES = 65_535, 2**31 - 1, 16_384
_HEAD = struct.Struct(">IBI")
"""Length and type in one word, flags, stream."""


class _Connection:
    def __init__(self, port, method):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        headers = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "127.0.0.1"}
        headers |= {"content-type": "application/grpc", "te": "trailers"}
        self._headers = "".join(f"\0{chr(len(k))}{k}{chr(len(v))}{v}" for k, v in headers.items()).encode()
        self._streams, self._waiting, self._bodies, self._input = count(1, 2), deque(), {}, b""
        # Bytes that may be sent: on the connection, and on each stream beyond the server's initial window.
        self._room, self._initial, self._credit = _FIRST_WINDOW, _FIRST_WINDOW, {}
        self._output = [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"]
        self._frame(_SETTINGS, 0, 0, struct.pack(">HI", _INITIAL_WINDOW_SIZE, _LARGEST_WINDOW))
        self._frame(_WINDOW_UPDATE, 0, 0, (_LARGEST_WINDOW - _FIRST_WINDOW).to_bytes(4))

    def open(self):
        stream = next(self._streams)
        self._credit[stream], self._bodies[stream] = 0, None
        self._frame(_HEADERS, _END_HEADERS, stream, self._headers)
        return stream

    def send(self, stream, message, flags=0):
        self._waiting.append((stream, len(message).to_bytes(5) + message, flags))

    def exchange(self):
        """Sends what flow control allows, reads once, and yields each whole message with its stream."""
        self._flush()
        received = self.socket.recv(1 << 18)
        if not received:
            raise RuntimeError("the server hung up")
        data, at = self._input + received, 0
        while len(data) >= at + _HEAD.size:
            word, flags, stream = _HEAD.unpack_from(data, at)
            end = at + _HEAD.size + (word >> 8)
            if end > len(data):
                break
            kind, payload, at = word & 255, data[at + _HEAD.size : end], end
            if kind == _DATA:
                body = (self._bodies[stream] or b"") + payload
                while len(body) >= (size := 5 + int.from_bytes(body[1:5])):
                    yield stream, body[5:size]
                    body = body[size:]
                self._bodies[stream] = body
            else:
                self._control(kind, flags, stream, payload)
        self._input = data[at:]

    def _control(self, kind, flags, stream, payload):
        if kind == _WINDOW_UPDATE and stream:
            self._credit[stream] += int.from_bytes(payload)
        elif kind == _WINDOW_UPDATE:
            self._room += int.from_bytes(payload)
        elif kind == _SETTINGS and not flags & _ACK:
            self._initial = dict(struct.iter_unpack(">HI", payload)).get(_INITIAL_WINDOW_SIZE, self._initial)
            self._frame(_SETTINGS, _ACK, 0, b"")
        elif kind == _PING and not flags & _ACK:
            self._frame(_PING, _ACK, 0, payload)
        elif kind == _GOAWAY or (
            (kind == _RESET or (kind == _HEADERS and flags & _END_STREAM)) and self._bodies[stream] is None
        ):
            raise RuntimeError(f"the call failed: {payload!r}")

    def _flush(self):
        while self._waiting:
            stream, data, flags = self._waiting[0]
            size = min(len(data), _FRAME_BYTES, self._room, self._initial + self._credit[stream])
            if size <= 0:
                break
            self._room -= size
            self._credit[stream] -= size
            if size == len(data):
                self._waiting.popleft()
                self._frame(_DATA, flags, stream, data)
            else:
                self._waiting[0] = stream, data[size:], flags
                self._frame(_DATA, 0, stream, data[:size])
        if self._output:
            self.socket.sendall(b"".join(self._output))
            self._output.clear()

    def _frame(self, kind, flags, stream, payload):
        self._output += _HEAD.pack(len(payload) << 8 | kind, flags, stream), payload


def run_unary(port, messages, *, clients, seconds, path):
    """Like `run_load`, with `clients` calls under way on one connection."""
    connection, numbers, under_way, latencies, replies = _Connection(port, path), count(), {}, [], {}
    start = time.perf_counter()
    with connection.socket:
        while True:
            while len(under_way) < clients and (now := time.perf_counter()) - start <= seconds:
                stream, index = connection.open(), next(numbers) % len(messages)
                under_way[stream] = index, now
                connection.send(stream, messages[index], _END_STREAM)
            if not under_way:
                return Load(time.perf_counter() - start, latencies, replies)
            for stream, reply in connection.exchange():
                index, sent = under_way.pop(stream)
                latencies.append(time.perf_counter() - sent)
                replies[index] = reply


def run_stream(port, opening, messages, *, clients, seconds, path):
    """Sends `opening` untimed, then each message at most once, with `clients` of them under way.

    Replies may overtake each other, so they are numbered, and paired with sending times, as they arrive.
    """
    connection = _Connection(port, path)
    stream = connection.open()

    def run(unsent, limit):
        start, sent, latencies, replies = time.perf_counter(), deque(), [], {}
        while True:
            if (now := time.perf_counter()) - start <= limit:
                for message in islice(unsent, clients - len(sent)):
                    connection.send(stream, message)
                    sent.append(now)
            if not sent:
                return Load(now - start, latencies, replies)
            for _, reply in connection.exchange():
                latencies.append(time.perf_counter() - sent.popleft())
                replies[len(replies)] = reply

    with connection.socket:
        run(iter(opening), float("inf"))
        return run(iter(messages), seconds)
