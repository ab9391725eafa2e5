"""Intervals for the mean of a series whose neighbouring values may depend on each other."""

import math
from typing import NamedTuple

import numpy as np

from barcast.market.bars import Floats

RESAMPLES = 4000


class Interval(NamedTuple):
    low: float
    high: float


def mean_interval(values: Floats, tail: float, least_block: int = 1) -> Interval:
    """A circular block bootstrap that leaves `tail` of the resampled means out on each side.

    Blocks are the cube root of the length, or `least_block`. The seed is fixed, so a result can be repeated.
    """
    count = len(values)
    block = min(count, max(least_block, math.ceil(count ** (1 / 3))))
    sums = np.concatenate(([0], values, values[:block])).cumsum()
    block_means = (sums[block : block + count] - sums[:count]) / block
    picks = np.random.default_rng(0).integers(count, size=(RESAMPLES, count // block), dtype=np.int32)
    return Interval(*np.quantile(block_means.take(picks).mean(axis=1), (tail, 1 - tail)).tolist())
