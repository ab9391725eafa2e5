"""Which version of each model serves, kept in step with the repository's pointer files."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from barcast.errors import BarcastError, Code, Refusal
from barcast.repository.store import DEFAULT_MODEL, Store, open_version, unknown_model
from barcast.repository.versions import ModelVersion
from barcast.serving.lane import Lane

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
_PINNED_LANES = 8
"""Versions not in service that stay loaded for callers who name them."""


class Catalogue:
    def __init__(self, store: Store, new_lane: Callable[[ModelVersion], Lane]) -> None:
        self._store, self._new_lane = store, new_lane
        self.serving: dict[str, Lane] = {}
        self._pinned: dict[tuple[str, int], Lane] = {}
        self.faults: dict[str, str] = {}
        """Why the version that a model's pointer names is not serving."""

    @property
    def ready(self) -> bool:
        return any(lane.ready for lane in self.serving.values())

    def lane(self, name: str | None, number: int | None) -> Lane:
        name = name or DEFAULT_MODEL
        lane = self.serving.get(name)
        if lane is not None and number in (None, lane.version.number):
            return lane
        if lane is None and name not in self.faults:
            raise unknown_model(name, list(self.serving))
        if number is None:
            raise Refusal(Code.UNAVAILABLE, f"{name} cannot be loaded. The gateway's log says why.")
        lane = self._pinned.pop((name, number), None) or self._new_lane(self._store.open(name, number))
        self._pinned[name, number] = lane
        if len(self._pinned) > _PINNED_LANES:
            del self._pinned[next(iter(self._pinned))]
        return lane

    async def refresh(self) -> None:
        """Load, check, then swap. A replaced lane finishes its queue and is then collected."""
        wanted = await asyncio.to_thread(self._read_repository)
        for name in (self.serving.keys() | self.faults.keys()) - wanted.keys():
            self._replace(name, None)
        await asyncio.gather(*(self._follow(name, version) for name, version in wanted.items()))

    async def keep_fresh(self, then: Callable[[], Awaitable[None]]) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self.refresh()
            except Exception:
                log.exception("The repository could not be read. The loaded models go on serving.")
            await then()

    def _read_repository(self) -> dict[str, ModelVersion | BarcastError]:
        wanted: dict[str, ModelVersion | BarcastError] = {}
        for name, folder in self._store.folders().items():
            try:
                wanted[name] = open_version(folder)
            except BarcastError as error:
                wanted[name] = error
        return wanted

    async def _follow(self, name: str, version: ModelVersion | BarcastError) -> None:
        if isinstance(version, BarcastError):
            self._note_fault(name, version)
            return
        current = self.serving.get(name)
        lane = current if current is not None and current.version == version else self._new_lane(version)
        try:
            if not lane.ready:
                await lane.load()
                log.info("Serving %s", version)
        except BarcastError as error:
            # With nothing older to serve, a version whose runtime is away is listed, and refused per request.
            if current is None and isinstance(error, Refusal):
                self._replace(name, lane)
            self._note_fault(name, error)
            return
        if lane is not current:
            self._replace(name, lane)
        self.faults.pop(name, None)

    def _replace(self, name: str, lane: Lane | None) -> None:
        others = {other: kept for other, kept in self.serving.items() if other != name}
        self.serving = dict(sorted((others | ({name: lane} if lane else {})).items()))
        self._pinned = {key: pinned for key, pinned in self._pinned.items() if key[0] != name}
        self.faults.pop(name, None)

    def _note_fault(self, name: str, error: BarcastError) -> None:
        if self.faults.get(name) != str(error):
            log.error("%s: %s", name, error)
        self.faults[name] = str(error)
