"""Live scores in the journal's file, where a transaction lets one worker, and only one, score a forecast."""

import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from prometheus_client import Gauge

from barcast.market.bars import TIMEFRAME_SECONDS
from barcast.repository.versions import ModelVersion
from barcast.serving.journal.schema import insert_rows, reading, transaction
from barcast.serving.live import scoring
from barcast.serving.live.arrivals import Arrived, Subject
from barcast.serving.live.drift import drift
from barcast.serving.live.scoring import SUMS, Series, Tally
from barcast.serving.metrics import LiveMetrics, Role

_ADD_SCORES = (
    "INSERT INTO scores VALUES {rows} ON CONFLICT (model, version_key, symbol, horizon) DO UPDATE SET "
    + ", ".join(f"{name} = {name} + excluded.{name}" for name in SUMS)
)

Totals = dict[tuple[str, int, str], dict[int, dict[str, float]]]
"""By model, version key and symbol; then by horizon; then by the names in SUMS."""


class _Outcome(NamedTuple):
    tallies: list[Tally]
    new_bar_at: float | None
    up_to_date: bool
    """Whether this worker's window is the newest of any."""


class Ledger:
    """For the writer's thread."""

    def __init__(self, metrics: LiveMetrics) -> None:
        self._metrics = metrics
        self._drifts: dict[tuple[str, Role], set[Gauge]] = defaultdict(set)
        self._drifting: dict[tuple[str, Role], ModelVersion] = {}

    def settle(self, database: sqlite3.Connection, waiting: Mapping[Subject, Arrived]) -> None:
        outcomes: dict[Subject, _Outcome] = {}
        series_values: list[Any] = []
        score_values: list[Any] = []
        with transaction(database):
            for subject, arrived in waiting.items():
                series, outcomes[subject] = _advance(_read_series(database, subject), arrived)
                series_values += (" ".join(subject), series.closes.tobytes(), series.forecasts.tobytes())
                for tally in outcomes[subject].tallies:
                    score_values += (
                        subject.model,
                        tally.version_key,
                        subject.symbol,
                        tally.horizon,
                        *tally.sums,
                    )
            insert_rows(database, "INSERT OR REPLACE INTO series VALUES {rows}", 3, series_values)
            insert_rows(database, _ADD_SCORES, 4 + len(SUMS), score_values)
        for subject, outcome in outcomes.items():
            self._publish(subject, outcome, waiting[subject])

    def keep_only(self, loaded: Mapping[tuple[str, Role], ModelVersion]) -> None:
        """A version's last drift would otherwise go on raising an alert after it has left its role."""
        for place, version in list(self._drifting.items()):
            if place not in loaded or loaded[place].digest != version.digest:
                del self._drifting[place]
                for gauge in self._drifts.pop(place):
                    gauge.set(0)

    def _publish(self, subject: Subject, outcome: _Outcome, arrived: Arrived) -> None:
        model, symbol, timeframe = subject
        for tally in outcome.tallies:
            counters = self._metrics.scores(
                model, "shadow" if tally.in_shadow else "serving", symbol, tally.horizon
            )
            for name, value in zip(SUMS, tally.sums, strict=True):
                counters[name].inc(value)
        if outcome.new_bar_at:
            self._metrics.last_bar(symbol, timeframe).set(outcome.new_bar_at)
            self._metrics.bar_seconds(symbol, timeframe).set(TIMEFRAME_SECONDS[timeframe])
        for role, (version, tensors, row) in arrived.inputs.items():
            if outcome.up_to_date and (usual := version.manifest.usual_inputs.get(symbol)):
                self._drifting[model, role] = version
                features = tensors[[tensor.role for tensor in version.manifest.inputs].index("features")]
                found = drift(usual, features[row].astype(np.float64)).tolist()
                for feature, value in zip(version.manifest.reads.features, found, strict=True):
                    gauge = self._metrics.drift(model, role, symbol, feature)
                    gauge.set(value)
                    self._drifts[model, role].add(gauge)


def _read_series(database: sqlite3.Connection, subject: Subject) -> Series:
    found = database.execute(
        "SELECT closes, forecasts FROM series WHERE name = ?", (" ".join(subject),)
    ).fetchone()
    if found is None:
        return scoring.NEW_SERIES
    return Series(np.frombuffer(found[0]).reshape(2, -1), np.frombuffer(found[1]).reshape(-1, scoring.WIDTH))


def _advance(before: Series, arrived: Arrived) -> tuple[Series, _Outcome]:
    offered = np.array(arrived.values).reshape(-1, scoring.WIDTH)
    rows = scoring.first_of_their_bars(before, offered)
    after, tallies = scoring.advance(before, rows, [window.data[[0, 4]] for window in arrived.windows])
    newest = rows[rows[:, scoring.TIME] == after.closes[0, -1], scoring.ARRIVED_AT]
    is_new = len(newest) and after.closes[0, -1] > before.closes[0, -1]
    return after, _Outcome(tallies, float(newest[0]) if is_new else None, bool(len(newest)))


def read_totals(path: Path) -> Totals:
    totals: Totals = defaultdict(dict)
    with reading(path) as database:
        for model, key, symbol, horizon, *sums in database.execute("SELECT * FROM scores ORDER BY horizon"):
            totals[model, key, symbol][horizon] = dict(zip(SUMS, sums, strict=True))
    return totals
