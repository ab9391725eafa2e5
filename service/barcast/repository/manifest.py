"""The stored description of a model version, and of its scores. docs/repository.md gives the format."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from barcast.market.inputs import InputSpec
from barcast.wire.replies import Edge

FORMAT_VERSION = 1

MANIFEST_FILE = "manifest.json"
ONNX_FILE = "model.onnx"
WEIGHTS_FILE = "weights.safetensors"
EXAMPLES_FILE = "examples.json"

InputRole = Literal["features", "times", "position"]
"""features `[window, features]`; times `[window]`, int64 seconds on the model's clock;
position `[3]`, as `trading.actions.position_state` makes it."""

OutputRole = Literal["bands", "bar_range", "actor", "close", "probability_up", "pattern_probability"]
"""bands `[5, horizon]`, the close's quantiles less the last close, in ATRs; bar_range `[horizon]`, in ATRs;
actor `[6]`; close `[horizon]`, in price; each probability `[1]`."""


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Tensor(_Stored):
    role: InputRole | OutputRole
    name: str
    """In the ONNX file and in Triton: `role__position`, the form that Triton's PyTorch backend needs."""
    dtype: Literal["float32", "float64", "int64"]
    shape: tuple[int, ...]
    """Without the batch axis."""


class ActorTrade(_Stored):
    """The trade comes from the `actor` output."""

    kind: Literal["actor"] = "actor"
    max_stop_atr: float = Field(gt=0)
    max_take_atr: float = Field(gt=0)
    least_share: float = Field(ge=0)
    """A net risk share below this is flat."""


class FixedTrade(_Stored):
    """The side comes from `probability_up`, and the distances, in price, never change."""

    kind: Literal["fixed"] = "fixed"
    stop_distance: float = Field(gt=0)
    take_distance: float = Field(gt=0)


class TrainedSymbol(_Stored):
    """Times are on the model's clock."""

    first_time: int
    validation_time: int
    """The first bar of the validation period. Weights were fitted to earlier bars only."""
    last_time: int
    """The last bar that fitting or validation saw."""
    sunday_bars: bool


class UsualInputs(_Stored):
    """One symbol's training windows, summed up as `live.drift` does. Each is `[features, statistics]`."""

    low: list[list[float]]
    median: list[list[float]]
    high: list[list[float]]


class Manifest(_Stored):
    format_version: Literal[1] = 1
    family: str
    description: str
    symbols: dict[str, TrainedSymbol] = Field(min_length=1)
    """By name, in upper case."""
    reads: InputSpec
    bars_needed: int
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    trade: Annotated[ActorTrade | FixedTrade, Field(discriminator="kind")] | None = None
    usual_inputs: dict[str, UsualInputs] = {}
    """By symbol. Drift is not measured for a symbol that has none."""
    network: dict[str, Any] = {}
    """The sizes that rebuild the family's PyTorch module for the stored weights."""
    training: dict[str, Any] = {}
    """How it was trained. Serving does not read this."""
    losses: dict[str, list[float]] = {}
    """Curves by name, one value an epoch."""
    checksums: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], str] = {}
    """SHA-256 of every other file in the version's folder."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.bars_needed != self.reads.bars_needed:
            raise ValueError(f"bars_needed is {self.bars_needed}; its features need {self.reads.bars_needed}")
        needed = self.trade and ("actor" if self.trade.kind == "actor" else "probability_up")
        if needed and needed not in {tensor.role for tensor in self.outputs}:
            raise ValueError(f"its trade needs an output with the role {needed}")
        return self


class Example(_Stored):
    """Generated bars and what the network must make of them, checked whenever a version is loaded."""

    bars: list[list[float]]
    position: tuple[float, float, float]
    outputs: dict[OutputRole, list[float]]
    """Flattened."""


class SymbolScore(_Stored):
    edge: Edge
    reason: str
    first_time: int
    last_time: int
    figures: dict[str, float] = {}


class Scores(_Stored):
    """A version's results on bars that it was not fitted on."""

    format_version: Literal[1] = 1
    symbols: dict[str, SymbolScore] = {}
