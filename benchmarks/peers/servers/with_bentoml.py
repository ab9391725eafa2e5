"""An async API, which saves the hop to a thread, with no metrics or access log."""

import bentoml
from pydantic import BaseModel

from benchmarks.peers.servers import shared
from benchmarks.peers.servers.settings import BATCH

# Its dispatcher picks its own wait, and refuses requests that it expects to take over max_latency_ms.
BATCHING = {"batchable": True, "max_batch_size": BATCH, "max_latency_ms": 60_000} if BATCH > 1 else {}


class Request(BaseModel):
    query: dict
    bars: list[float]


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Forecast:
    def __init__(self):
        shared.model()

    @bentoml.api(**BATCHING)
    async def forecast(self, requests: list[Request]) -> list[dict]:
        return shared.answer_all((request.query, shared.pack(request.bars)) for request in requests)
