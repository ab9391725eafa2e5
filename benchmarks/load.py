"""A closed-loop HTTP load generator for loopback, cheap enough not to be the bottleneck.

Each connection sends its next request when its last is answered. Requests are made beforehand.
"""

import json
import selectors
import socket
import statistics
import time
from dataclasses import dataclass
from itertools import count


@dataclass(frozen=True)
class Load:
    seconds: float
    latencies: list[float]
    replies: dict[int, bytes]
    """The last reply to each body, by its index."""

    @property
    def per_second(self):
        return len(self.latencies) / self.seconds

    @property
    def median_us(self):
        return 1e6 * statistics.median(self.latencies)

    @property
    def p99_us(self):
        return 1e6 * statistics.quantiles(self.latencies, n=100)[-1]


def windows(bars, length):
    """Distinct windows, as an EA would write their rows. Each is the one before it moved on by a bar."""
    rows = [[*row[:5], int(row[5])] for row in bars.rows()]
    return [rows[start : start + length] for start in range(len(rows) - length)]


def as_body(fields):
    return json.dumps(fields, separators=(",", ":")).encode()


def run_load(port, bodies, *, clients, seconds, path="/forecast", repeat=True, media="application/json"):
    """Stops after `seconds` or, without `repeat`, when every body has been sent. Any status but 200 fails."""
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: {media}\r\n".encode()
    requests = [b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body) for body in bodies]
    numbers, latencies, replies = count(), [], {}
    start = time.perf_counter()

    def send_next(connection, state):
        number, now = next(numbers), time.perf_counter()
        if now - start > seconds or (not repeat and number >= len(requests)):
            selector.unregister(connection)
            connection.close()
        else:
            state[:] = number % len(requests), now, b""
            connection.sendall(requests[state[0]])

    with selectors.DefaultSelector() as selector:
        for _ in range(clients):
            connection = socket.create_connection(("127.0.0.1", port))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            send_next(connection, selector.register(connection, selectors.EVENT_READ, []).data)
        while selector.get_map():
            for key, _ in selector.select(30) or _fail("no reply came for 30 s"):
                connection, state = key.fileobj, key.data
                state[2] += connection.recv(1 << 20) or _fail("the server hung up")
                if (body := _whole_body(state[2])) is not None:
                    latencies.append(time.perf_counter() - state[1])
                    replies[state[0]] = body
                    send_next(connection, state)
    return Load(time.perf_counter() - start, latencies, replies)


def _whole_body(received):
    head, ended, body = received.partition(b"\r\n\r\n")
    if not ended or len(body) < int(head.lower().partition(b"content-length:")[2].split()[0]):
        return None
    return body if head.startswith(b"HTTP/1.1 200") else _fail(received.decode())


def _fail(why):
    raise RuntimeError(why)
