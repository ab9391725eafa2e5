"""One stage, since a second would only add a hop on one core. A route for each body format."""

import msgspec
from mosec import Runtime, Server, Worker

from benchmarks.peers.servers import shared
from benchmarks.peers.servers.settings import BATCH, WAIT_MS


class Numbers(msgspec.Struct, gc=False):
    query: dict
    bars: list[float]


class Packed(msgspec.Struct, gc=False):
    query: dict
    bars: bytes


class Json(Worker):
    decoder = msgspec.json.Decoder(Numbers)

    def __init__(self):
        super().__init__()
        shared.model()

    def deserialize(self, data):
        request = self.decoder.decode(data)
        return request.query, shared.pack(request.bars)

    def forward(self, data):
        return shared.answer_all(data) if BATCH > 1 else shared.answer_all([data])[0]

    def serialize(self, data):
        return shared.encode(data)


class Msgpack(Json):
    decoder = msgspec.msgpack.Decoder(Packed)
    resp_mime_type = "application/msgpack"

    def deserialize(self, data):
        request = self.decoder.decode(data)
        return request.query, request.bars

    def serialize(self, data):
        return msgspec.msgpack.encode(data)


if __name__ == "__main__":
    server = Server()
    server.register_runtime(
        {
            path: [Runtime(worker, max_batch_size=BATCH, max_wait_time=WAIT_MS, timeout=30)]
            for path, worker in (("/forecast", Json), ("/msgpack", Msgpack))
        }
    )
    server.run()
