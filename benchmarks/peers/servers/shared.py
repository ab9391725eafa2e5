"""The work that every server does: barcast's own checks, features, ONNX session and order."""

import struct
from functools import cache

import msgspec
import numpy as np

from barcast.errors import Refusal
from barcast.market.bars import FIELDS
from barcast.repository.store import STARTER_MODELS, Store
from barcast.serving.local import LocalModel
from barcast.wire.requests import parse_query
from barcast.wire.rows import bars_from_table

MODEL = "samformer"

encode = msgspec.json.encode


@cache
def model():
    return LocalModel(Store(STARTER_MODELS).open(MODEL))


def pack(numbers):
    """The quickest way from a list to an array's bytes: np.array takes several times as long."""
    return struct.pack(f"{len(numbers)}d", *numbers)


def answer_all(requests):
    """For pairs of a request's fields and its bars, row after row, as float64 bytes."""
    local = model()
    jobs = [
        local.pipeline.admit(
            parse_query(fields), bars_from_table(np.frombuffer(bars).reshape(-1, len(FIELDS)))
        )
        for fields, bars in requests
    ]
    answers = local.answer_all(jobs)
    for answer in answers:
        if isinstance(answer, Refusal):
            raise answer
    return answers
