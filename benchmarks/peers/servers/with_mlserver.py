"""Inference in the server's own process (parallel_workers=0), with no metrics, access log or gzip."""

import asyncio

import msgspec
import uvloop
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.types import InferenceResponse, ResponseOutput

from benchmarks.peers.servers import shared
from benchmarks.peers.servers.settings import BATCH, GRPC_PORT, HOST, PORT, WAIT_MS


class Forecast(MLModel):
    async def load(self):
        shared.model()
        return True

    async def predict(self, payload):
        queries, bars = payload.inputs
        windows = bars.data.root
        if bars.datatype == "FP64":
            width = bars.shape[1]
            windows = [shared.pack(windows[at : at + width]) for at in range(0, len(windows), width)]
        answers = shared.answer_all(zip(map(msgspec.json.decode, queries.data.root), windows, strict=True))
        output = ResponseOutput(
            name="answer", shape=[len(answers), 1], datatype="BYTES", data=list(map(shared.encode, answers))
        )
        return InferenceResponse(model_name=self.name, outputs=[output])


async def main():
    settings = Settings(
        host=HOST,
        http_port=PORT,
        grpc_port=GRPC_PORT,
        parallel_workers=0,
        debug=False,
        metrics_endpoint=None,
        gzip_enabled=False,
    )
    batching = {"max_batch_size": BATCH, "max_batch_time": WAIT_MS / 1000} if BATCH > 1 else {}
    await MLServer(settings).start([ModelSettings(name="forecast", implementation=Forecast, **batching)])


if __name__ == "__main__":
    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
    asyncio.run(main())
