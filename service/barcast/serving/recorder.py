"""What follows an answer: the journal, live scores and shadow versions. No fault here reaches a caller."""

import asyncio
import contextlib
import logging
import math
import sqlite3
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from barcast.errors import BarcastError
from barcast.repository.versions import ModelVersion
from barcast.serving.journal.pending import COLUMNS, Load, Pending
from barcast.serving.journal.writer import Retention, Writer
from barcast.serving.live.arrivals import Arrivals, Arrived, Subject
from barcast.serving.live.ledger import Ledger
from barcast.serving.live.shadows import Shadows
from barcast.serving.metrics import Loss, Metrics, Role
from barcast.serving.pipeline import Batch
from barcast.wire.replies import Answer

log = logging.getLogger(__name__)

_WRITE_SECONDS = 0.4
_TIDY_SECONDS = 60
"""How often an idle journal is checked for age, and the same loss is logged again."""
_SUBJECTS_AT_ONCE = 8
"""Scoring holds the GIL, so a turn is kept to a few milliseconds. The others wait for the next."""


class Recorder:
    def __init__(self, retention: Retention, metrics: Metrics) -> None:
        self._retention, self._metrics = retention, metrics.journal
        self._pending, self._arrivals, self._ledger = Pending(), Arrivals(), Ledger(metrics.live)
        self.shadows = Shadows(self._arrivals, metrics)
        self.loaded: Mapping[tuple[str, Role], ModelVersion] = {}
        """The version in each role, as the catalogue last gave it."""
        self._thread = ThreadPoolExecutor(1, "journal")
        self._writer: Writer | None = None
        self._clock_offset = time.time() - time.monotonic()
        self._tidied_at = -math.inf
        self._logged_at: dict[tuple[Loss, bool], float] = {}
        self._closing = asyncio.Event()
        self._writing = asyncio.create_task(self._keep_writing())

    def note(
        self, version: ModelVersion, in_service: bool, batch: Batch, answers: Sequence[Answer | None]
    ) -> None:
        """On the event loop, once the replies have left. None stands for a job that got no answer."""
        now, lost = time.time(), []
        for row, (job, answer) in enumerate(zip(batch.jobs, answers, strict=True)):
            if answer is None:
                continue
            seen = self._arrivals.sight(version, job, now) if in_service else None
            if seen:
                self._arrivals.add(seen, "serving", version, batch, row, answer)
                self.shadows.offer(seen, answer["id"])
            if not self._pending.add(version, job, answer, now, seen is not None):
                lost.append(answer["id"])
        if lost:
            self._lose("behind", "they come faster than it may write", len(lost), lost[0])

    async def close(self) -> None:
        """Writes all that is left."""
        self.shadows.stop()
        self._closing.set()
        await self._writing

    async def _keep_writing(self) -> None:
        loop, last = asyncio.get_running_loop(), False
        while not last:
            last, due = self._closing.is_set(), loop.time() + _WRITE_SECONDS
            work = self._pending.take(), self._arrivals.take(None if last else _SUBJECTS_AT_ONCE)
            await loop.run_in_executor(self._thread, self._write, *work)
            del work
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), due - loop.time())
        await loop.run_in_executor(self._thread, self._let_go)

    def _write(self, load: Load, waiting: Mapping[Subject, Arrived]) -> None:
        """On the journal's thread. The file is opened afresh after any fault, so no restart is needed."""
        unwritten, path = len(load.values) // COLUMNS, self._retention.path
        if unwritten or waiting or time.monotonic() - self._tidied_at > _TIDY_SECONDS:
            self._tidied_at = time.monotonic()
            try:
                if self._writer and self._writer.moved:
                    self._let_go()
                self._writer = self._writer or Writer(self._retention)
                self._writer.write(load, time.time(), self._clock_offset + time.monotonic())
                self._metrics.written.inc(unwritten)
                unwritten = 0
                if waiting:
                    self._ledger.settle(self._writer.database, waiting)
                files = (path, path.with_name(f"{path.name}-wal"))
                self._metrics.size.set(sum(file.stat().st_size for file in files if file.exists()))
            except Exception as error:
                if not isinstance(error, sqlite3.Error | OSError | BarcastError):
                    log.exception("This is a bug in barcast")
                cause: Loss = "write_failed" if self._writer else "not_open"
                self._lose(cause, str(error), unwritten, load.values[0] if unwritten else None)
                self._let_go()
        self._ledger.keep_only(self.loaded)

    def _let_go(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.database.close()

    def _lose(self, cause: Loss, why: str, count: int, first_id: str | None) -> None:
        self._metrics.lost[cause].inc(count)
        if time.monotonic() - self._logged_at.get((cause, not count), -math.inf) > _TIDY_SECONDS:
            self._logged_at[cause, not count] = time.monotonic()
            log.error(
                "The journal %s is not recording decisions: %s",
                self._retention.path,
                why,
                extra={"cause": cause, "lost": count, "id": first_id},
            )
