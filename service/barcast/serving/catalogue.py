"""Which version of each model serves, and which runs in shadow, in step with the pointer files."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, get_args

from barcast.errors import BarcastError, Code, Refusal
from barcast.repository.store import DEFAULT_MODEL, Store, open_version, read_pointer, unknown_model
from barcast.repository.versions import ModelVersion
from barcast.serving.attempts import Attempts
from barcast.serving.lane import Lane
from barcast.serving.local import LocalModel
from barcast.serving.metrics import Metrics, Role
from barcast.serving.recorder import Recorder

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
_PINNED_LANES = 8
"""Versions not in service that stay loaded for callers who name them."""


class _Chosen(NamedTuple):
    """What a model's pointer names."""

    serving: ModelVersion | BarcastError
    shadow: ModelVersion | BarcastError | None = None
    earlier: int | None = None


class Catalogue:
    def __init__(
        self,
        store: Store,
        new_lane: Callable[[ModelVersion], Lane],
        aliases: Mapping[str, str],
        metrics: Metrics,
        recorder: Recorder | None,
    ) -> None:
        self._store, self._new_lane, self._aliases = store, new_lane, aliases
        self._metrics, self._recorder = metrics, recorder
        self.serving: dict[str, Lane] = {}
        self._shadows = recorder.shadows.models if recorder else {}
        self._pinned: dict[tuple[str, int], Lane] = {}
        self._attempts = Attempts()
        self._has_served: set[str] = set()
        self._ever_listed: set[str] = set()

    @property
    def ready(self) -> bool:
        return any(lane.ready for lane in self.serving.values())

    @property
    def faults(self) -> Mapping[tuple[str, Role], str]:
        return self._attempts.faults

    def in_service(self, name: str | None, number: int | None) -> Lane | None:
        lane = self.serving.get(name or DEFAULT_MODEL)
        return lane if lane and number in (None, lane.version.number) else None

    def lane(self, name: str | None, number: int | None) -> Lane:
        if lane := self.in_service(name, number):
            return lane
        name = name or DEFAULT_MODEL
        if name not in self.serving and (name, "serving") not in self.faults:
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
        for name in self._ever_listed - wanted.keys():
            self._replace(name, None)
            self._shadows.pop(name, None)
            self._attempts.forget(name, *get_args(Role))
        self._ever_listed |= wanted.keys()
        await asyncio.gather(*(self._follow(name, chosen) for name, chosen in wanted.items()))
        self._report()

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self.refresh()
            except Exception:
                log.exception("The repository could not be read. The loaded models go on serving.")

    def _read_repository(self) -> dict[str, _Chosen]:
        return {name: _read_choice(folder) for name, folder in self._store.folders().items()}

    async def _follow(self, name: str, chosen: _Chosen) -> None:
        await self._attempts.make(name, "serving", chosen.serving, self._serve)
        if name not in self._has_served and chosen.earlier:
            # A gateway that ran all along would have kept the earlier version, and a restart must agree.
            with contextlib.suppress(BarcastError):
                await self._serve(self._store.open(name, chosen.earlier), listed_if_away=False)
        if chosen.shadow is None:
            self._shadows.pop(name, None)
            self._attempts.forget(name, "shadow")
        else:
            await self._attempts.make(name, "shadow", chosen.shadow, self._shadow)

    async def _serve(self, version: ModelVersion, listed_if_away: bool = True) -> None:
        current = self.serving.get(version.name)
        lane = current if current is not None and current.version == version else self._new_lane(version)
        if not lane.ready:
            try:
                await lane.load()
            except BarcastError as fault:
                if (
                    current
                    and current.version.number == version.number
                    and current.version.folder != version.folder
                ):
                    # Triton has one place for both, as when a user's model takes a starter's name.
                    self._replace(version.name, current := None)
                # With nothing older to serve, it is listed, and refused per request until its runtime is up.
                if isinstance(fault, Refusal) and current is None and listed_if_away:
                    self._replace(version.name, lane)
                raise
            log.info("Serving %s", version, extra={"model": version.name, "version": version.number})
        self._has_served.add(version.name)
        if lane is not current:
            self._replace(version.name, lane)

    async def _shadow(self, version: ModelVersion) -> None:
        if self._recorder is None:
            raise BarcastError(
                f"{version} cannot run in shadow, as its scores need the journal, which is off."
            )
        current = self._shadows.get(version.name)
        if current is None or current.pipeline.version != version:
            self._shadows.pop(version.name, None)
            self._shadows[version.name] = await asyncio.to_thread(LocalModel, version, self._aliases)
            log.info(
                "Running %s in shadow", version, extra={"model": version.name, "version": version.number}
            )

    def _replace(self, name: str, lane: Lane | None) -> None:
        if lane:
            lane.in_service = True
        others = {other: kept for other, kept in self.serving.items() if other != name}
        self.serving = dict(sorted((others | ({name: lane} if lane else {})).items()))
        self._pinned = {key: pinned for key, pinned in self._pinned.items() if key[0] != name}

    def _report(self) -> None:
        loaded: dict[tuple[str, Role], ModelVersion] = {
            (name, "serving"): lane.version for name, lane in self.serving.items() if lane.ready
        }
        loaded |= {(name, "shadow"): model.pipeline.version for name, model in self._shadows.items()}
        if self._recorder:
            self._recorder.loaded = loaded
        for name in self._ever_listed:
            for role in get_args(Role):
                version = loaded.get((name, role))
                self._metrics.version(name, role).set(version.number if version else 0)
                self._metrics.model_fault(name, role).set((name, role) in self.faults)
            own, lane = self._metrics.model(name), self.serving.get(name)
            self._metrics.queue_depth(name).set(own.deepest_queue)
            own.deepest_queue = lane.queued if lane else 0


def _read_choice(folder: Path) -> _Chosen:
    def opened(number: int) -> ModelVersion | BarcastError:
        try:
            return open_version(folder, number)
        except BarcastError as error:
            return error

    try:
        pointer = read_pointer(folder)
    except BarcastError as error:
        return _Chosen(error)
    shadow = opened(pointer.shadow) if pointer.shadow else None
    return _Chosen(opened(pointer.version), shadow, pointer.earlier[-1] if pointer.earlier else None)
