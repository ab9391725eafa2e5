"""What the journal keeps, what it lets go, and how it fails."""

import asyncio
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from barcast.errors import BarcastError
from barcast.market.bars import DAY, Bars
from barcast.market.synthetic import generate_bars
from barcast.repository.store import Store
from barcast.serving import recorder
from barcast.serving.journal import pending, runs
from barcast.serving.journal.audit import read_decision
from barcast.serving.journal.schema import FILE
from barcast.serving.journal.writer import Retention, Writer
from barcast.serving.pipeline import Job
from barcast.wire.requests import Query
from tests.support.operating import bars_until_now, core, moving_on, query, serve

HISTORY = generate_bars(1500)
REQUESTS = moving_on(HISTORY[:420])
WINDOW_BYTES = 320 * runs.BAR_BYTES
LOST, WRITTEN = "barcast_journal_lost_total", "barcast_journal_written_total"


@pytest.fixture(autouse=True)
def _write_often(monkeypatch):
    monkeypatch.setattr(recorder, "_WRITE_SECONDS", 0.02)


class Scribe:
    """A worker's journal alone, given windows directly."""

    def __init__(self, toys, path, max_bytes=10**9):
        self._version, self._pending = Store(toys).open("toy"), pending.Pending()
        self.writer = Writer(Retention(path, max_bytes, 32 * DAY))

    def add(self, name, window, symbol="EURUSD"):
        job = Job(Query(symbol=symbol, timeframe="H1"), "EURUSD", window, window)
        answer = {"id": name, "bar_time": int(window.time[-1]), "padding": "x" * 2000}
        return self._pending.add(self._version, job, answer, 0, live=False)

    def write(self, now=0):
        self.writer.write(self._pending.take(), now, now)


def test_shared_bars_and_retries_are_stored_once(toys, tmp_path):
    answers, worker = serve(toys, tmp_path, [*REQUESTS, *REQUESTS[-5:]])
    assert worker.metric(WRITTEN) == len(answers)
    assert query(tmp_path, "SELECT count(*) FROM decisions") == [(len(REQUESTS),)]
    assert query(tmp_path, "SELECT sum(length(content)) FROM bars") == [(420 * runs.BAR_BYTES,)]
    for fields, answer in list(zip(REQUESTS, answers, strict=False))[::10]:
        decision = read_decision(tmp_path / FILE, answer["id"])
        assert (decision.answer, decision.window.rows()) == (answer, fields["bars"])


STEP = st.tuples(
    st.integers(0, 1),
    st.sampled_from([1, 1, 1, 0, 3, -2, -40, 60, -200, 200]),
    st.sampled_from([20, 50]),
    st.sampled_from(["", "", "write", "write", "revise", "next day"]),
)


@settings(max_examples=40)
@given(st.lists(STEP, max_size=40))
def test_every_window_reads_back_exactly_in_any_order_with_revisions(toys, tmp_path_factory, steps):
    path = tmp_path_factory.mktemp("journal") / FILE
    workers, bars = [Scribe(toys, path) for _ in range(2)], Bars(HISTORY.data.copy())
    sent, end, now = [], 700, 0
    for worker, move, length, event in steps:
        end = int(np.clip(end + move, 50, len(bars)))
        bars.volume[end - 7] += event == "revise"
        now += DAY * (event == "next day") * (now < 30 * DAY)
        sent.append(Bars(bars[end - length : end].data.copy()))
        assert workers[worker].add(str(len(sent)), sent[-1])
        if event == "write":
            workers[worker].write(now)
    for worker in workers:
        worker.write(now)
        worker.writer.database.close()
    for number, window in enumerate(sent, 1):
        assert read_decision(path, str(number)).window.data.tobytes() == window.data.tobytes()


def test_the_oldest_go_first_at_the_size_limit_and_the_rest_keep_their_bars(toys, tmp_path):
    scribe = Scribe(toys, tmp_path / FILE, max_bytes=1_000_000)
    for end in range(320, 1500):
        scribe.add(str(end), HISTORY[end - 320 : end])
        if end % 10 == 9:
            scribe.write()
    scribe.writer.database.close()
    assert 700_000 < (tmp_path / FILE).stat().st_size < 1_100_000
    kept = sorted(int(name) for (name,) in query(tmp_path, "SELECT id FROM decisions"))
    assert kept == list(range(kept[0], 1500))
    assert kept[0] > 320
    assert read_decision(tmp_path / FILE, str(kept[0])).window.rows() == HISTORY[: kept[0]].last(320).rows()


def test_decisions_past_the_age_limit_go_even_when_none_arrive(toys, tmp_path):
    scribe = Scribe(toys, tmp_path / FILE)
    for day in (0, 10):
        scribe.add(f"day {day}", HISTORY[day : day + 320])
        scribe.write(day * DAY)
    scribe.write(33 * DAY)
    assert read_decision(tmp_path / FILE, "day 10").window.rows() == HISTORY[10:330].rows()
    with pytest.raises(BarcastError, match="holds no decision"):
        read_decision(tmp_path / FILE, "day 0")
    scribe.write(43 * DAY)
    assert query(tmp_path, "SELECT (SELECT count(*) FROM decisions), count(*) FROM bars") == [(0, 0)]


def test_a_flood_of_unrelated_windows_is_dropped_and_counted_and_a_live_one_is_kept(
    toys, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(pending, "_WHOLE_WINDOWS_BYTES", 10 * WINDOW_BYTES)
    monkeypatch.setattr(pending, "_WHOLE_WINDOWS_BYTES_PER_SECOND", 0)
    flood = [REQUESTS[0] | {"bars": generate_bars(320, seed=seed)} for seed in range(30)]
    answers, worker = serve(toys, tmp_path, [*flood, *moving_on(bars_until_now(320))])
    assert (worker.metric(WRITTEN), worker.metric(LOST, cause="behind")) == (11, 20)
    assert read_decision(tmp_path / FILE, answers[-1]["id"])
    assert [(record.cause, record.id) for record in caplog.records] == [("behind", answers[10]["id"])]


def test_the_runs_held_in_memory_are_bounded(monkeypatch):
    monkeypatch.setattr(runs, "_MOST_BYTES", 10 * WINDOW_BYTES)
    held, window = runs.Runs(), runs.pack(HISTORY[:320])
    for feed in range(50):
        run, _ = held.begin(feed, window)
    assert [feed for feed in range(50) if held.extend(feed, window)] == list(range(40, 50))
    for end in range(321, 1500):
        run.trim(held.extend(49, runs.pack(HISTORY[end - 320 : end]))[1])
    assert held.extend(49, window) is None


def test_answers_go_on_while_the_file_is_locked_and_the_surplus_is_counted(toys, tmp_path, monkeypatch):
    monkeypatch.setattr(pending, "_MOST_BYTES", 50_000)

    async def run():
        async with core(toys, tmp_path) as worker:
            await worker.ask(REQUESTS[0])
            await worker.until(lambda: worker.metric(WRITTEN))
            with closing(sqlite3.connect(tmp_path / FILE)) as other:
                other.execute("BEGIN IMMEDIATE")
                assert all("trade" in answer for answer in await worker.ask_in_turn(REQUESTS[1:]))
                assert worker.metric(WRITTEN) == 1
        return worker

    worker = asyncio.run(run())
    assert worker.metric(LOST, cause="behind") > 0
    assert worker.metric(WRITTEN) + worker.metric(LOST) == len(REQUESTS)
    assert query(tmp_path, "SELECT count(*) FROM decisions") == [(worker.metric(WRITTEN),)]


def test_a_full_disk_loses_only_what_did_not_fit_and_recording_resumes(toys, tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    async def run():
        async with core(toys, tmp_path) as worker:
            before = await worker.ask_in_turn(REQUESTS[:5])
            await worker.until(lambda: worker.metric(WRITTEN) == 5)
            resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
            try:
                assert all("trade" in answer for answer in await worker.ask_in_turn(REQUESTS[5:60]))
                await worker.until(lambda: worker.metric(WRITTEN) + worker.metric(LOST) == 60)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            assert worker.metric(LOST, cause="write_failed") > 0
            return before[-1], await worker.ask(REQUESTS[60])

    for answer, fields in zip(asyncio.run(run()), (REQUESTS[4], REQUESTS[60]), strict=True):
        assert read_decision(tmp_path / FILE, answer["id"]).window.rows() == fields["bars"]
    assert query(tmp_path, "PRAGMA integrity_check") == [("ok",)]


def newer(toys, folder):
    serve(toys, folder, REQUESTS[:1])
    query(folder, "PRAGMA user_version = 2")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (newer, "Upgrade barcast"),
        (lambda _, folder: query(folder, "CREATE TABLE theirs (x)"), "another program's"),
        (lambda _, folder: (folder / FILE).write_text("Notes. " * 100), "not a database"),
    ],
)
def test_a_file_that_is_not_this_format_is_left_alone_and_serving_goes_on(
    toys, tmp_path, caplog, make, cause
):
    make(toys, tmp_path)
    content = (tmp_path / FILE).read_bytes()
    answers, worker = serve(toys, tmp_path, REQUESTS[:3])
    assert all("trade" in answer for answer in answers)
    assert worker.metric(LOST, cause="not_open") == 3
    assert cause in caplog.text
    with pytest.raises(BarcastError, match=cause):
        read_decision(tmp_path / FILE, answers[0]["id"])
    assert (tmp_path / FILE).read_bytes() == content


def test_a_folder_that_cannot_be_made_or_a_file_moved_away_needs_no_restart(toys, tmp_path):
    folder = tmp_path / "data"
    folder.touch()

    async def run():
        async with core(toys, folder) as worker:
            await worker.ask(REQUESTS[0])
            await worker.until(lambda: worker.metric(LOST, cause="not_open"))
            folder.unlink()
            await worker.ask(REQUESTS[1])
            await worker.until(lambda: worker.metric(WRITTEN))
            folder.rename(tmp_path / "archive")
            return await worker.ask(REQUESTS[2])

    decision = read_decision(folder / FILE, asyncio.run(run())["id"])
    assert decision.window.rows() == REQUESTS[2]["bars"]
    assert abs(decision.decided_at - time.time()) < 600


def test_every_worker_follows_when_the_file_is_moved_away(toys, tmp_path):
    folder = tmp_path / "data"

    async def record(worker, fields):
        written, answer = worker.metric(WRITTEN), await worker.ask(fields)
        await worker.until(lambda: worker.metric(WRITTEN) > written)
        return answer["id"]

    async def run():
        async with core(toys, folder) as first, core(toys, folder) as second:
            await record(first, REQUESTS[0])
            await record(second, REQUESTS[1])
            folder.rename(tmp_path / "archive")
            return [await record(first, REQUESTS[2]), await record(second, REQUESTS[3])]

    for name, fields in zip(asyncio.run(run()), REQUESTS[2:4], strict=True):
        assert read_decision(folder / FILE, name).window.rows() == fields["bars"]
    assert query(tmp_path / "archive", "SELECT count(*) FROM decisions") == [(2,)]


def test_a_clock_that_jumps_ahead_deletes_nothing(toys, tmp_path, monkeypatch):
    next_year = time.time() + 365 * DAY

    async def run():
        async with core(toys, tmp_path) as worker:
            await worker.ask(REQUESTS[0])
            await worker.until(lambda: worker.metric(WRITTEN))
            monkeypatch.setattr(time, "time", lambda: next_year)
            await worker.ask(REQUESTS[1])

    asyncio.run(run())
    assert query(tmp_path, "SELECT count(*) FROM decisions") == [(2,)]
    monkeypatch.setattr(time, "time", lambda: next_year + 2 * DAY)
    serve(toys, tmp_path, REQUESTS[2:3])
    assert query(tmp_path, "SELECT count(*) FROM decisions") == [(1,)]
