"""The ways into each server: a protocol and a body format. Bodies are made before any timing."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain

import msgspec
from tritonclient.grpc import service_pb2

from barcast.wire import forecast_pb2
from barcast.wire.protobuf import to_fields
from benchmarks.load import as_body, run_load
from benchmarks.peers.grpc_load import run_stream, run_unary
from benchmarks.peers.servers.shared import pack
from tests.support.gateway import as_protobuf

STREAM_SYMBOLS = 128


@dataclass(frozen=True)
class Door:
    name: str
    send: Callable
    """Takes a port, `clients` and `seconds`, and gives a Load."""
    read: Callable = json.loads
    """From a reply to the answer in it."""
    grpc: bool = False

    def load(self, server, clients, seconds):
        return self.send(
            server.grpc_port if self.grpc else server.http_port, clients=clients, seconds=seconds
        )


def split(request):
    """Its other fields, and its bars as one flat list, which decodes more quickly than rows."""
    return {k: v for k, v in request.items() if k != "bars"}, list(chain.from_iterable(request["bars"]))


def rest_door(requests):
    return Door("JSON rows", partial(run_load, bodies=[as_body(request) for request in requests]))


def stream_door(requests):
    """Each symbol starts at a window of its own, and then moves on by one bar a message."""
    starts = range(0, 5 * STREAM_SYMBOLS, 5)
    # Protobuf messages that are joined are merged, and the later symbol wins.
    names = [as_protobuf({"symbol": f"EURUSD.{start}"}).SerializeToString() for start in starts]
    news = [
        as_protobuf(r | {"bars": r["bars"][-1:], "after_time": r["bars"][-2][0]}).SerializeToString()
        for r in requests
    ]
    symbols = list(zip(starts, names, strict=True))
    send = partial(
        run_stream,
        opening=[as_protobuf(requests[start]).SerializeToString() + name for start, name in symbols],
        messages=[
            news[at + step] + name for step in range(1, len(news) - starts[-1]) for at, name in symbols
        ],
        path="/barcast.v1.ForecastService/StreamForecasts",
    )
    return Door("gRPC stream", send, lambda r: to_fields(forecast_pb2.ForecastResponse.FromString(r)), True)


def peer_doors(requests):
    """By peer."""
    pairs = [split(request) for request in requests]
    flat = [as_body({"query": query, "bars": bars}) for query, bars in pairs]
    plain = Door("flat JSON", partial(run_load, bodies=flat))
    packed = [msgspec.msgpack.encode({"query": query, "bars": pack(bars)}) for query, bars in pairs]
    return {
        "mosec": [
            plain,
            Door(
                "msgpack, binary bars",
                partial(run_load, bodies=packed, path="/msgpack", media="application/msgpack"),
                msgspec.msgpack.decode,
            ),
        ],
        "mlserver": [
            Door(
                "flat JSON tensor",
                partial(run_load, bodies=[_tensors(*p) for p in pairs], path="/v2/models/forecast/infer"),
                lambda reply: json.loads(json.loads(reply)["outputs"][0]["data"][0]),
            ),
            Door(
                "gRPC, binary bars",
                partial(
                    run_unary,
                    messages=[_infer_request(*pair) for pair in pairs],
                    path="/inference.GRPCInferenceService/ModelInfer",
                ),
                lambda reply: json.loads(
                    service_pb2.ModelInferResponse.FromString(reply).outputs[0].contents.bytes_contents[0]
                ),
                grpc=True,
            ),
        ],
        "litserve": [plain],
        "bentoml": [
            Door(
                "flat JSON",
                partial(run_load, bodies=[b'{"requests":[%s]}' % body for body in flat]),
                lambda reply: json.loads(reply)[0],
            )
        ],
        "fastapi": [plain],
    }


def _tensors(query, bars):
    inputs = [
        {"name": "query", "shape": [1, 1], "datatype": "BYTES", "data": [as_body(query).decode()]},
        {"name": "bars", "shape": [1, len(bars)], "datatype": "FP64", "data": bars},
    ]
    return as_body({"inputs": inputs})


def _infer_request(query, bars):
    """MLServer turns an FP64 tensor into Python floats, even a raw one, but passes bytes through."""
    inputs = [
        {"name": name, "shape": [1, 1], "datatype": "BYTES", "contents": {"bytes_contents": [content]}}
        for name, content in (("query", as_body(query)), ("bars", pack(bars)))
    ]
    return service_pb2.ModelInferRequest(model_name="forecast", inputs=inputs).SerializeToString()
