"""Prometheus metrics. Every label comes from a set that the server owns, never from a caller's text."""

import os
from functools import cache
from typing import Literal

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

Transport = Literal["rest", "batch", "grpc", "stream"]

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
"""Set for workers, whose values prometheus_client then keeps in files that any of them can add up."""

_SECONDS = [20e-6 * 2**power for power in range(19)]


class ModelMetrics:
    def __init__(self, name: str, stages: Histogram, batch_size: Histogram, actions: Counter) -> None:
        self.validate = stages.labels(name, "validate")
        self.queue = stages.labels(name, "queue")
        self.features = stages.labels(name, "features")
        self.infer = stages.labels(name, "infer")
        self.order = stages.labels(name, "order")
        self.batch_size = batch_size.labels(name)
        self.actions = cache(lambda action, reason: actions.labels(name, action, reason))


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        requests = Counter(
            "barcast_requests",
            "Requests by outcome: ok or an error code.",
            ["transport", "code"],
            registry=registry,
        )
        seconds = Histogram(
            "barcast_request_seconds",
            "From a decoded request to its answer.",
            ["transport"],
            buckets=_SECONDS,
            registry=registry,
        )
        coding = Histogram(
            "barcast_coding_seconds",
            "Time to decode a body or encode a reply.",
            ["transport", "stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        stages = Histogram(
            "barcast_stage_seconds",
            "Time in each stage: validate and queue for a request; features, infer and order for a batch.",
            ["model", "stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        batch_size = Histogram(
            "barcast_batch_size",
            "Windows in a batch.",
            ["model"],
            buckets=[1, 2, 4, 8, 16, 32, 64],
            registry=registry,
        )
        actions = Counter(
            "barcast_actions", "Trades answered.", ["model", "action", "reason_code"], registry=registry
        )
        self.in_flight = Gauge(
            "barcast_in_flight", "Requests queued or running.", multiprocess_mode="livesum", registry=registry
        )
        self.streams = Gauge(
            "barcast_streams", "Open gRPC streams.", multiprocess_mode="livesum", registry=registry
        )
        # Looking a label up costs more than counting, so each series is looked up once.
        self.requests = cache(requests.labels)
        self.request_seconds = cache(seconds.labels)
        self.coding_seconds = cache(coding.labels)
        self.model = cache(lambda name: ModelMetrics(name, stages, batch_size, actions))

    def render(self) -> bytes:
        if SHARED_FOLDER_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        every_worker = CollectorRegistry()
        MultiProcessCollector(every_worker)  # type: ignore[no-untyped-call]
        return generate_latest(every_worker)
