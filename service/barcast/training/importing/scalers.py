"""A fitted scaler's numbers, from the description or from raw float64 files beside it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from barcast.errors import BarcastError
from barcast.market.bars import Floats
from barcast.training.importing.description import MinMax, ZScore

RAW = np.dtype("<f8")
"""What NumPy's `tofile` and MQL5's FileWriteArray write."""

_TEXT_BYTES = bytes(range(32, 127)) + b"\t\r\n"


class Affine(NamedTuple):
    """scaled = (x - origin) / unit"""

    origin: Floats
    unit: Floats


def read_scaler(scaler: ZScore | MinMax, folder: Path, counts: dict[int, str]) -> Affine:
    """`counts` holds each number of values that would fit the model, and why."""
    keys = ("mean", "scale") if isinstance(scaler, ZScore) else ("min", "max")
    first, second = (_numbers(key, getattr(scaler, key), folder, counts) for key in keys)
    if len(first) != len(second):
        raise BarcastError(
            f"The scaler has {len(first)} values of {keys[0]}, and {len(second)} of {keys[1]}."
        )
    if isinstance(scaler, ZScore):
        if (second <= 0).any():
            raise BarcastError(f"The scaler's scale holds {second.min():g}. Each must be above 0.")
        return Affine(first, second)
    low, high = scaler.range
    if (second < first).any() or high <= low:
        raise BarcastError("A min of the scaler, or of its range, is above its max. Are they swapped?")
    # As in scikit-learn, a column that never varied is only shifted.
    unit = np.where(second > first, second - first, 1) / (high - low)
    return Affine(first - low * unit, unit)


def _numbers(key: str, given: list[float] | str, folder: Path, counts: dict[int, str]) -> Floats:
    values = _read_raw(folder / given) if isinstance(given, str) else np.array(given)
    source = given if isinstance(given, str) else f"The scaler's {key}"
    if len(values) not in counts:
        wanted = ", or ".join(f"{count} ({why})" for count, why in counts.items())
        raise BarcastError(f"{source} holds {len(values)} float64 values, and should hold {wanted}.")
    return values


def _read_raw(path: Path) -> Floats:
    if not path.is_file():
        raise BarcastError(f"The scaler file {path} does not exist. Its name is relative to the description.")
    content = path.read_bytes()
    values = np.frombuffer(content, RAW, len(content) // RAW.itemsize)
    sizes = np.abs(values[values != 0])
    # Bytes of any other kind, read as doubles, have wild exponents.
    plausible = ((sizes > 1e-30) & (sizes < 1e30)).all()
    if len(content) % RAW.itemsize or not plausible or not content.translate(None, _TEXT_BYTES):
        raise BarcastError(
            f"{path} is not raw little-endian float64 values, all finite. Write it with "
            "values.astype('<f8').tofile(path), or put the numbers in the description as a list."
        )
    return values
