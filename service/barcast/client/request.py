"""What a caller may ask, checked alike for both transports."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict

from barcast.client.tables import BarsLike, as_bars
from barcast.market.bars import Bars
from barcast.wire.requests import Account, Instrument, Position, Quote, parse_query


class Options(TypedDict, total=False):
    """A request's optional fields, as `wire.requests.Query` describes them. None is the same as absent."""

    model: str | None
    version: int | None
    request_id: str | None
    clock: str | None
    now: int | None
    allow_untrained_symbol: bool
    quote: Quote | Mapping[str, float] | None
    account: Account | Mapping[str, float] | None
    max_risk: float | None
    instrument: Instrument | Mapping[str, float] | None
    position: Position | Mapping[str, str | float] | None


class BatchItem(Options):
    symbol: str
    timeframe: str
    bars: BarsLike


class Request(NamedTuple):
    fields: dict[str, Any]
    """All but the bars, as plain values."""
    bars: Bars


def make_request(item: Mapping[str, Any]) -> Request:
    """Checked here, since protobuf would turn `version=0` or `model=""` into the default in silence."""
    fields = {name: value for name, value in item.items() if value is not None and name != "bars"}
    query = parse_query(fields)
    return Request(query.model_dump(exclude_none=True), as_bars(item.get("bars"), fields.get("clock")))
