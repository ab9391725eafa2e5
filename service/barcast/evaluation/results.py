"""What an evaluation finds. A part that the model does not make is None or empty."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from barcast.evaluation.bands import BandScore
from barcast.evaluation.classes import Confusion
from barcast.evaluation.importance import Importance
from barcast.evaluation.verdict import Verdict
from barcast.market.bars import Floats
from barcast.repository.manifest import SymbolScore
from barcast.trading.broker import Ledger, Terms

MODEL = "This model"
"""The key of the model's own row in each comparison."""


class Run(NamedTuple):
    """One strategy's trading."""

    ledger: Ledger
    figures: dict[str, float]


class Sweep(NamedTuple):
    """The model's trades on its validation period, with their stops and takes scaled."""

    first_time: int
    last_time: int
    figures: dict[tuple[float, float], dict[str, float]]
    """By the stop's factor and the take's."""


class Trading(NamedTuple):
    terms: Terms
    times: Floats
    runs: dict[str, Run]
    sweep: Sweep | str
    """Or why there is none."""


class Fan(NamedTuple):
    """One forecast, with the closes around it."""

    time: int
    before: Floats
    after: Floats
    bands: Floats


@dataclass(frozen=True)
class Evaluation:
    """One model version on one symbol. Times are on `clock`."""

    symbol: str
    clock: str
    first_time: int
    last_time: int
    count: int
    """Of bars or labelled windows."""
    verdict: Verdict
    trained_on: bool = False
    notes: list[str] = field(default_factory=list)
    """What a reader must know before trusting the figures."""
    refused: dict[str, int] = field(default_factory=dict)
    trading: Trading | None = None
    bands: dict[str, dict[int, BandScore]] = field(default_factory=dict)
    fans: list[Fan] = field(default_factory=list)
    errors: dict[str, dict[str, float]] = field(default_factory=dict)
    """Of the coming close."""
    directions: dict[str, Confusion] = field(default_factory=dict)
    patterns: dict[str, Confusion] = field(default_factory=dict)
    pattern_probabilities: Floats | None = None
    importance: Importance | None = None

    def figures(self) -> dict[str, dict[str, float]]:
        """Every number that the model and each baseline has, by name."""
        found: defaultdict[str, dict[str, float]] = defaultdict(dict, {MODEL: {"count": self.count}})
        for name, run in self.trading.runs.items() if self.trading else ():
            found[name] |= run.figures
        for name, scores in self.bands.items():
            for ahead, band in scores.items():
                found[name] |= {f"pinball_{ahead}": band.pinball, f"coverage_{ahead}": band.coverage}
        for name, errors in self.errors.items():
            found[name] |= errors
        for name, confusion in (self.directions or self.patterns).items():
            found[name] |= confusion.figures()
        if self.pattern_probabilities is not None:
            found[MODEL]["patterns_found"] = int((self.pattern_probabilities > 0.5).sum())
        return dict(found)

    def score(self) -> SymbolScore:
        """The verdict and the model's own figures, to store beside the version."""
        return SymbolScore(
            edge=self.verdict.edge,
            reason=self.verdict.reason,
            first_time=self.first_time,
            last_time=self.last_time,
            figures={name: float(f"{value:.8g}") for name, value in self.figures()[MODEL].items()},
        )
