"""One gateway process: both transports on one event loop, over one forecaster."""

import asyncio
import gc
import logging
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast

import uvicorn
from uvicorn.loops.auto import auto_loop_factory

from barcast.api.access import Access, is_loopback
from barcast.api.connections import Connection, allow_open_files
from barcast.api.flood import Flood
from barcast.api.rest import RestApi
from barcast.api.rpc_server import RpcApi
from barcast.api.settings import Settings
from barcast.api.shedding import SheddingConnection
from barcast.errors import BarcastError
from barcast.market.bars import DAY
from barcast.repository.store import Store
from barcast.runtimes.embedded import EmbeddedRuntime
from barcast.runtimes.interface import Runtime
from barcast.serving.forecaster import Forecaster
from barcast.serving.journal.schema import FILE
from barcast.serving.journal.writer import Retention
from barcast.serving.lane import Rules
from barcast.serving.metrics import Metrics
from barcast.serving.recorder import Recorder

log = logging.getLogger(__name__)

_KEEP_ALIVE_SECONDS = 4500
"""An EA on H1 calls once an hour. Closing its connection as it reuses it shows up as status 1003."""
_HOUSEKEEPING_SECONDS = 0.5
_ACCEPTS_PER_TURN = 16
_COLLECT_AFTER = (10_000, 3, 3)
"""By default every batch's objects set off collections that find nothing, at 7% of the loop's time."""


class _HttpServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would stop only itself, and then raise the signal again."""
        yield


def run_gateway(settings: Settings, listener: socket.socket, *, with_grpc: bool = True) -> None:
    """Serve until SIGTERM or Ctrl+C, then finish the accepted work."""
    with asyncio.Runner(loop_factory=auto_loop_factory()) as runner:
        runner.run(_serve(settings, listener, with_grpc))


def on_stop_signal(action: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())


def _runtime(settings: Settings) -> Runtime:
    if settings.triton is None:
        return EmbeddedRuntime(settings.device)
    from barcast.runtimes.triton import TritonRuntime  # slow to import, and seldom needed

    return TritonRuntime(settings.triton, settings.deadline_ms / 1000)


def _recorder(settings: Settings, metrics: Metrics) -> Recorder | None:
    retention = Retention(
        settings.data_dir / FILE, settings.journal_max_mb * 10**6, settings.journal_max_days * DAY
    )
    return Recorder(retention, metrics) if settings.journal else None


def _copies(listener: socket.socket, workers: int) -> list[socket.socket]:
    """uvloop accepts one connection a turn from each socket, so a burst would be answered one by one.

    Workers take fewer each, to share the connections evenly.
    """
    more = 0 if sys.platform == "win32" else _ACCEPTS_PER_TURN // workers - 1
    return [listener, *(listener.dup() for _ in range(more))]


async def _serve(settings: Settings, listener: socket.socket, with_grpc: bool) -> None:
    runtime, metrics, loop = _runtime(settings), Metrics(), asyncio.get_running_loop()
    access, recorder = Access(settings.api_key, settings.key_file), _recorder(settings, metrics)
    rules = Rules(settings.deadline_ms / 1000, settings.max_queue, settings.aliases, settings.log_decisions)
    forecaster = Forecaster(Store.with_starters(settings.repo), runtime, rules, metrics, recorder)
    on_stop_signal(lambda: loop.is_closed() or loop.call_soon_threadsafe(forecaster.closing.set))
    await forecaster.catalogue.refresh()
    if settings.triton is None and not forecaster.catalogue.ready:
        raise BarcastError(
            f"No model could be loaded. {next(iter(forecaster.catalogue.faults.values()), '')}"
        )

    grace_seconds = int(rules.deadline_seconds) + 2
    rpc = RpcApi(forecaster, access, settings)
    if with_grpc:
        rpc.open_port()
    allow_open_files(settings.max_connections)
    flood = Flood()
    connect = partial(
        SheddingConnection,
        most=settings.max_connections,
        send_seconds=settings.send_timeout_ms / 1000,
        flood=flood,
        refuse=partial(forecaster.refuse, "rest"),
    )
    http = _HttpServer(
        uvicorn.Config(
            RestApi(forecaster, access, flood),
            http=cast(type[Connection], connect),
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=grace_seconds,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
            ssl_ciphers="ECDHE+AESGCM:ECDHE+CHACHA20",
        )
    )

    async def keep_house() -> None:
        """On a clock of its own, since a refresh of the catalogue can wait long for a runtime."""
        while True:
            await asyncio.sleep(_HOUSEKEEPING_SECONDS)
            if listener.fileno() < 0:
                forecaster.closing.set()
            try:
                metrics.tallies.count()
                now = time.monotonic()
                for connection in list(http.server_state.connections):
                    cast(Connection, connection).check_patience(now)
                await rpc.report_health()
                if settings.key_file:
                    await asyncio.to_thread(access.reread)
            except Exception:  # time limits and the withdrawal of keys depend on this loop
                log.exception("Housekeeping failed")

    await rpc.report_health()
    await rpc.server.start()
    serving_http = asyncio.create_task(http.serve(_copies(listener, settings.workers)))
    following = [asyncio.create_task(work) for work in (forecaster.catalogue.keep_fresh(), keep_house())]
    gc.freeze()  # a full collection would otherwise walk every imported module, in some request's time
    gc.set_threshold(*_COLLECT_AFTER)
    secure = "s" if settings.tls_cert else ""
    http_address, grpc_address = map(settings.address, (settings.http_port, settings.grpc_port))
    log.info("Listening on http%s://%s and grpc%s://%s", secure, http_address, secure, grpc_address)
    if not secure and not is_loopback(settings.host):
        log.warning("Keys and account sizes cross the network in the clear. See --tls-cert.")

    await forecaster.closing.wait()
    port_lost = listener.fileno() < 0
    for task in following:
        task.cancel()
    await rpc.report_health()
    http.should_exit = True
    await asyncio.gather(serving_http, rpc.server.stop(grace_seconds))
    if recorder:
        await recorder.close()
    await runtime.close()
    if port_lost:  # asyncio on Windows closes it if a caller resets while being accepted (CPython gh-93821)
        raise BarcastError("The HTTP port was closed under the gateway. Start it again.")
