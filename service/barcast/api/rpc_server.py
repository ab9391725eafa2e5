"""The gRPC server around the forecast service: its port, its limits, standard health and reflection."""

import math

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from barcast.api.access import Access
from barcast.api.rpc import SERVICE, ForecastService
from barcast.api.settings import Settings
from barcast.serving.forecaster import Forecaster
from barcast.wire.requests import MAX_MESSAGE_BYTES

MAX_PENDING_CALLS = 2048
_PENDING_SHARE = 2 / 3
"""Of the deadline. Less would cancel the end of a burst that a quick model can still answer in time."""
_SPARE_CALLS = 1024


class RpcApi:
    def __init__(self, forecaster: Forecaster, access: Access, settings: Settings) -> None:
        self._forecaster, self._settings = forecaster, settings
        self._health = health.aio.HealthServicer()
        most, patience_ms = settings.max_connections, settings.send_timeout_ms
        pending_seconds = math.ceil(_PENDING_SHARE * settings.deadline_ms / 1000)
        self.server = grpc.aio.server(
            options=[
                # With one worker, a port that is taken fails the start; grpcio's default is to share it.
                ("grpc.so_reuseport", int(settings.workers > 1)),
                ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
                ("grpc.max_allowed_incoming_connections", most),
                ("grpc.server_handshake_timeout_ms", patience_ms),
                # Calls that grpcio has yet to hand over. By default it cancels some at random from 1,000 on.
                ("grpc.server.max_pending_requests", MAX_PENDING_CALLS),
                ("grpc.server.max_pending_requests_hard_limit", MAX_PENDING_CALLS),
                ("grpc.server_max_unrequested_time_in_server", pending_seconds),
                # How much of each it takes in meanwhile. Its probe would widen that to the whole message.
                ("grpc.http2.lookahead_bytes", 256 * 2**10),
                ("grpc.http2.bdp_probe", 0),
                # A stream is idle from bar to bar, and by default its client's keepalive pings would end it.
                ("grpc.http2.max_ping_strikes", 0),
                # A peer that has vanished is found out by pings of our own.
                ("grpc.keepalive_time_ms", patience_ms),
                ("grpc.keepalive_timeout_ms", patience_ms),
                ("grpc.http2.ping_timeout_ms", patience_ms),
                ("grpc.keepalive_permit_without_calls", 1),
                ("grpc.http2.max_pings_without_data", 0),
            ],
            # For health and reflection, which need no key. Calls and streams meet their own limits first.
            maximum_concurrent_rpcs=2 * most + _SPARE_CALLS,
        )
        handlers = ForecastService(forecaster, access, most, patience_ms / 1000).handlers()
        self.server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, handlers)])
        self.server.add_registered_method_handlers(SERVICE, handlers)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self.server)
        reflection.enable_server_reflection(
            [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], self.server
        )
        self._reported: bool | None = None

    def open_port(self) -> None:
        settings = self._settings
        address = settings.address(settings.grpc_port)
        if settings.tls_cert and settings.tls_key:
            pair = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
            self.server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        else:
            self.server.add_insecure_port(address)

    async def report_health(self) -> None:
        if self._reported != (ready := self._forecaster.ready):
            self._reported = ready
            status = health_pb2.HealthCheckResponse
            for service in ("", SERVICE):
                await self._health.set(service, status.SERVING if ready else status.NOT_SERVING)
