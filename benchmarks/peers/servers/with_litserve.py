"""With the ZeroMQ queue, and the request's timeout check and the access log off."""

import litserve
from fastapi import Response

from benchmarks.peers.servers import shared
from benchmarks.peers.servers.settings import BATCH, HOST, PORT, WAIT_MS


class Forecast(litserve.LitAPI):
    def setup(self, device):
        shared.model()

    def decode_request(self, request):
        return request["query"], shared.pack(request["bars"])

    def batch(self, inputs):
        return inputs

    def predict(self, x):
        return shared.answer_all(x) if BATCH > 1 else shared.answer_all([x])[0]

    def encode_response(self, output):
        return Response(shared.encode(output), media_type="application/json")


if __name__ == "__main__":
    api = Forecast(
        max_batch_size=BATCH, batch_timeout=WAIT_MS / 1000 if BATCH > 1 else 0, api_path="/forecast"
    )
    server = litserve.LitServer(api, accelerator="cpu", timeout=False, fast_queue=True)
    server.run(host=HOST, port=PORT, log_level="error", generate_client_file=False, access_log=False)
