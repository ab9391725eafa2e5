"""One model version's queue. There is no batching timer: a lone request never waits for company, a crowd
goes as soon as there is room, and batches grow with load.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

from barcast.errors import Code, Refusal
from barcast.market.bars import Bars
from barcast.repository.versions import BrokenModel, ModelVersion
from barcast.runtimes.interface import Network, Run, Runtime, Tensors
from barcast.serving.examples import check_examples, example_tensors
from barcast.serving.metrics import Metrics
from barcast.serving.pace import Pace
from barcast.serving.pipeline import Batch, Job, Pipeline
from barcast.wire.replies import Answer, Reply, failure
from barcast.wire.requests import Query

log = logging.getLogger(__name__)

_TURNS_TO_ARRIVE = 6
_SECONDS_TO_ARRIVE = 0.1
"""An overloaded loop's turns are long."""

Witness = Callable[[ModelVersion, bool, Batch, Sequence[Answer | None]], None]
"""Is told a version, whether it was in service, and each job's answer if one was given."""


@dataclass(frozen=True)
class Rules:
    """What every lane goes by."""

    deadline_seconds: float
    max_queue: int
    aliases: Mapping[str, str] = field(default_factory=dict)
    log_decisions: bool = False


class _Waiting(NamedTuple):
    job: Job
    reply: asyncio.Future[Reply]
    queued_at: float


def as_refusal(error: Exception) -> Refusal:
    """What a caller is told. Only the log learns more, since an exception's text can hold paths."""
    if isinstance(error, Refusal):
        # Its traceback's frames can hold it in turn, and with it a whole body, until a full collection.
        return error.with_traceback(None)
    if isinstance(error, BrokenModel):
        log.error("%s", error)
        return Refusal(Code.UNAVAILABLE, "This model version failed its checks. The gateway's log says why.")
    log.error("A request failed", exc_info=error)
    return Refusal(Code.INTERNAL, "This is a bug in barcast. The gateway's log has the details.")


class Lane:
    def __init__(
        self,
        version: ModelVersion,
        runtime: Runtime,
        rules: Rules,
        metrics: Metrics,
        witnesses: Sequence[Witness],
    ) -> None:
        self.version = version
        self.in_service = False
        """True once it has been, so that what it answers while draining still counts as live."""
        self._witnesses = witnesses
        self._pipeline = Pipeline(version, rules.aliases)
        self._runtime = runtime
        self._metrics = metrics.model(version.name)
        self._loop = asyncio.get_running_loop()
        self._network: Network | None = None
        self._queue: deque[_Waiting] = deque()
        self._tasks: set[asyncio.Task[None]] = set()
        self._scheduled = False
        self._turns_waited = 0
        self._pace = Pace(rules.deadline_seconds, rules.max_queue)

    @property
    def ready(self) -> bool:
        return self._network is not None and self._network.trusted

    @property
    def queued(self) -> int:
        return len(self._queue)

    async def load(self) -> None:
        """Take the network into use only if it reproduces the version's examples, which also warms it up."""
        await asyncio.to_thread(self.version.check_files)
        self._network = await self._runtime.load(self.version, partial(_check, self.version, self._pace))

    def check_room(self) -> None:
        if not self._queue and not self._tasks:
            self._pace.rest()
        elif len(self._queue) >= self._pace.room:
            raise self._overloaded()

    def submit(self, query: Query, bars: Bars) -> asyncio.Future[Reply]:
        """Raises Refusal at once, or returns a reply that will be settled or can be cancelled."""
        self.check_room()
        start = perf_counter()
        job = self._pipeline.admit(query, bars)
        waiting = _Waiting(job, self._loop.create_future(), perf_counter())
        self._metrics.validate(waiting.queued_at - start)
        self._queue.append(waiting)
        self._schedule()
        return waiting.reply

    def _overloaded(self) -> Refusal:
        return Refusal(Code.OVERLOADED, f"The queue for {self.version.name} is full. Retry shortly.")

    def _schedule(self) -> None:
        """On the loop's next turn, by which time the requests that arrived together have all been queued."""
        if self._queue and not self._scheduled:
            self._scheduled = True
            self._loop.call_soon(self._advance)

    def _advance(self) -> None:
        self._scheduled = False
        self._metrics.deepest_queue = max(self._metrics.deepest_queue, len(self._queue))
        network = self._network
        if network is None or not network.trusted:
            if not self._tasks:
                self._start(self._reload())
        elif len(self._tasks) < network.concurrency:
            if not self._more_are_coming() and (group := self._take_group()):
                self._run(network, group)
            self._schedule()

    def _more_are_coming(self) -> bool:
        """A crowd is spread over the turns that a request takes to get here. An empty turn costs little."""
        waiting, self._turns_waited = len(self._queue), self._turns_waited + 1
        if (
            1 < waiting < self._pace.group_size
            and self._turns_waited <= _TURNS_TO_ARRIVE
            and perf_counter() - self._queue[0].queued_at < _SECONDS_TO_ARRIVE
        ):
            return True
        self._turns_waited = 0
        return False

    def _take_group(self) -> list[_Waiting]:
        """Leaves out those whose caller has hung up or whose deadline has passed."""
        group: list[_Waiting] = []
        while self._queue and len(group) < self._pace.group_size:
            if not (waiting := self._queue.popleft()).reply.done():
                group.append(waiting)
        return group

    def _run(self, network: Network, group: list[_Waiting]) -> None:
        start = perf_counter()
        self._metrics.batch_size(len(group))
        for waiting in group:
            self._metrics.queue(start - waiting.queued_at)
        try:
            batch = self._pipeline.prepare([waiting.job for waiting in group])
            prepared = perf_counter()
            self._metrics.features(prepared - start)
            outputs = network.run(batch.tensors)
            if isinstance(outputs, list):
                self._finish(group, batch, outputs, prepared)
            else:
                self._start(self._await_outputs(group, batch, outputs, prepared))
        except Exception as error:
            _fail(group, error)

    async def _await_outputs(
        self, group: list[_Waiting], batch: Batch, outputs: Awaitable[Tensors], prepared: float
    ) -> None:
        try:
            self._finish(group, batch, await outputs, prepared)
        except Exception as error:
            _fail(group, error)

    def _finish(self, group: list[_Waiting], batch: Batch, outputs: Tensors, prepared: float) -> None:
        inferred = perf_counter()
        self._metrics.infer(inferred - prepared)
        self._pace.note(len(group), prepared, inferred, len(self._queue))
        self._shed(inferred)
        given: list[Answer | None] = []
        for waiting, result in zip(group, self._pipeline.finish(batch, outputs), strict=True):
            answer = result if _settle(waiting, result) and not isinstance(result, Refusal) else None
            given.append(answer)
            if answer and (trade := answer.get("trade")):
                self._metrics.actions(trade["action"], trade.get("reason_code", "")).inc()
        self._metrics.order(perf_counter() - inferred)
        # Behind the callers that were just woken, so their replies leave first.
        for witness in self._witnesses:
            self._loop.call_soon(witness, self.version, self.in_service, batch, given)

    def _shed(self, now: float) -> None:
        """Refuses those that have waited so long, because the model has slowed, that they would be late."""
        while self._queue and now - self._queue[0].queued_at > self._pace.longest_wait:
            _settle(self._queue.popleft(), self._overloaded())

    async def _reload(self) -> None:
        try:
            await self.load()
        except Exception as error:
            _fail(self._queue, error)
            self._queue.clear()

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._make_room)

    def _make_room(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._schedule()


async def _check(version: ModelVersion, pace: Pace, run: Run) -> None:
    """It sets the pace too, or a slow model's first batch could be too large to end in time."""
    examples = version.examples()
    tensors = example_tensors(version.manifest, examples)
    start = perf_counter()
    running = run(tensors)
    outputs = running if isinstance(running, list) else await running
    pace.expect((perf_counter() - start) / len(examples))
    check_examples(version, examples, outputs)


def _settle(waiting: _Waiting, result: Answer | Refusal) -> bool:
    if waiting.reply.done():
        return False
    request_id = waiting.job.query.request_id
    waiting.reply.set_result(failure(result, request_id) if isinstance(result, Refusal) else result)
    return True


def _fail(group: Iterable[_Waiting], error: Exception) -> None:
    refusal = as_refusal(error)
    for waiting in group:
        _settle(waiting, refusal)
