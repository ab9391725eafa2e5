"""Decisions on their way to the file, already as bytes, so that the writer's thread hardly needs the GIL."""

from time import monotonic
from typing import Any, NamedTuple

import msgspec

from barcast.repository.versions import ModelVersion
from barcast.serving.journal.runs import Run, Runs, pack
from barcast.serving.pipeline import Job
from barcast.wire.replies import Answer

COLUMNS = 12
"""Of the table `decisions`, after `part`."""

_MOST_BYTES = 40 * 2**20
_WHOLE_WINDOWS_BYTES = 32 * 2**20
_WHOLE_WINDOWS_BYTES_PER_SECOND = 4 * 2**20
"""A window that continues no other costs several times as much, so a flood of them is rationed."""
_ROW_BYTES = 300
"""A row's short columns, its index entries and a new bar."""

_encode = msgspec.msgpack.Encoder().encode


class Load(NamedTuple):
    """What the writer is handed."""

    values: list[Any]
    """Row after row."""
    spans: list[tuple[Run, int, int]]
    """The part of each run that those rows need."""
    size: int


class Pending:
    def __init__(self) -> None:
        self._runs = Runs()
        self._values: list[Any] = []
        self._needed_from: dict[Run, int] = {}
        self._size = 0
        self._ration, self._rationed_at = float(_WHOLE_WINDOWS_BYTES), monotonic()

    def add(self, version: ModelVersion, job: Job, answer: Answer, now: float, live: bool) -> bool:
        """False if there is no room. A live window is never rationed."""
        if self._size > _MOST_BYTES:
            return False
        query, window = job.query, pack(job.window)
        feed = (query.symbol, query.timeframe)
        place = self._runs.extend(feed, window)
        if place is None:
            if self._ration < len(window) and not live:
                return False
            self._ration -= len(window)
            self._size += len(window)
            place = self._runs.begin(feed, window)
        run, start = place
        if start < self._needed_from.setdefault(run, start):
            self._needed_from[run] = start
        request, encoded = query.model_dump_json(exclude_none=True), _encode(answer)
        self._size += _ROW_BYTES + len(request) + len(encoded)
        self._values += (
            answer["id"],
            now,
            version.name,
            version.number,
            version.digest,
            job.symbol or "",
            answer["bar_time"],
            run.id,
            start,
            len(window),
            request,
            encoded,
        )
        return True

    def take(self) -> Load:
        """Only when the writer has finished with the last load."""
        for run, start in self._needed_from.items():
            run.trim(start)
        load = Load(self._values, [(run, at, run.end) for run, at in self._needed_from.items()], self._size)
        self._values, self._needed_from, self._size = [], {}, 0
        now = monotonic()
        earned = (now - self._rationed_at) * _WHOLE_WINDOWS_BYTES_PER_SECOND
        self._ration, self._rationed_at = min(self._ration + earned, _WHOLE_WINDOWS_BYTES), now
        return load
