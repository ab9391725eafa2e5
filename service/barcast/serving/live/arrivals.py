"""Tell which windows are live, and gather them by symbol until the writer's thread scores them."""

import math
from array import array
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from barcast.market import clocks
from barcast.market.bars import HOUR, Bars
from barcast.market.validation import STALE_AFTER
from barcast.repository.versions import ModelVersion
from barcast.runtimes.interface import Tensors
from barcast.serving.live.scoring import HORIZONS, forecast_row, version_key
from barcast.serving.metrics import Role
from barcast.serving.pipeline import Batch, Job
from barcast.wire.replies import Answer

_CLOCK_SLACK = 2 * HOUR
"""How far ahead a broker's clock may run. A bar from the far future would make every real one look old."""


class Subject(NamedTuple):
    """All three come from a manifest, so there are few."""

    model: str
    symbol: str
    timeframe: str


class Arrived:
    """One subject's live forecasts since they were last scored."""

    def __init__(self) -> None:
        self.values = array("d")
        """Forecast rows, end to end."""
        self.windows: list[Bars] = []
        """The newest, and as few earlier ones as hold the outcome of every forecast between."""
        self.inputs: dict[Role, tuple[ModelVersion, Tensors, int]] = {}
        """The newest window's batch, and its row there."""
        self._needed_from = -math.inf

    def keep(self, window: Bars) -> None:
        if window.time[0] <= self._needed_from:
            self.windows[-1] = window
            return
        if self.windows:
            self._needed_from = self.windows[-1].time[-HORIZONS[-1] :][0]
        self.windows.append(window)


class Sighting(NamedTuple):
    """A live window, as the version in service saw it."""

    subject: Subject
    job: Job
    bar_time: float
    arrived_at: float


@lru_cache(maxsize=8)
def _ahead_of_utc(clock: str, hour: int) -> float:
    return float(clocks.convert(np.array([float(hour * HOUR)]), "UTC", clock)[0]) - hour * HOUR


class Arrivals:
    def __init__(self) -> None:
        self._newest: dict[Subject, float] = {}
        self._waiting: dict[Subject, Arrived] = {}

    def sight(self, version: ModelVersion, job: Job, now: float) -> Sighting | None:
        """None unless this worker has seen no bar as new, and the bar closed within a long weekend of now."""
        if job.symbol is None:
            return None
        reads, bar_time = version.manifest.reads, job.model_window.time.item(-1)
        age = now + _ahead_of_utc(reads.clock, int(now // HOUR)) - bar_time - reads.step
        if not -_CLOCK_SLACK <= age <= STALE_AFTER:
            return None
        subject = Subject(version.name, job.symbol, reads.timeframe)
        if bar_time <= self._newest.get(subject, 0):
            return None
        self._newest[subject] = bar_time
        return Sighting(subject, job, bar_time, now)

    def add(
        self, seen: Sighting, role: Role, version: ModelVersion, batch: Batch, row: int, answer: Answer
    ) -> None:
        arrived = self._waiting.get(seen.subject) or self._waiting.setdefault(seen.subject, Arrived())
        window = seen.job.model_window
        # Where prices stood still there is no ATR to measure an error in.
        atr = batch.atr[row] or math.nan
        head = [
            seen.bar_time,
            role == "shadow",
            seen.arrived_at,
            version_key(version),
            atr,
            window.close.item(-1),
        ]
        arrived.values.fromlist(forecast_row(head, answer))
        if role == "serving":
            arrived.keep(window)
        arrived.inputs[role] = version, batch.tensors, row

    def take(self, most: int | None) -> dict[Subject, Arrived]:
        """Those that have waited longest."""
        return {subject: self._waiting.pop(subject) for subject in list(islice(self._waiting, most))}
