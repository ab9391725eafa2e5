"""A version's stored examples: made when it is published, and run again on whichever runtime loads it.

They start from bars, so they catch a change in the feature code as well as wrong weights or a wrong engine.
"""

from collections.abc import Callable, Sequence

import numpy as np

from barcast.market.bars import Bars
from barcast.market.synthetic import generate_bars
from barcast.repository.manifest import Example, Manifest, OutputRole
from barcast.repository.versions import BrokenModel, ModelVersion
from barcast.runtimes.interface import Tensors
from barcast.serving.pipeline import input_tensors

_POSITIONS = ((0.0, 0.0, 0.0), (1.0, 0.8, 3.0), (-1.0, -0.5, 12.0))

_TOLERANCE: dict[OutputRole, float] = {
    "bands": 0.01,
    "bar_range": 0.01,
    "actor": 0.005,
    "probability_up": 0.005,
    "pattern_probability": 0.005,
}
"""In the output's own units. They leave room for a GPU's TF32 arithmetic."""
_PRICE_TOLERANCE = 1e-4
"""For `close`, as a share of the price."""


def example_tensors(manifest: Manifest, examples: Sequence[Example]) -> Tensors:
    windows = Bars.stack([Bars.from_rows(example.bars) for example in examples])
    features = manifest.reads.prepare(windows).features
    return input_tensors(manifest.inputs, features, windows, [example.position for example in examples])


def make_examples(manifest: Manifest, run: Callable[[Tensors], Tensors], price: float) -> list[Example]:
    """Record what `run`, the reference implementation, makes of generated bars near `price`."""
    count, timeframe, digits = manifest.bars_needed, manifest.reads.timeframe, 5 - int(np.log10(price))
    examples = [
        Example(
            bars=generate_bars(count + 7 * seed, seed=seed, timeframe=timeframe, price=price, digits=digits)
            .last(count)
            .rows(),
            position=position,
            outputs={},
        )
        for seed, position in enumerate(_POSITIONS)
    ]
    named = list(zip(manifest.outputs, run(example_tensors(manifest, examples)), strict=True))
    return [
        example.model_copy(update={"outputs": {t.role: values[row].ravel().tolist() for t, values in named}})
        for row, example in enumerate(examples)
    ]


def check_examples(version: ModelVersion, examples: Sequence[Example], outputs: Tensors) -> None:
    """`outputs` is what a runtime made of `example_tensors`."""
    for tensor, found in zip(version.manifest.outputs, outputs, strict=True):
        if found.shape != (len(examples), *tensor.shape):
            raise BrokenModel(
                f"{version} gives {tensor.name} the shape {found.shape[1:]}, not {tensor.shape}."
            )
        role = next(role for role in examples[0].outputs if role == tensor.role)
        expected = np.array([example.outputs[role] for example in examples]).reshape(found.shape)
        error = np.abs(found - expected).max()
        if not error <= _TOLERANCE.get(role, _PRICE_TOLERANCE * np.abs(expected).max()):
            raise BrokenModel(
                f"{version} does not reproduce its stored examples: {tensor.name} is off by {error:.3g}. "
                "The runtime holds another model under this name, or converted it wrongly."
            )
