"""JSON bodies, as MQL5 really sends them and as it can safely read them."""

import json
import re
from collections.abc import Sized
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pydantic_core
import simdjson

from barcast.errors import Code, Refusal
from barcast.market.bars import Bars, Floats
from barcast.wire.requests import MAX_BATCH, Message, Rate
from barcast.wire.rows import ROW_WIDTHS, bars_from_lists, bars_from_table, check_count

_MOST_FIELDS = 64
"""Far more than a request has. Looking a key up in a simdjson object scans the keys before it."""

_RATE: Any = msgspec.defstruct(
    "Rate",
    [
        (name, float) if field.is_required() else (name, float, np.nan)
        for name, field in Rate.model_fields.items()
    ],
    forbid_unknown_fields=True,
    gc=False,
)
_RATES = msgspec.json.Decoder(list[_RATE])

_STRING_OR_NON_NUMBER = re.compile(
    r'("(?:[^"\\]|\\.)*+"?)|[-+]?(?:nan(?:\(\w{0,9}\))?|inf(?:inity)?|1\.#\w+)', re.IGNORECASE
)


def encode(reply: Any) -> bytes:
    """ASCII, so that it reads the same in every Windows code page."""
    return pydantic_core.to_json(reply, ensure_ascii=True)


def decode_request(body: bytes) -> Message:
    return _message(_parse(body))


def decode_batch(body: bytes) -> list[Message]:
    members = _members(_parse(body))
    requests = members.pop("requests", None)
    if members or not isinstance(requests, list | simdjson.Array):
        raise Refusal(Code.BAD_FIELD, 'A batch is {"requests": [...]}, with no other field.')
    if len(requests) > MAX_BATCH:
        raise Refusal(
            Code.TOO_LARGE, f"The batch has {len(requests)} requests, and the limit is {MAX_BATCH}."
        )
    return [_message(request) for request in requests]


def _parse(body: bytes) -> Any:
    # StringToCharArray copies the NUL, and leaves behind it whatever a reused array held before.
    body = body.partition(b"\0")[0]
    try:
        return simdjson.Parser().parse(body)
    except (ValueError, RuntimeError):
        return _parse_faulty(body)


def _parse_faulty(body: bytes) -> Any:
    """Read MQL5's spellings of NaN and infinity, so that the refusal can name the bar that holds one."""
    try:
        text = _STRING_OR_NON_NUMBER.sub(lambda found: found[1] or "NaN", body.decode("utf-8-sig"))
        parsed = json.loads(
            text, parse_int=float, object_pairs_hook=lambda pairs: _unique(dict(pairs), pairs)
        )
        json.dumps(parsed, ensure_ascii=False).encode()  # an escaped half of a surrogate pair is no text
    except UnicodeError:
        raise Refusal(
            Code.BAD_ENCODING, "The body is not UTF-8. In MQL5, pass CP_UTF8 to StringToCharArray."
        ) from None
    except ValueError as error:
        raise Refusal(Code.BAD_JSON, f"The body is not JSON: {error}.") from None
    except RecursionError:
        raise Refusal(Code.BAD_JSON, "The body is nested too deeply.") from None
    return parsed


def _members(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict | simdjson.Object):
        raise Refusal(Code.BAD_JSON, "A request is a JSON object, with symbol, timeframe and bars.")
    if len(value) > _MOST_FIELDS:
        raise Refusal(
            Code.BAD_FIELD, f"The request has {len(value)} fields; /docs lists the ones it may have."
        )
    try:
        members = {key: value[key] for key in value}
    except KeyError:
        raise Refusal(Code.BAD_FIELD, "A field's name holds a NUL.") from None
    return _unique(members, value)


def _unique(members: dict[str, Any], sent: Sized) -> dict[str, Any]:
    if len(members) != len(sent):
        raise Refusal(Code.BAD_JSON, "A field appears twice in the request.")
    return members


def _message(request: Any) -> Message:
    fields: dict[str, Any] = {}
    try:
        members = _members(request)
        bars = members.pop("bars", None)
        fields = {key: _plain(value) for key, value in members.items()}
        return Message(fields, _bars(bars))
    except Refusal as refusal:
        return Message(fields, refusal.with_traceback(None))


def _plain(value: Any) -> Any:
    if isinstance(value, simdjson.Object):
        return _unique(value.as_dict(), value)
    return value.as_list() if isinstance(value, simdjson.Array) else value


def _bars(bars: Any) -> Bars:
    """Sound bars go straight into an array. Any others are made into lists, where the fault can be named."""
    if isinstance(bars, simdjson.Array) and len(bars):
        check_count(len(bars))
        table = _table_of_rows(bars) if isinstance(bars[0], simdjson.Array) else _table_of_objects(bars)
        if table is not None:
            return bars_from_table(table)
    return bars_from_lists(_plain(bars))


def _table_of_rows(rows: Any) -> Floats | None:
    """simdjson flattens the rows.

    A short row that a long one makes up for thus puts a price in the time column, which validation refuses.
    """
    try:
        values = np.frombuffer(rows.as_buffer(of_type="d"))
    except TypeError:
        return None
    count, width = len(rows), len(rows[0])
    return values.reshape(count, width) if width in ROW_WIDTHS and len(values) == count * width else None


def _table_of_objects(objects: Any) -> Floats | None:
    try:
        rates = _RATES.decode(objects.mini)
    except msgspec.DecodeError:
        return None
    values = chain.from_iterable(map(msgspec.structs.astuple, rates))
    table = np.fromiter(values, np.float64, len(rates) * len(Rate.model_fields)).reshape(len(rates), -1)
    absent = np.isnan(table)
    if (absent != absent[0]).any():
        return None
    table[absent] = 0
    return table
