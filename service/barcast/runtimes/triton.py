"""Spread a model's batches over every Triton replica that has passed its check.

gRPC's own round robin would hide which replica answers, so none could be checked alone, and it looks a name
up again only after a disconnection, so a replica added by an autoscaler would get no work.
"""

import asyncio
import logging
import math
import socket
from time import monotonic
from urllib.parse import urlsplit

from barcast.errors import BarcastError, Code, Refusal
from barcast.repository.versions import ModelVersion
from barcast.runtimes.interface import Check, Tensors
from barcast.runtimes.triton_replica import HostedModel, Replica

log = logging.getLogger(__name__)

_LOOK_AGAIN_SECONDS = 1.0
_BATCHES_PER_REPLICA = 3
"""One runs while the next travels there and the last travels back."""


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit("//" + address.strip())
        if parts.hostname and parts.port and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise BarcastError(
        f"--triton takes HOST:PORT of Triton's gRPC port, such as localhost:8001, not {address!r}."
    )


class TritonRuntime:
    def __init__(self, addresses: str, timeout_seconds: float) -> None:
        self._addresses: dict[tuple[str, int], set[str]] = {
            _host_and_port(a): set() for a in addresses.split(",")
        }
        self._timeout_seconds = timeout_seconds
        self._replicas: dict[str, Replica] = {}
        self._resolved_at = -math.inf
        self._resolving = asyncio.Lock()

    async def load(self, version: ModelVersion, check: Check) -> "TritonNetwork":
        network = TritonNetwork(self, version, check)
        faults = await network.check_replicas()
        if not network.trusted:
            # A wrong model is the more telling fault.
            faults.sort(key=lambda fault: isinstance(fault, Refusal))
            raise faults[0] if faults else Refusal(Code.UNAVAILABLE, "No Triton server was found.")
        return network

    async def replicas(self) -> dict[str, Replica]:
        """By address. A name that cannot be looked up just now keeps the addresses that it had."""
        async with self._resolving:
            if monotonic() - self._resolved_at > _LOOK_AGAIN_SECONDS:
                for host, port in self._addresses:
                    self._addresses[host, port] = await _resolve(host, port) or self._addresses[host, port]
                self._resolved_at = monotonic()
                wanted = set().union(*self._addresses.values())
                for address in wanted - self._replicas.keys():
                    self._replicas[address] = Replica(address, self._timeout_seconds)
                for address in self._replicas.keys() - wanted:
                    await self._replicas.pop(address).close()
        return dict(self._replicas)

    async def close(self) -> None:
        await asyncio.gather(*(replica.close() for replica in self._replicas.values()))


async def _resolve(host: str, port: int) -> set[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except OSError:
        return set()
    return {
        f"[{ip}]:{port}" if family == socket.AF_INET6 else f"{ip}:{port}" for family, *_, (ip, *_) in found
    }


class TritonNetwork:
    def __init__(self, runtime: TritonRuntime, version: ModelVersion, check: Check) -> None:
        self._runtime, self._version, self._check = runtime, version, check
        self._hosted: dict[str, HostedModel] = {}
        self._faults: dict[str, str] = {}
        self._checking: asyncio.Task[list[BarcastError]] | None = None
        self._checked_at = math.inf
        self._turn = 0

    @property
    def trusted(self) -> bool:
        return bool(self._usable())

    @property
    def concurrency(self) -> int:
        return _BATCHES_PER_REPLICA * len(self._usable())

    async def check_replicas(self) -> list[BarcastError]:
        """Take in each replica that is new or has come back. Returns what is wrong with the others."""
        self._checked_at = math.inf
        try:
            replicas = await self._runtime.replicas()
            self._hosted = {address: hosted for address, hosted in self._hosted.items() if hosted.trusted}
            faults = await asyncio.gather(
                *(self._take_in(a, r) for a, r in replicas.items() if a not in self._hosted)
            )
        finally:
            self._checked_at = monotonic()
        return [fault for fault in faults if fault]

    async def run(self, inputs: Tensors) -> Tensors:
        """On the least busy replica, then on the others if it fails: a second run can do no harm."""
        if monotonic() - self._checked_at > _LOOK_AGAIN_SECONDS:
            self._checked_at = math.inf
            self._checking = asyncio.create_task(self.check_replicas())
        usable = self._usable()
        self._turn = (self._turn + 1) % max(len(usable), 1)
        refusal = Refusal(Code.UNAVAILABLE, "Triton has gone away. Retry shortly.")
        for hosted in sorted(usable[self._turn :] + usable[: self._turn], key=lambda hosted: hosted.calls):
            try:
                if hosted.trusted:
                    return await hosted.run(inputs)
            except Refusal as failed:
                if failed.code == Code.DEADLINE:
                    raise
                refusal = failed
        raise refusal

    def _usable(self) -> list[HostedModel]:
        return [hosted for hosted in self._hosted.values() if hosted.trusted]

    async def _take_in(self, address: str, replica: Replica) -> BarcastError | None:
        try:
            self._hosted[address] = await replica.open(self._version, self._check)
        except BarcastError as fault:
            # While no replica serves, the catalogue reports it.
            if self.trusted and self._faults.get(address) != str(fault):
                self._faults[address] = str(fault)
                log.warning("Not using Triton at %s: %s", address, fault)
            return fault
        self._faults.pop(address, None)
        return None
