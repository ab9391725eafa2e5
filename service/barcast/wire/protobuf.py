"""Between protobuf messages and the fields that they share with JSON."""

from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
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
        if field.message_type is None:
            fields[field.name] = list(value) if field.is_repeated else value
        elif not field.is_repeated:
            fields[field.name] = to_fields(value)
        elif field.message_type.GetOptions().map_entry:
            fields[field.name] = dict(value)
        elif field.name != "bars":
            fields[field.name] = [to_fields(item) for item in value]
    return fields


def pack_bars(bars: Bars) -> bytes:
    return bars.data.T.astype(_PACKED).tobytes()


def decode_request(request: forecast_pb2.ForecastRequest) -> Message:
    fields = to_fields(request)
    packed = fields.pop("packed_bars", b"")
    try:
        return Message(fields, _bars(request, packed))
    except Refusal as refusal:
        return Message(fields, refusal)


def _bars(request: forecast_pb2.ForecastRequest, packed: bytes) -> Bars:
    if not packed:
        check_count(len(request.bars))
        values = np.fromiter(chain.from_iterable(map(_bar_values, request.bars)), np.float64)
    elif request.bars or len(packed) % (len(FIELDS) * _PACKED.itemsize):
        raise Refusal(
            Code.BAD_FIELD, "packed_bars takes the place of bars, and holds whole rows of 48 bytes."
        )
    else:
        values = np.frombuffer(packed, _PACKED)
    return bars_from_table(values.reshape(-1, len(FIELDS)))
