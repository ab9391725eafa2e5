"""Every symbol's windows, with the bars that followed each, for the actor families."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from barcast.errors import BarcastError
from barcast.market.bars import DAY, HOUR, Floats, History
from barcast.market.inputs import InputSpec
from barcast.networks.heads import HORIZON
from barcast.trading.actions import LARGEST_PROFIT_ATR, OLDEST_AGE_BARS
from barcast.trading.costs import BASIS_POINT, Costs
from barcast.training.splits import LEAST_WINDOWS, Past

_Singles = NDArray[np.float32]

_CHUNK = 256
_ROLLOVER_HOURS = (23, 0, 1)


class Future(NamedTuple):
    """The HORIZON bars after each window, `[batch, HORIZON]`. Prices are less the last close, in ATRs."""

    open: Tensor
    high: Tensor
    low: Tensor
    close: Tensor
    spread: Tensor
    commission: Tensor
    """For opening and closing together."""
    swap: Tensor
    """For holding a position into each bar."""
    counted: Tensor
    """0 round the midnight rollover, when bid prices move with the spread and cannot be traded on; else 1."""


class Windows:
    """A window is named by its last bar's index in all the symbols' bars laid end to end.

    Each bar's features are held once, and a window is cut and scaled when it is asked for. Holding whole
    windows would take gigabytes.
    """

    def __init__(self, pasts: Sequence[Past], reads: InputSpec, costs: Costs, device: str = "cpu") -> None:
        columns, periods, start = [], [], 0
        for past in pasts:
            ends = past.ends(reads.bars_needed, HORIZON)
            values, divisors, atr = _features(past.history, reads)
            usable = (atr > 0) & (divisors > 0).all(axis=1)
            training, validation = (part[usable[part]] + start for part in ends)
            if len(training) < LEAST_WINDOWS[0] or len(validation) < LEAST_WINDOWS[1]:
                raise BarcastError(
                    f"{past.history.symbol} has too few bars in which prices move"
                    f"{' and volume is given' if reads.needs_volume else ''}. Look at it with `barcast bars`."
                )
            times = past.history.bars.time.astype(np.int64)
            columns.append((values, divisors, atr, times, _market(past.history, reads, costs)))
            periods.append((training, validation))
            start += len(past.history)
        self._values, self._divisors, self.atr, self.times, self._market, self.training, self.validation = (
            torch.from_numpy(np.concatenate(parts)).to(device)
            for parts in (*zip(*columns, strict=True), *zip(*periods, strict=True))
        )
        self._back = torch.arange(1 - reads.window, 1, device=device)
        self._ahead = torch.arange(1, HORIZON + 1, device=device)

    def inputs(self, ends: Tensor) -> tuple[Tensor, Tensor]:
        """Features and times, as a request for these windows gives them."""
        return self._scaled(ends, self._back), self.times[ends[:, None] + self._back]

    def later_features(self, ends: Tensor) -> Tensor:
        """`[batch, HORIZON, features]`, in each window's own units."""
        return self._scaled(ends, self._ahead)

    def future(self, ends: Tensor) -> Future:
        later = _rows(self._market, ends[:, None] + self._ahead)
        later[..., :4] -= self._market[ends, 3, None, None]
        later[..., :-1] /= self.atr[ends, None, None]
        return Future(*later.float().unbind(-1))

    def invent_positions(self, ends: Tensor) -> Tensor:
        """Position states, `[batch, 3]`: half are flat, and the rest were opened at a random recent bar."""
        side = torch.randint_like(ends, 2) * (2 * torch.randint_like(ends, 2) - 1)
        age = torch.randint_like(ends, 1, OLDEST_AGE_BARS + 1)
        profit = side * (self._market[ends, 3] - self._market[ends + 1 - age, 0]) / self.atr[ends]
        profit = profit.clamp(-LARGEST_PROFIT_ATR, LARGEST_PROFIT_ATR)
        return torch.stack((side, profit, age * side.abs()), 1).float()

    def _scaled(self, ends: Tensor, offsets: Tensor) -> Tensor:
        return _rows(self._values, ends[:, None] + offsets) / self._divisors[ends, None]


def spaced(ends: Tensor, count: int) -> Tensor:
    """At most `count`, in order. Drawn at random, as an even stride could keep only some hours of the day."""
    chosen = torch.randperm(len(ends), generator=torch.Generator().manual_seed(0))[:count]
    return ends[chosen.sort().values]


def _rows(table: Tensor, index: Tensor) -> Tensor:
    return table.index_select(0, index.flatten()).view(*index.shape, -1)


def _features(history: History, reads: InputSpec) -> tuple[_Singles, _Singles, Floats]:
    """Each bar's unscaled features, and the divisors and the ATR of the window that ends with it."""
    values, divisors = np.zeros((2, len(history), len(reads.features)), np.float32)
    atr = np.zeros(len(history))
    first = reads.bars_needed - 1
    for start in range(first, len(history), _CHUNK):
        ends = np.arange(start, min(start + _CHUNK, len(history)))
        with np.errstate(invalid="ignore"):  # a window with no volume, which is then left out
            inputs = reads.prepare(history.bars.windows(ends, reads.bars_needed))
        values[ends] = inputs.features[:, -1] * inputs.divisors
        divisors[ends], atr[ends] = inputs.divisors, inputs.atr
        if start == first:
            values[first + 1 - reads.window : first] = inputs.features[0, :-1] * inputs.divisors[0]
    return np.nan_to_num(values), divisors, atr


def _market(history: History, reads: InputSpec, costs: Costs) -> Floats:
    """`[bars, 8]` in the order of Future, in price."""
    bars = history.bars
    commission = 2 * costs.commission_bp * BASIS_POINT * bars.open
    midnights = np.diff(bars.time // DAY, prepend=bars.time[0] // DAY)
    swap = midnights * costs.swap_percent / 100 / 365 * bars.open
    counted = ~np.isin(bars.time % DAY // HOUR, _ROLLOVER_HOURS) | (reads.step > HOUR)
    return np.column_stack((*bars.data[1:5], costs.spreads(history), commission, swap, counted))
