"""What a recipe is given, and what it hands back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from barcast.market.bars import History
from barcast.market.inputs import InputSpec
from barcast.networks.base import Network
from barcast.repository.manifest import ActorTrade, FixedTrade, Scores, TrainedSymbol
from barcast.repository.versions import ModelVersion
from barcast.trading.costs import Costs
from barcast.training.checkpoints import Progress
from barcast.training.fit import Run
from barcast.training.splits import Dates, Split, split_by_time


class Source(NamedTuple):
    path: Path
    symbol: str
    clock: str | None
    reading: tuple[tuple[str, Any], ...] = ()
    """The file reader's options, by name."""


@dataclass(frozen=True)
class Task:
    sources: tuple[Source, ...]
    load: Callable[[Source], History]
    """Reads a bar file. A recipe for another kind of file reads `sources` itself, without `split`."""
    preset: str = "compact"
    dates: Dates = field(default_factory=Dates)
    costs: Costs = field(default_factory=Costs)
    run: Run = field(default_factory=Run)
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those of the recipe's OPTIONS that the user gave."""
    check_network: Callable[[Network], None] = lambda _network: None
    """Raises if the network could not be published. A slow recipe calls it before fitting."""

    @cached_property
    def split(self) -> Split:
        return split_by_time([self.load(source) for source in self.sources], self.dates)


class Assessment(NamedTuple):
    scores: Scores
    write_report: Callable[[Path], None]


@dataclass(frozen=True)
class Trained:
    network: Network
    progress: Progress
    description: str
    symbols: dict[str, TrainedSymbol]
    reads: InputSpec
    price: float
    """A typical close, for the manifest's examples."""
    trade: ActorTrade | FixedTrade | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    """For the manifest's `training`."""
    assess: Callable[[ModelVersion], Assessment] | None = None
    """Scores the staged version. By default, by a back-test over the task's test period."""
