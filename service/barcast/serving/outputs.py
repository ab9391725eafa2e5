"""From a network's outputs to the numbers in an answer, a whole batch at a time."""

import math
from collections.abc import Sequence

import numpy as np

from barcast.repository.manifest import Tensor
from barcast.runtimes.interface import Tensors
from barcast.trading.orders import price_digits
from barcast.wire.replies import BAND_NAMES

FORECAST_PARTS = (*BAND_NAMES, "bar_range")

_SHARE, _PRICE, _MOVE, _LEVEL = range(4)
"""A share is from 0 to 1. A move is in ATRs, and a level is a move from the last close."""
_UNITS = {"bands": _LEVEL, "bar_range": _MOVE, "close": _PRICE}
_SHARE_GRID = 1e7

Parts = dict[str, list[float]]
"""By each band's name, or by the output's role."""


class Denormaliser:
    def __init__(self, outputs: Sequence[Tensor]) -> None:
        self._spans: dict[str, slice] = {}
        units: list[int] = []
        for tensor in outputs:
            names = BAND_NAMES if tensor.role == "bands" else (tensor.role,)
            length = math.prod(tensor.shape) // len(names)
            for name in names:
                self._spans[name] = slice(len(units), len(units) + length)
                units += [_UNITS.get(tensor.role, _SHARE)] * length
        self._units = np.array(units)
        self._shares = [tensor.role for tensor in outputs if tensor.role not in _UNITS]

    def __call__(
        self, outputs: Tensors, closes: Sequence[float], atrs: Sequence[float]
    ) -> list[Parts | None]:
        """In price, and rounded. None for a window with a NaN, or with a share outside 0 to 1."""
        by_unit = []
        for close, atr in zip(closes, atrs, strict=True):
            grid = 10.0 ** price_digits(atr)
            by_unit.append(((1, 1, atr, atr), (0, 0, 0, close), (_SHARE_GRID, grid, grid, grid)))
        scale, shift, grids = np.array(by_unit).take(self._units, axis=2).swapaxes(0, 1)
        values = np.concatenate([output.reshape(len(closes), -1) for output in outputs], axis=1)
        with np.errstate(all="ignore"):
            rows = (np.rint((values * scale + shift) * grids) / grids).tolist()
        return [self._parts(row) if math.isfinite(sum(row)) else None for row in rows]

    def _parts(self, row: list[float]) -> Parts | None:
        parts = {name: row[span] for name, span in self._spans.items()}
        # Float32 may carry a sigmoid a hair past its limits.
        fits = all(min(parts[name]) >= -1e-6 and max(parts[name]) <= 1 + 1e-6 for name in self._shares)
        return parts if fits else None
