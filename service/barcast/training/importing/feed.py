"""How a window of raw features becomes the original's input: once as graph nodes, once in NumPy as proof."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from onnx import TensorProto

from barcast.errors import BarcastError
from barcast.market.bars import Floats, Integers
from barcast.market.features import feature_named
from barcast.market.inputs import InputSpec
from barcast.training.importing.description import Description, MinMax, PerWindow, ZScore
from barcast.training.importing.nodes import Nodes
from barcast.training.importing.original import Input
from barcast.training.importing.scalers import Affine, read_scaler
from barcast.wire.requests import MAX_BARS

_LEAST_BARS = 15
"""With fewer, a weekend passes for a wrong timeframe, and there is no ATR to judge a quote by."""

_STILL = 1e-9
"""A window's feature that varies by less than this share of its size is constant, and scales to 0."""


@dataclass(frozen=True)
class Feed:
    reads: InputSpec
    """Unscaled, and with `close` among its features. The graph scales them, in float64."""
    window: int
    count: int
    """The original reads the first `count` features of the newest `window` bars."""
    order: Integers
    """For each value of the original's input, its place in the flattened `[window, count]`."""
    shape: tuple[int, ...]
    """The original's input for one window."""
    scaler: Affine | PerWindow
    """An Affine is `[window, count]`."""

    @classmethod
    def of(cls, description: Description, tensor: Input, folder: Path) -> Self:
        window, count = description.window, len(description.features)
        shape, layout = _fit(description, tensor)
        places = np.arange(window * count).reshape(window, count)[:: -1 if description.newest_first else 1]
        order = (places if layout == "bar_by_bar" else places.T).ravel()
        return cls(_reads(description), window, count, order, shape, _scaler(description, order, folder))

    def scaling(self, features: Floats) -> Affine:
        """Each `[windows, window, count]`."""
        own = features[:, -self.window :, : self.count]
        if isinstance(self.scaler, Affine):
            origin, unit = self.scaler
        else:
            if self.scaler.kind == "window_zscore":
                origin, unit = own.mean(axis=1, keepdims=True), own.std(axis=1, keepdims=True)
            else:
                origin, unit = own.min(axis=1, keepdims=True), np.ptp(own, axis=1, keepdims=True)
        return Affine(np.broadcast_to(origin, own.shape), np.broadcast_to(unit, own.shape))

    def scaled(self, features: Floats) -> Floats:
        origin, unit = self.scaling(features)
        if isinstance(self.scaler, PerWindow):
            unit = np.where(unit > _STILL * np.abs(origin), unit, 1)
        return (features[:, -self.window :, : self.count] - origin) / unit

    def inputs(self, features: Floats) -> Floats:
        """`[windows, *shape]`."""
        return self.scaled(features).reshape(len(features), -1)[:, self.order].reshape(-1, *self.shape)

    def last_close(self, features: Floats) -> Floats:
        return features[:, -1, self.reads.features.index("close"), None]

    def add_nodes(self, nodes: Nodes, features: str) -> tuple[str, str, tuple[str, str]]:
        """The original's input as `[batch, values]`, the last close `[batch, 1]`, and the scaler's origin
        and unit for the newest bar, each `[batch or 1, count]`."""
        places = np.arange(self.reads.window * len(self.reads.features)).reshape(self.reads.window, -1)
        flat = nodes.reshape(features, 0, places.size)
        own = nodes.pick(flat, places[-self.window :, : self.count])
        if isinstance(self.scaler, Affine):
            origin, unit = (nodes.constant(part[None]) for part in self.scaler)
            divisor = unit
        else:
            origin, unit, divisor = _window_scaler(nodes, own, self.scaler)
        scaled = nodes.reshape(nodes.add("Div", nodes.add("Sub", own, origin), divisor), 0, len(self.order))
        last_close = nodes.pick(flat, [places[-1, self.reads.features.index("close")]])
        return nodes.pick(scaled, self.order), last_close, (nodes.pick(origin, -1), nodes.pick(unit, -1))


def _window_scaler(nodes: Nodes, own: str, scaler: PerWindow) -> tuple[str, str, str]:
    """The origin, the unit, and the unit with 1 in place of 0."""
    if scaler.kind == "window_zscore":
        origin = nodes.reduce("Mean", own)
        distance = nodes.add("Sub", own, origin)
        unit = nodes.add("Sqrt", nodes.reduce("Mean", nodes.add("Mul", distance, distance)))
    else:
        origin = nodes.reduce("Min", own)
        unit = nodes.add("Sub", nodes.reduce("Max", own), origin)
    varies = nodes.add("Greater", unit, nodes.add("Mul", nodes.add("Abs", origin), _STILL))
    still = nodes.cast(nodes.add("Not", varies), TensorProto.DOUBLE)
    return origin, unit, nodes.add("Add", unit, still)


def _reads(description: Description) -> InputSpec:
    features = (*description.features, *(() if "close" in description.features else ("close",)))
    warm_up = max(feature_named(name).warm_up for name in features)
    if description.window + warm_up > MAX_BARS:
        raise BarcastError(f"These features need more bars than the {MAX_BARS} that a request may hold.")
    return InputSpec(
        timeframe=description.timeframe,
        clock=description.clock,
        window=max(description.window, _LEAST_BARS - warm_up, 2),
        features=features,
        normalisation="fitted",
        shift=(0,) * len(features),
        scale=(1,) * len(features),
    )


def _scaler(description: Description, order: Integers, folder: Path) -> Affine | PerWindow:
    scaler, shape = description.scaler, (description.window, len(description.features))
    if isinstance(scaler, PerWindow):
        return scaler
    if not isinstance(scaler, ZScore | MinMax):
        return Affine(np.zeros(shape), np.ones(shape))
    counts = {len(order): "one for each value of the input", shape[1]: "one for each feature"}
    affine = read_scaler(scaler, folder, counts)
    if len(affine.origin) == shape[1]:
        return Affine(*(np.broadcast_to(part, shape) for part in affine))
    return Affine(*(part[order.argsort()].reshape(shape) for part in affine))


def _fit(description: Description, tensor: Input) -> tuple[tuple[int, ...], str]:
    """The input's shape for one window, and its layout."""
    window, count = description.window, len(description.features)
    forms = {
        "bar_by_bar": [(window, count), (window * count,)],
        "feature_by_feature": [(count, window), (window * count,)],
    }
    sizes = [1, None, None] if tensor.sizes is None else tensor.sizes
    fits = {
        layout: shape
        for layout, (windowed, flat) in forms.items()
        if description.layout in (None, layout) and (shape := _fill(sizes, windowed) or _fill(sizes, flat))
    }
    shown = f"The input {tensor.name} has the shape [{', '.join(str(size or '?') for size in sizes)}]"
    if not fits:
        wanted = forms[description.layout or "bar_by_bar"][0]
        raise BarcastError(
            f"{shown}. A window of {window} bars and {count} features needs [1, {wanted[0]}, {wanted[1]}] or "
            f"[1, {window * count}], where the 1 may be left open. Check window, features and layout."
        )
    if len(fits) > 1 and min(window, count) > 1:
        raise BarcastError(
            f'{shown}, which does not show the order of its values. Set layout = "bar_by_bar" if one bar\'s '
            'features lie together, or "feature_by_feature" if one feature\'s bars do.'
        )
    layout, shape = next(iter(fits.items()))
    return shape, layout


def _fill(sizes: list[int | None], form: tuple[int, ...]) -> tuple[int, ...] | None:
    """`sizes` with none left open, if they are `form` but for axes of 1. An open first axis is the batch."""
    sizes = [sizes[0] or 1, *sizes[1:]] if len(sizes) > 1 else sizes
    free = [size for size in sizes if size != 1]
    for wanted in (form, tuple(size for size in form if size != 1)):
        if len(free) == len(wanted) and all(size in (None, w) for size, w in zip(free, wanted, strict=True)):
            filling = iter(wanted)
            return tuple(1 if size == 1 else next(filling) for size in sizes)
    return None
