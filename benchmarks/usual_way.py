"""The same job as POST /forecast, written the usual way: stock FastAPI models, pandas and eager PyTorch.

It has the gateway's weights, server options and order code, and checks less. Its handler is `async`,
which is quicker on one core than a thread. benchmarks.gateway starts it.
"""

import sys

import numpy as np
import pandas as pd
import torch
import uvicorn
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

from barcast.networks.stored import load_network
from barcast.repository.store import STARTER_MODELS, Store
from barcast.trading.actions import net_actor
from barcast.trading.orders import make_trade
from barcast.wire.replies import BAND_NAMES
from barcast.wire.requests import Query

VERSION = Store(STARTER_MODELS).open("samformer")
NETWORK = load_network(VERSION).eval()
NEEDED, WINDOW, RULE = VERSION.manifest.bars_needed, VERSION.manifest.reads.window, VERSION.manifest.trade
app = FastAPI()


class Request(Query):
    bars: list[tuple[int, float, float, float, float, float]]


class Reply(BaseModel):
    symbol: str
    bar_time: int
    forecast: dict[str, list[float]]
    trade: dict


def features(bars):
    previous, change = bars.close.shift(), bars.close.diff()
    true_range = np.maximum(bars.high, previous) - np.minimum(bars.low, previous)
    atr = true_range.tail(120).mean()
    gain = change.clip(lower=0).ewm(alpha=1 / 14, adjust=False).mean()
    loss = (-change).clip(lower=0).ewm(alpha=1 / 14, adjust=False).mean()
    typical = (bars.high + bars.low + bars.close) / 3
    # Tutorials use rolling().apply() here, which is several times slower.
    runs = np.lib.stride_tricks.sliding_window_view(typical.to_numpy(), 14)[-WINDOW:]
    deviation = np.abs(runs - runs.mean(axis=1, keepdims=True)).mean(axis=1)
    macd = bars.close.ewm(span=12, adjust=False).mean() - bars.close.ewm(span=26, adjust=False).mean()
    columns = [
        (bars.close - bars.open) / atr,
        (bars.high - bars.open) / atr,
        (bars.low - bars.open) / atr,
        bars.volume / bars.volume.tail(WINDOW).mean(),
        100 - 100 / (1 + gain / loss),
        (typical - typical.rolling(14).mean()).tail(WINDOW) / (0.015 * deviation),
        true_range.rolling(14).mean() / atr,
        macd / atr,
        macd.rolling(9).mean() / atr,
    ]
    return np.stack([column.to_numpy()[-WINDOW:] for column in columns], axis=1), atr


@app.get("/health/live")
async def live():
    return {}


@app.post("/forecast")
async def forecast(request: Request) -> Reply:
    bars = pd.DataFrame(request.bars, columns=["time", "open", "high", "low", "close", "volume"]).tail(NEEDED)
    if len(bars) < NEEDED or not bars.time.is_monotonic_increasing or (bars.high < bars.low).any():
        raise HTTPException(422, "bad bars")
    values, atr = features(bars)
    times = torch.tensor(bars.time.to_numpy()[None, -WINDOW:])
    with torch.inference_mode():
        outputs = NETWORK(torch.tensor(values[None], dtype=torch.float32), times, torch.zeros(1, 3))
    bands, bar_range, actor = (output[0].double().numpy() for output in outputs)
    close = float(bars.close.iloc[-1])
    prices = dict(zip(BAND_NAMES, (close + atr * bands).tolist(), strict=True))
    wish = net_actor(actor.tolist(), RULE.max_stop_atr * atr, RULE.max_take_atr * atr, RULE.least_share)
    return Reply(
        symbol=request.symbol,
        bar_time=int(bars.time.iloc[-1]),
        forecast=prices | {"bar_range": (atr * bar_range).tolist()},
        trade=make_trade(wish, request, close, atr),
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    uvicorn.run(app, port=int(sys.argv[sys.argv.index("--http-port") + 1]), access_log=False)
