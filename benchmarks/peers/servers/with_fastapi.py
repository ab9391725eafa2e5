"""A declared body and an async route, on uvloop and httptools. FastAPI has no batching."""

import uvicorn
from fastapi import FastAPI, Response
from pydantic import BaseModel

from benchmarks.peers.servers import shared
from benchmarks.peers.servers.settings import HOST, PORT

app = FastAPI()


class Request(BaseModel):
    query: dict
    bars: list[float]


@app.post("/forecast")
async def forecast(request: Request):
    (answer,) = shared.answer_all([(request.query, shared.pack(request.bars))])
    return Response(shared.encode(answer), media_type="application/json")


if __name__ == "__main__":
    shared.model()
    uvicorn.run(app, host=HOST, port=PORT, loop="uvloop", http="httptools", access_log=False)
