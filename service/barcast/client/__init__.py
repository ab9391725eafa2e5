"""Call a running gateway from Python. docs/python-client.md is the manual."""

from barcast.client.asynchronous import AsyncClient, AsyncStream
from barcast.client.client import Client
from barcast.client.request import BatchItem, Options
from barcast.client.stream import Stream
from barcast.client.tables import BarsLike
from barcast.errors import Code, Refusal
from barcast.wire.replies import Answer, ModelInfo

__all__ = [
    "Answer",
    "AsyncClient",
    "AsyncStream",
    "BarsLike",
    "BatchItem",
    "Client",
    "Code",
    "ModelInfo",
    "Options",
    "Refusal",
    "Stream",
]
