"""Read a body that simdjson would not, or say why not. No step makes a Python object of each value."""

import re
from typing import Any

import msgspec
import numpy as np
import simdjson

from barcast.errors import Code, Refusal

MAX_NON_NUMBERS = 100_000
"""In one body. Each takes a turn of a Python loop."""

_BOM = b"\xef\xbb\xbf"
_NOT_UTF8 = "The body is not UTF-8. In MQL5, pass CP_UTF8 to StringToCharArray."
_TOO_DEEP = "The body is nested too deeply."

_SHAPES = bytes.maketrans(b"123456789+ENAIF[]{}:,\t\r\n", b"0000000000enaif         ")
_SUSPECTS = (b"nan", b"inf", b"e000", b" " + b"0" * 20, b"-" + b"0" * 19)
"""As _SHAPES spells them. Every _NON_NUMBER holds one of these, or a #."""
_NON_NUMBER = re.compile(
    rb"[-+]?(?:nan(?:\(\w{0,9}\))?|inf(?:inity)?|1\.#\w++|\d++(?:\.\d++)?(?:e\+?\d++)?)", re.IGNORECASE
)
_ESCAPED_SURROGATE = re.compile(
    rb"(?:[^\\]++|\\ud[89ab]..\\ud[c-f]..|\\(?!ud[89a-f]).)*+\\ud[89a-f]", re.IGNORECASE
)


def parse_faulty(body: bytes) -> Any:
    """A NaN or an infinity, as MQL5 spells them, is read as `{}`.

    No field takes that, so its request alone is refused, by the name of the bar or field that held it.
    """
    try:
        body.decode()
    except UnicodeError:
        raise Refusal(Code.BAD_ENCODING, _NOT_UTF8) from None
    mended = _without_non_numbers(body.removeprefix(_BOM))
    try:
        return simdjson.Parser().parse(mended)
    except (ValueError, RuntimeError) as error:
        cause = str(error)
    if cause.startswith("DEPTH_ERROR"):
        raise Refusal(Code.BAD_JSON, _TOO_DEEP)
    if cause.startswith("STRING_ERROR") and _ESCAPED_SURROGATE.match(mended):
        raise Refusal(Code.BAD_ENCODING, _NOT_UTF8)
    try:
        msgspec.json.decode(mended, type=msgspec.Raw)  # unlike simdjson, it says where
    except msgspec.DecodeError as error:
        cause = str(error).removeprefix("JSON is malformed: ")
    except RecursionError:
        raise Refusal(Code.BAD_JSON, _TOO_DEEP) from None
    raise Refusal(Code.BAD_JSON, f"The body is not JSON: {cause}.")


def _without_non_numbers(body: bytes) -> bytes:
    """Of the same length, so that a later fault keeps its place."""
    marked, mended, parser, end = _mark_suspects(body), bytearray(body), simdjson.Parser(), 0
    for _ in range(MAX_NON_NUMBERS + 1):
        if (mark := marked.find(b"#", end)) < 0:
            return bytes(mended)
        start, end = marked.rfind(b" ", 0, mark) + 1, marked.find(b" ", mark)
        if _NON_NUMBER.fullmatch(word := body[start:end]):
            try:
                parser.parse(word)
            except (ValueError, RuntimeError):
                mended[start:end] = b"{}".ljust(len(word))
    raise Refusal(
        Code.TOO_LARGE,
        f"The body holds over {MAX_NON_NUMBERS} NaNs, infinities or huge numbers. Check the feed.",
    )


def _mark_suspects(body: bytes) -> bytes:
    """Byte for byte, with strings and punctuation as spaces, a # in each suspect word, and a last space."""
    unescaped = body.replace(b"\\\\", b"__").replace(b'\\"', b"__") + b" "
    shapes = np.frombuffer(unescaped.translate(_SHAPES), np.uint8)
    quotes = shapes == ord('"')
    marked = np.where(np.logical_xor.accumulate(quotes) | quotes, np.uint8(ord(" ")), shapes).tobytes()
    for suspect in _SUSPECTS:
        marked = marked.replace(suspect, suspect[:-1] + b"#")
    return marked
