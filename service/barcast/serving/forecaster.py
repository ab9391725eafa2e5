"""The core that both transports call: a message in, exactly one reply out, by its deadline, and counted."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

from barcast.errors import Code, Refusal
from barcast.repository.store import Store
from barcast.repository.versions import ModelVersion
from barcast.runtimes.interface import Runtime
from barcast.serving.catalogue import Catalogue
from barcast.serving.lane import Lane, Rules, Witness, as_refusal
from barcast.serving.metrics import Metrics, Transport
from barcast.serving.pipeline import Batch
from barcast.serving.recorder import Recorder
from barcast.wire.replies import Answer, Failure, ModelList, Reply, error_of, failure
from barcast.wire.requests import Message, parse_query

log = logging.getLogger(__name__)


def _log_decisions(
    _: ModelVersion, _in_service: bool, _batch: Batch, answers: Sequence[Answer | None]
) -> None:
    for answer in filter(None, answers):
        brief = {key: value for key, value in answer.items() if key != "forecast"}
        log.info("Decided", extra=brief)


class _Owed(NamedTuple):
    since: float
    transport: Transport
    request_id: str | None


class Forecaster:
    def __init__(
        self, store: Store, runtime: Runtime, rules: Rules, metrics: Metrics, recorder: Recorder | None = None
    ) -> None:
        witnesses: list[Witness] = [recorder.note] if recorder else []
        if rules.log_decisions:
            witnesses.append(_log_decisions)
        new_lane = partial(Lane, runtime=runtime, rules=rules, metrics=metrics, witnesses=witnesses)
        self.catalogue = Catalogue(store, new_lane, rules.aliases, metrics, recorder)
        self.metrics = metrics
        self.closing = asyncio.Event()
        self._deadline_seconds = rules.deadline_seconds
        self._loop = asyncio.get_running_loop()
        self._owed: dict[asyncio.Future[Reply], _Owed] = {}
        self._watching = False

    @property
    def ready(self) -> bool:
        return self.catalogue.ready and not self.closing.is_set()

    def models(self) -> ModelList:
        return {"models": [lane.version.info() for lane in self.catalogue.serving.values()]}

    def check_room(self, fields: Mapping[str, Any]) -> None:
        """Raises the refusal of a full queue, for a transport that would rather not decode the bars."""
        if lane := self.catalogue.in_service(fields.get("model"), fields.get("version")):
            lane.check_room()

    def submit(self, transport: Transport, message: Message) -> asyncio.Future[Reply]:
        """Never raises. A message refused on sight comes back already done. Cancel the reply to hang up."""
        start = perf_counter()
        try:
            if isinstance(message.bars, Refusal):
                raise message.bars
            query = parse_query(message.fields)
            reply = self.catalogue.lane(query.model, query.version).submit(query, message.bars)
        except Exception as error:
            reply = self._loop.create_future()
            reply.set_result(self.refuse(transport, error, message.request_id))
            return reply
        self.metrics.in_flight.inc()
        self._owed[reply] = _Owed(start, transport, query.request_id)
        reply.add_done_callback(self._count)
        if not self._watching:
            self._expire()
        return reply

    def refuse(self, transport: Transport, error: Exception, request_id: str | None = None) -> Failure:
        refusal = as_refusal(error)
        self.metrics.requests(transport, refusal.code.value).inc()
        return failure(refusal, request_id)

    def _expire(self) -> None:
        """One timer serves every deadline, since they fall in the order of arrival."""
        self._watching, now = False, perf_counter()
        for reply, owed in self._owed.items():
            if (left := owed.since + self._deadline_seconds - now) > 0:
                self._watching = True
                self._loop.call_later(left, self._expire)
                return
            if not reply.done():
                late = Refusal(
                    Code.DEADLINE, f"No answer within {self._deadline_seconds:g} s. Retrying is harmless."
                )
                reply.set_result(failure(late, owed.request_id))

    def _count(self, reply: asyncio.Future[Reply]) -> None:
        since, transport, _ = self._owed.pop(reply)
        if reply.cancelled():
            code = "cancelled"
        else:
            code = error["code"].value if (error := error_of(reply.result())) else "ok"
        self.metrics.in_flight.dec()
        self.metrics.requests(transport, code).inc()
        self.metrics.request_seconds(transport)(perf_counter() - since)
