"""What the gateway answers. A part that is not made is absent, never null: MQL5 reads null as 0."""

from typing import Annotated, Literal, NotRequired, cast

from pydantic import Field
from typing_extensions import TypedDict

from barcast.errors import Code, Refusal

Edge = Literal["shown", "unproven", "untested"]
Signal = Literal["buy", "sell", "flat"]
ReasonCode = Literal[
    "no_signal",
    "no_movement",
    "quote_moved",
    "levels_out_of_range",
    "below_min_lot",
    "not_enough_margin",
    "stop_widened",
    "take_widened",
    "lots_capped",
]

BAND_NAMES = ("p05", "p25", "close", "p75", "p95")
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


class Forecast(TypedDict, total=False):
    """Prices for the coming bars, nearest first. `close` is the median, and the bands are its quantiles."""

    close: list[float]
    p05: list[float]
    p25: list[float]
    p75: list[float]
    p95: list[float]
    bar_range: Annotated[list[float], Field(description="The expected high minus low.")]


class Trade(TypedDict):
    """What to do at the open of the coming bar."""

    signal: Annotated[Signal, Field(description="The model's wish. Close a position that is against it.")]
    action: Annotated[Literal["buy", "sell", "hold"], Field(description="`hold` means open nothing.")]
    risk: NotRequired[Annotated[float, Field(description="The share of equity to lose at the stop.")]]
    stop_distance: NotRequired[Annotated[float, Field(description="In price, from the entry.")]]
    take_distance: NotRequired[float]
    stop_loss: NotRequired[float]
    take_profit: NotRequired[float]
    lots: NotRequired[Annotated[float, Field(description="The total. Needs `account` and `instrument`.")]]
    reason_code: NotRequired[ReasonCode]
    reason: NotRequired[Annotated[str, Field(description="Why `hold`, or what was adjusted.")]]
    actor: NotRequired[
        Annotated[list[float], Field(description="Risk share, take and stop: buy, then sell.")]
    ]


class Answer(TypedDict):
    """A pure function of the request and the model version."""

    id: Annotated[str, Field(description="A digest of the model version and the inputs used.")]
    request_id: NotRequired[str]
    model: str
    version: int
    symbol: str
    timeframe: str
    bar_time: Annotated[int, Field(description="The time of the last bar, as sent.")]
    edge: Annotated[Edge, Field(description="Whether the model made money on this symbol's test period.")]
    forecast: NotRequired[Forecast]
    probability_up: NotRequired[float]
    pattern_probability: NotRequired[float]
    trade: NotRequired[Trade]


class Error(TypedDict):
    code: Code
    message: str


class Failure(TypedDict):
    """A request that got no answer."""

    error: Error
    request_id: NotRequired[str]


Reply = Answer | Failure


class BatchReply(TypedDict):
    results: list[Reply]


class ModelInfo(TypedDict):
    name: str
    version: int
    family: str
    description: str
    symbols: list[str]
    timeframe: str
    bars_needed: int
    needs_volume: bool
    edge: Annotated[dict[str, Edge], Field(description="By symbol.")]


class ModelList(TypedDict):
    models: list[ModelInfo]


def error_of(reply: Reply) -> Error | None:
    return cast(Failure, reply).get("error")


def failure(refusal: Refusal, request_id: str | None = None) -> Failure:
    reply: Failure = {"error": {"code": refusal.code, "message": refusal.message}}
    if request_id is not None:
        reply["request_id"] = request_id
    return reply
