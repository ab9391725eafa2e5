"""What the forecaster asks of a runtime."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from numpy.typing import NDArray

from barcast.repository.versions import ModelVersion

Tensors = list[NDArray[Any]]
"""In the manifest's order, each with a leading batch axis."""

Run = Callable[[Tensors], Tensors | Awaitable[Tensors]]

Check = Callable[[Run], Awaitable[None]]
"""Raises BrokenModel unless the function that it is given reproduces the version's examples."""


class Network(Protocol):
    """One model version, checked and ready to run."""

    @property
    def concurrency(self) -> int:
        """How many batches are worth having under way at once."""
        ...

    @property
    def trusted(self) -> bool:
        """False once it must be loaded and checked again."""
        ...

    def run(self, inputs: Tensors) -> Tensors | Awaitable[Tensors]:
        """The outputs at once if that is quicker than waiting, else something to await.

        Raises Refusal where the runtime is down, full or late.
        """
        ...


class Runtime(Protocol):
    async def load(self, version: ModelVersion, check: Check) -> Network:
        """Puts every copy of the network through `check` before using it.

        Raises BrokenModel if the version cannot be trusted, and Refusal if the runtime is away.
        """
        ...

    async def close(self) -> None: ...
