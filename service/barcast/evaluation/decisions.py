"""Ask a model about each bar of a period, through the serving code and from closed bars only."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from barcast.errors import Refusal
from barcast.evaluation.series import origins, rolling_atr
from barcast.market.bars import Floats, History
from barcast.market.inputs import ATR_BARS
from barcast.repository.triton_config import MAX_BATCH_SIZE
from barcast.serving.local import LocalModel
from barcast.serving.pipeline import Job
from barcast.trading.actions import Wish
from barcast.wire.replies import BAND_NAMES, Answer
from barcast.wire.requests import DEFAULT_MAX_RISK, Query, parse_query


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


def query_for(model: LocalModel, history: History) -> Query:
    """With no position, so that no answer depends on an earlier one."""
    return parse_query(
        {
            "symbol": history.symbol,
            "timeframe": history.timeframe,
            "clock": history.clock,
            "allow_untrained_symbol": model.pipeline.version.manifest.reads.scale_free,
        }
    )


def admit(model: LocalModel, history: History, span: range) -> list[Job | Refusal]:
    """For each bar, the request that is sent as it opens."""
    query, needed = query_for(model, history), model.pipeline.version.manifest.bars_needed
    admitted: list[Job | Refusal] = []
    for bar in span:
        try:
            admitted.append(model.pipeline.admit(query, history.bars[max(bar - needed, 0) : bar]))
        except Refusal as refusal:
            admitted.append(refusal)
    return admitted


def _results(model: LocalModel, history: History, span: range) -> Iterator[Answer | Refusal]:
    for first in range(0, len(span), MAX_BATCH_SIZE):
        admitted = admit(model, history, span[first : first + MAX_BATCH_SIZE])
        answers = iter(model.answer_all([job for job in admitted if isinstance(job, Job)]))
        yield from (next(answers) if isinstance(job, Job) else job for job in admitted)


def decide(model: LocalModel, history: History, span: range) -> Decisions:
    """Raises the model's Refusal if it answers for no bar at all."""
    ends = origins(span)
    wishes: list[Wish | None] = [None] * len(span)
    parts: dict[str, Floats] = {}
    refused: Counter[str] = Counter()
    for row, result in enumerate(_results(model, history, span)):
        if isinstance(result, Refusal):
            refused[result.code.value] += 1
            if refused.total() == len(span):
                raise result
            continue
        wishes[row] = _wish(result, float(history.bars.close[ends[row]]))
        for name, value in _parts(result).items():
            if name not in parts:
                parts[name] = np.full((len(span), *np.shape(value)), np.nan)
            parts[name][row] = value
    period = min(ATR_BARS, model.pipeline.version.manifest.bars_needed - 1)
    return Decisions(span, wishes, rolling_atr(history.bars, period)[ends], parts, refused)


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
