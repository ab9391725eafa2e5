"""Between protobuf messages and the fields that they share with JSON."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message import Message as Protobuf

from barcast.errors import Code, Refusal
from barcast.market.bars import FIELDS, Bars
from barcast.wire import forecast_pb2
from barcast.wire.requests import Message
from barcast.wire.rows import bars_from_table, check_count

_PACKED = np.dtype("<f8")
_bar_values = attrgetter(*FIELDS)


def to_fields(message: Protobuf) -> dict[str, Any]:
    """The fields that are set. Unlike json_format, it leaves 64-bit integers as numbers."""
    fields = {}
    for field, value in message.ListFields():
        name, convert = _reading(field)
        fields[name] = convert(value) if convert else value
    return fields


@cache
def _reading(field: FieldDescriptor) -> tuple[str, Callable[[Any], Any] | None]:
    """Asking a descriptor takes longer than reading the value."""
    kind = field.message_type
    if kind is None:
        return field.name, list if field.is_repeated else None
    if not field.is_repeated:
        return field.name, to_fields
    if kind.GetOptions().map_entry:
        return field.name, dict
    return field.name, None if field.name == "bars" else lambda items: list(map(to_fields, items))


def pack_bars(bars: Bars) -> bytes:
    return bars.data.T.astype(_PACKED).tobytes()


def decode_request(serialised: bytes, check_room: Callable[[dict[str, Any]], None]) -> Message:
    """`check_room` may refuse it by its other fields, which saves reading the bars: most of the work."""
    try:
        fields = to_fields(forecast_pb2.ForecastRequest.FromString(serialised))
    except DecodeError:
        return Message({}, Refusal(Code.BAD_FIELD, "The message is not a barcast.v1.ForecastRequest."))
    bars, packed = fields.pop("bars", ()), fields.pop("packed_bars", b"")
    try:
        check_room(fields)
        return Message(fields, _bars(bars, packed))
    except Refusal as refusal:
        return Message(fields, refusal.with_traceback(None))


def _bars(bars: Sequence[forecast_pb2.Bar], packed: bytes) -> Bars:
    packed_count, left_over = divmod(len(packed), len(FIELDS) * _PACKED.itemsize)
    check_count(len(bars) or packed_count)
    if not packed:
        values = np.fromiter(chain.from_iterable(map(_bar_values, bars)), np.float64)
    elif bars or left_over:
        raise Refusal(
            Code.BAD_FIELD, "packed_bars takes the place of bars, and holds whole rows of 48 bytes."
        )
    else:
        values = np.frombuffer(packed, _PACKED)
    return bars_from_table(values.reshape(-1, len(FIELDS)))
