"""Compare a server's answers with barcast's."""

import json
import math

from benchmarks.load import as_body, run_load

_CLOSE_ENOUGH = {"forecast": {"abs_tol": 2e-6}, "lots": {"abs_tol": 0.011}, "trade": {"rel_tol": 1e-4}}
"""A batch's size changes the last bits of float32, which may tip a rounding: of a price, or of lots."""


class Reference:
    def __init__(self, port, requests):
        bodies = [as_body(request) for request in requests]
        replies = run_load(port, bodies, clients=8, seconds=120, repeat=False).replies
        self._answers = [json.loads(replies[index]) for index in range(len(bodies))]
        self._by_time = {answer["bar_time"]: answer for answer in self._answers}

    def faults(self, door, load):
        """The answers that differ, each beside barcast's."""
        for index, reply in load.replies.items():
            found = door.read(reply)
            if door.name == "gRPC stream" and "bar_time" in found:
                # The id is a digest of the symbol too.
                expected = self._by_time[found["bar_time"]] | {"id": found["id"], "symbol": found["symbol"]}
            else:
                expected = self._answers[index % len(self._answers)]
            if not _same(found, expected, {}):
                yield found, expected


def _same(found, expected, tolerance):
    if isinstance(expected, dict):
        return found.keys() == expected.keys() and all(
            _same(found[key], value, _CLOSE_ENOUGH.get(key, tolerance)) for key, value in expected.items()
        )
    if isinstance(expected, list):
        return len(found) == len(expected) and all(
            _same(*pair, tolerance) for pair in zip(found, expected, strict=True)
        )
    if isinstance(expected, float):
        return math.isclose(found, expected, **tolerance or {"abs_tol": 1e-5})
    return found == expected
