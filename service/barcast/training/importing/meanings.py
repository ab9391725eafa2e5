"""How an output of the original becomes one of ours: once as graph nodes, once in NumPy as proof."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from barcast.errors import BarcastError
from barcast.market.bars import Floats
from barcast.market.validation import LARGEST_JUMP
from barcast.training.importing.description import Close, Description, Probability
from barcast.training.importing.feed import Feed
from barcast.training.importing.nodes import ML_DOMAIN, Nodes
from barcast.training.importing.original import Label, Original
from barcast.training.importing.scalers import Affine, read_scaler

_ROUNDING = 2e-3
"""How far float16 may carry a probability, or a sum of them, from where it belongs."""


class Context(NamedTuple):
    """The values that `Feed.add_nodes` offers."""

    last_close: str
    scaler: tuple[str, str]


def tensor_name(role: str, section: Probability | Close, original: Original) -> str:
    names = original.output_names
    if section.tensor in names or (section.tensor is None and len(names) == 1):
        return section.tensor or names[0]
    fault = (
        f"The model has no output {section.tensor}." if section.tensor else "The model has several outputs."
    )
    raise BarcastError(f"{fault} In [{role}], set tensor to one of: {', '.join(names)}.")


def _numbers(tensor: str, values: NDArray[Any], other_way: str) -> Floats:
    if values.dtype.kind != "f":
        raise BarcastError(f"{tensor} holds labels or whole numbers, such as {values.flat[0]}. {other_way}")
    if not np.isfinite(values).all():
        raise BarcastError(f"{tensor} is not finite on generated bars. Check typical_price and the scaler.")
    return values.astype(np.float64)


def _no_such_class(tensor: str, wanted: Label, classes: list[Label]) -> BarcastError:
    return BarcastError(f"{tensor} has no class {wanted!r}. Its classes are {', '.join(map(repr, classes))}.")


@dataclass(frozen=True)
class Chance:
    """One class's probability, from probabilities or logits. A lone value stands for class 1 of two."""

    tensor: str
    logits: bool
    width: int
    column: int
    share: bool
    """Of the columns' sum, so that the larger of two separate sigmoids is the one above a half."""

    @classmethod
    def of(cls, role: str, section: Probability, original: Original, values: NDArray[Any]) -> Self:
        tensor, width = tensor_name(role, section, original), values.shape[1]
        values = _numbers(tensor, values, 'Set holds = "labels", or name another tensor.')
        classes = original.labels()
        if len(classes) != max(width, 2):
            classes = list(range(max(width, 2)))
        if section.wanted not in classes:
            raise _no_such_class(tensor, section.wanted, classes)
        bounded = values.min() >= -_ROUNDING and values.max() <= 1 + _ROUNDING
        if section.holds == "probabilities" and not bounded:
            raise BarcastError(
                f"{tensor} runs from {values.min():.3g} to {values.max():.3g}, so it holds no probabilities. "
                'Set holds = "logits" if it holds those.'
            )
        node = original.producer(tensor)
        squashed = node is not None and node.op_type in ("Sigmoid", "Softmax")
        whole = width > 1 and bounded and np.allclose(values.sum(axis=1), 1, atol=_ROUNDING)
        if section.holds == "logits" and (squashed or whole):
            raise BarcastError(f'{tensor} already holds probabilities. Set holds = "probabilities".')
        logits = section.holds == "logits"
        return cls(tensor, logits, width, classes.index(section.wanted), logits or role == "probability_up")

    def expected(self, values: NDArray[Any], features: Floats) -> Floats:
        values = values.astype(np.float64)
        if self.width == 1:
            values = np.hstack((np.zeros_like(values) if self.logits else 1 - values, values))
        if self.logits:
            values = np.exp(values - values.max(axis=1, keepdims=True))
        return values[:, [self.column]] / (values.sum(axis=1, keepdims=True) if self.share else 1)

    def add_nodes(self, nodes: Nodes, values: str, context: Context) -> str:
        values = nodes.cast(values, TensorProto.FLOAT)
        if self.width == 1:
            chance = nodes.add("Sigmoid", values) if self.logits else values
            return chance if self.column else nodes.add("Sub", np.float32(1), chance)
        if self.logits:
            return nodes.pick(nodes.add("Softmax", values, axis=1), [self.column])
        chance = nodes.pick(values, [self.column])
        return nodes.add("Div", chance, nodes.reduce("Sum", values)) if self.share else chance


@dataclass(frozen=True)
class Call:
    """1 where the model gives the wanted label, and 0 elsewhere."""

    tensor: str
    wanted: Label

    @classmethod
    def of(cls, role: str, section: Probability, original: Original, values: NDArray[Any]) -> Self:
        tensor, texts = tensor_name(role, section, original), values.dtype.kind == "O"
        if values.shape[1] != 1 or not (texts or (values == values.astype(np.float64).round()).all()):
            raise BarcastError(f'{tensor} is not one label for each window. Set holds = "probabilities".')
        named = original.labels()
        if isinstance(section.wanted, str) != texts or (named and section.wanted not in named):
            raise _no_such_class(tensor, section.wanted, named or np.unique(values).tolist())
        return cls(tensor, section.wanted)

    def expected(self, values: NDArray[Any], features: Floats) -> Floats:
        return (values == self.wanted).astype(np.float64)

    def add_nodes(self, nodes: Nodes, values: str, context: Context) -> str:
        if isinstance(self.wanted, int):
            return nodes.add("Equal", nodes.cast(values, TensorProto.INT64), np.int64(self.wanted))
        mapping = {"cats_strings": [self.wanted], "cats_int64s": [1], "default_int64": 0}
        return nodes.add("CategoryMapper", values, domain=ML_DOMAIN, **mapping)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Prices:
    """The coming closes."""

    tensor: str
    holds: str
    columns: list[int]
    scaler: Affine | int | None
    """Its own, or the place of the feature whose scaler it shares."""
    feed: Feed

    @classmethod
    def of(
        cls,
        section: Close,
        original: Original,
        values: NDArray[Any],
        feed: Feed,
        features: Floats,
        folder: Path,
    ) -> Self:
        tensor, width = tensor_name("close", section, original), values.shape[1]
        columns = section.columns or [0]
        if (section.columns is None and width > 1) or max(columns) >= width:
            raise BarcastError(
                f"{tensor} holds {width} values. In [close], set columns to those of the coming closes, "
                "counted from 0 and nearest first."
            )
        scaler: Affine | int | None = None
        if section.scaler:
            scaler = read_scaler(
                section.scaler, folder, {len(columns): "one for each column", 1: "one in all"}
            )
        elif section.scaled_like:
            scaler = feed.reads.features.index(section.scaled_like)
        prices = cls(tensor, section.holds, columns, scaler, feed)
        with np.errstate(over="ignore"):
            forecast = prices.expected(_numbers(tensor, values, "Name another tensor."), features)
        ratio = np.median(forecast / feed.last_close(features))
        if not 1 / LARGEST_JUMP < ratio < LARGEST_JUMP:
            raise BarcastError(
                f"Read as described, {tensor} forecasts {ratio:.3g} times the last close. "
                "Check typical_price, and in [close] check holds, and scaled_like or scaler."
            )
        return prices

    def expected(self, values: NDArray[Any], features: Floats) -> Floats:
        target, last = values.astype(np.float64)[:, self.columns], self.feed.last_close(features)
        if isinstance(self.scaler, int):
            origin, unit = (part[:, -1, [self.scaler]] for part in self.feed.scaling(features))
            target = target * unit + origin
        elif self.scaler is not None:
            target = target * self.scaler.unit + self.scaler.origin
        if self.holds == "log_return":
            return last * np.exp(target)
        return {"price": target, "change": last + target, "return": last * (1 + target)}[self.holds]

    def add_nodes(self, nodes: Nodes, values: str, context: Context) -> str:
        target, last = nodes.pick(nodes.cast(values, TensorProto.DOUBLE), self.columns), context.last_close
        if isinstance(self.scaler, int):
            origin, unit = (nodes.pick(part, [self.scaler]) for part in context.scaler)
            target = nodes.add("Add", nodes.add("Mul", target, unit), origin)
        elif self.scaler is not None:
            target = nodes.add("Add", nodes.add("Mul", target, self.scaler.unit), self.scaler.origin)
        if self.holds == "log_return":
            return nodes.add("Mul", last, nodes.add("Exp", target))
        if self.holds == "return":
            return nodes.add("Mul", last, nodes.add("Add", target, 1.0))
        return nodes.add("Add", last, target) if self.holds == "change" else target


@dataclass(frozen=True)
class Rise:
    """1 where the nearest forecast is above the last close: the side of a model with no classes."""

    prices: Prices

    @property
    def tensor(self) -> str:
        return self.prices.tensor

    def expected(self, values: NDArray[Any], features: Floats) -> Floats:
        nearest = self.prices.expected(values, features)[:, :1]
        return (nearest > self.prices.feed.last_close(features)).astype(np.float64)

    def add_nodes(self, nodes: Nodes, values: str, context: Context) -> str:
        nearest = nodes.pick(self.prices.add_nodes(nodes, values, context), [0])
        return nodes.add("Greater", nearest, context.last_close)


Meaning = Chance | Call | Prices | Rise


def read_meanings(
    description: Description, original: Original, feed: Feed, features: Floats, folder: Path
) -> tuple[dict[str, Meaning], dict[str, NDArray[Any]]]:
    """By output role, checked against what the original makes of `features`; and that, by tensor."""
    sections: dict[str, Probability | Close] = {**description.probabilities()}
    if description.close:
        sections["close"] = description.close
    names = {role: tensor_name(role, section, original) for role, section in sections.items()}
    outputs = original.run(feed.inputs(features), sorted(set(names.values())))
    meanings: dict[str, Meaning] = {}
    for role, section in sections.items():
        values = outputs[names[role]]
        if isinstance(section, Probability):
            meanings[role] = (Call if section.holds == "labels" else Chance).of(
                role, section, original, values
            )
            continue
        meanings[role] = prices = Prices.of(section, original, values, feed, features, folder)
        if description.trade and not description.probability_up:
            meanings["probability_up"] = Rise(prices)
    if description.trade and description.probability_up:
        values = outputs[names["probability_up"]]
        seen = len(np.unique(values)) if description.probability_up.holds == "labels" else values.shape[1]
        if (classes := max(seen, len(original.labels()))) > 2:
            raise BarcastError(
                f"{names['probability_up']} has {classes} classes, and [trade] would sell on each one "
                "that is not up. Leave out [trade], or import a model of two classes."
            )
    return meanings, outputs
