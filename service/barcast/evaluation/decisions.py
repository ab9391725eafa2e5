"""Ask a model about each bar of a period, through the serving code and from closed bars only."""

from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from barcast.errors import Refusal
from barcast.market.bars import Floats, History
from barcast.repository.triton_config import MAX_BATCH_SIZE
from barcast.runtimes.interface import Tensors
from barcast.serving.local import LocalModel
from barcast.serving.pipeline import Batch, Job
from barcast.trading.actions import Wish
from barcast.wire.replies import BAND_NAMES, Answer
from barcast.wire.requests import DEFAULT_MAX_RISK, parse_query

_NETWORK_THREADS = 2


@dataclass(frozen=True)
class Decisions:
    """One row for each bar of `span`, decided before that bar opened. A refused row is None or NaN."""

    span: range
    wishes: list[Wish | None]
    atr: Floats
    parts: dict[str, Floats]
    """Those that the model makes of `bands` `[rows, 5, horizon]` and the coming `close`, both in price,
    `probability_up` and `pattern_probability`."""
    refused: Counter[str]
    """By error code."""


def admit(model: LocalModel, history: History, span: range) -> tuple[dict[int, Job], list[Refusal]]:
    """By bar, the request that is sent as it opens. None has a position, so none needs an earlier answer."""
    manifest = model.pipeline.version.manifest
    query = parse_query(
        {
            "symbol": history.symbol,
            "timeframe": history.timeframe,
            "clock": history.clock,
            "allow_untrained_symbol": True,
        }
    )
    jobs, refusals = {}, []
    for bar in span:
        try:
            jobs[bar] = model.pipeline.admit(query, history.bars[max(bar - manifest.bars_needed, 0) : bar])
        except Refusal as refusal:
            refusals.append(refusal.with_traceback(None))
    return jobs, refusals


def _answers(
    model: LocalModel, history: History, span: range, refusals: list[Refusal]
) -> Iterator[tuple[int, float, Answer]]:
    """Each answered bar, its window's ATR and its answer. Adds the other bars' causes to `refusals`.

    The network runs on other threads while this one admits the next batch and finishes the last.
    """
    under_way: deque[tuple[list[int], Batch, Future[Tensors]]] = deque()

    def finish_until(left: int) -> Iterator[tuple[int, float, Answer]]:
        while len(under_way) > left:
            bars, batch, outputs = under_way.popleft()
            results = model.pipeline.finish(batch, outputs.result())
            for bar, atr, result in zip(bars, batch.atr, results, strict=True):
                if isinstance(result, Refusal):
                    refusals.append(result)
                else:
                    yield bar, atr, result

    with ThreadPoolExecutor(_NETWORK_THREADS) as threads:
        for first in range(0, len(span), MAX_BATCH_SIZE):
            jobs, refused = admit(model, history, span[first : first + MAX_BATCH_SIZE])
            refusals.extend(refused)
            if jobs:
                batch = model.pipeline.prepare(list(jobs.values()))
                under_way.append((list(jobs), batch, threads.submit(model.session.run, batch.tensors)))
            yield from finish_until(_NETWORK_THREADS)
        yield from finish_until(0)


def decide(model: LocalModel, history: History, span: range) -> Decisions:
    """Raises the model's Refusal if it answers for no bar at all."""
    wishes: list[Wish | None] = [None] * len(span)
    atrs = np.full(len(span), np.nan)
    parts: dict[str, Floats] = {}
    refusals: list[Refusal] = []
    for bar, atr, answer in _answers(model, history, span, refusals):
        row = bar - span.start
        wishes[row], atrs[row] = _wish(answer, float(history.bars.close[bar - 1])), atr
        for name, value in _parts(answer).items():
            if name not in parts:
                parts[name] = np.full((len(span), *np.shape(value)), np.nan)
            parts[name][row] = value
    if len(refusals) == len(span):
        raise refusals[-1]
    return Decisions(span, wishes, atrs, parts, Counter(refusal.code.value for refusal in refusals))


def _wish(answer: Answer, last_close: float) -> Wish | None:
    """The answer's trade, ready to be fitted to the quote and the equity that the simulation reaches."""
    trade = answer.get("trade")
    if trade is None:
        return None
    # A trade has no distances if they would put a level below zero. These are held for the same reason.
    out_of_range = 2 * last_close
    return Wish(
        trade["signal"],
        trade.get("risk", 0.0) / DEFAULT_MAX_RISK,
        trade.get("stop_distance", out_of_range),
        trade.get("take_distance", out_of_range),
    )


def _parts(answer: Answer) -> dict[str, float | list[list[float]]]:
    forecast = answer.get("forecast", {})
    parts: dict[str, float | list[list[float]]] = {}
    if "p05" in forecast:
        parts["bands"] = [forecast[name] for name in BAND_NAMES]  # type: ignore[literal-required]
    if "close" in forecast:
        parts["close"] = forecast["close"][0]
    if "probability_up" in answer:
        parts["probability_up"] = answer["probability_up"]
    if "pattern_probability" in answer:
        parts["pattern_probability"] = answer["pattern_probability"]
    return parts
