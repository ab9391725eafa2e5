"""Rewrite a user's model, prove that it still gives the original's answers, and publish it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from barcast.errors import BarcastError
from barcast.market.bars import Floats
from barcast.market.features import feature_named
from barcast.market.synthetic import generate_bars
from barcast.repository.manifest import ONNX_FILE, Manifest, Scores, Tensor
from barcast.repository.publishing import check_name, publish, staged
from barcast.repository.triton_config import MAX_BATCH_SIZE
from barcast.repository.versions import ModelVersion, checksum
from barcast.runtimes.interface import Tensors
from barcast.serving.examples import make_examples
from barcast.serving.local import LocalModel
from barcast.training.importing.description import Description, MinMax, ZScore, read_description
from barcast.training.importing.feed import Feed
from barcast.training.importing.meanings import Call, Meaning, Rise, read_meanings
from barcast.training.importing.original import Original, open_session
from barcast.training.importing.rewriting import Core, batchings, rewrite

FAMILY = "imported"

_BATCH_SIZES = (1, 2, 3, 26, MAX_BATCH_SIZE, MAX_BATCH_SIZE)
WINDOWS = sum(_BATCH_SIZES)

_FAR_FROM_SCALER = 30
"""In the scaler's own units, in which its training data lay within a few of 0."""


class Imported(NamedTuple):
    version: ModelVersion
    batching: str
    warnings: list[str]


def import_model(repo: Path, name: str, model_file: Path, description_file: Path) -> Imported:
    check_name(name)
    description, original = read_description(description_file), Original(model_file)
    feed = Feed.of(description, original.input, description_file.parent)
    features = _generated_features(feed, description.typical_price)
    meanings, outputs = read_meanings(description, original, feed, features, description_file.parent)
    expected = {
        role: meaning.expected(outputs[meaning.tensor], features) for role, meaning in meanings.items()
    }
    manifest = _manifest(description, feed, meanings, expected, checksum(model_file.read_bytes()))
    halved = original.input.element == TensorProto.FLOAT16 or np.float16 in [
        v.dtype for v in outputs.values()
    ]
    try:
        core = Core(original, feed, outputs)
    except RuntimeError as error:
        raise BarcastError(
            f"{model_file} has too old an opset. Export it with 11 or later. {error}"
        ) from None
    outputs_vary = all(np.ptp(values, axis=0).all() for values in expected.values())
    for batching, add_batch_axis in batchings(core, outputs_vary).items():
        content = rewrite(core, add_batch_axis, feed, meanings, manifest.inputs[0], manifest.outputs)
        fault = _difference(content, manifest, features, meanings, expected, halved)
        if fault is None:
            examples = make_examples(manifest, _runner(content, manifest), description.typical_price)
            with staged(repo, name, manifest, {ONNX_FILE: content}, examples) as version:
                LocalModel(version)
                published = publish(repo, version, Scores())
            return Imported(published, batching, _warnings(description, feed, features, meanings, expected))
    raise BarcastError(f"{model_file} cannot be served as it answers by itself: {fault}")


def _generated_features(feed: Feed, price: float) -> Floats:
    """Calm and wild windows, at all hours and on all weekdays, that end within a few per cent of `price`."""
    reads, digits = feed.reads, 5 - int(np.log10(price))
    ends = reads.bars_needed - 1 + 7 * np.arange(WINDOWS) + np.arange(WINDOWS) // 5
    bars = generate_bars(int(ends[-1]) + 1, seed=7, timeframe=reads.timeframe, price=price, digits=digits)
    windows = bars.windows(ends, reads.bars_needed)
    level, wildness = np.random.default_rng(0).lognormal(0, [[[0.02]], [[0.6]]], (2, WINDOWS, 1))
    windows.data[1:5] = price * level * (windows.data[1:5] / windows.close[:, -1:]) ** wildness
    try:
        return np.ascontiguousarray(reads.prepare(windows).features)
    except ValueError as error:
        raise BarcastError(f"These features cannot be worked out together: {error}.") from None


def _manifest(
    description: Description,
    feed: Feed,
    meanings: Mapping[str, Meaning],
    expected: Mapping[str, Floats],
    digest: str,
) -> Manifest:
    def tensor(role: Any, place: int, shape: Sequence[int]) -> Tensor:
        dtype: Any = "float32" if "probability" in role else "float64"
        return Tensor(role=role, name=f"{role}__{place}", dtype=dtype, shape=tuple(shape))

    calls = [role for role, meaning in meanings.items() if isinstance(meaning, Call | Rise)]
    return Manifest(
        family=FAMILY,
        description=" ".join(
            [description.description, *(f"Its {role} is a call: 0 or 1." for role in calls)]
        ),
        symbols=description.trained_symbols(),
        reads=feed.reads,
        bars_needed=feed.reads.bars_needed,
        inputs=(tensor("features", 0, (feed.reads.window, len(feed.reads.features))),),
        outputs=tuple(
            tensor(role, at, values.shape[1:]) for at, (role, values) in enumerate(expected.items())
        ),
        trade=description.fixed_trade(),
        training={
            "original_sha256": digest,
            "description": description.model_dump(mode="json", by_alias=True, exclude_none=True),
        },
    )


def _runner(content: bytes, manifest: Manifest) -> Callable[[Tensors], Tensors]:
    session, names = open_session(content), [tensor.name for tensor in manifest.outputs]
    return lambda inputs: session.run(names, {manifest.inputs[0].name: inputs[0]})


def _difference(
    content: bytes,
    manifest: Manifest,
    features: Floats,
    meanings: Mapping[str, Meaning],
    expected: Mapping[str, Floats],
    halved: bool,
) -> str | None:
    """What differs between the rewritten graph, on batches of several sizes, and the original on each window.

    ONNX Runtime's CPU does float16 sums in float32, and rounds at other places once a graph is wrapped.
    """
    try:
        run = _runner(content, manifest)
        results = [run([part]) for part in np.split(features, np.cumsum(_BATCH_SIZES)[:-1])]
    except Exception as error:  # its exceptions share no base class
        return f"ONNX Runtime says: {error}"
    for (role, wanted), parts in zip(expected.items(), zip(*results, strict=True), strict=True):
        tensor = meanings[role].tensor
        if [part.shape for part in parts] != [(size, wanted.shape[1]) for size in _BATCH_SIZES]:
            return f"{tensor} does not have one row for each window."
        half, single = (2e-3, 2e-6) if role == "close" else (1e-2, 1e-4)
        tolerance = (half if halved else single) * (np.abs(wanted).max() if role == "close" else 1)
        if not (gap := np.abs(np.concatenate(parts) - wanted).max()) <= tolerance:
            return (
                f"{role}, from {tensor}, differs by {gap:.3g} on the same bars. "
                "Export it for inference, with no dropout or other randomness."
            )
    return None


def _warnings(
    description: Description,
    feed: Feed,
    features: Floats,
    meanings: Mapping[str, Meaning],
    expected: Mapping[str, Floats],
) -> list[str]:
    """Signs of a wrong description that a sound one can show too."""
    warnings = [
        f"{role}, from {meanings[role].tensor}, is {values.flat[0]:.6g} for every generated window. "
        "Check typical_price, the scaler and the order of the features."
        for role, values in expected.items()
        if np.ptp(values) == 0
    ]
    if isinstance(description.scaler, ZScore | MinMax):
        sizes = np.median(np.abs(feed.scaled(features)), axis=(0, 1))
        warnings += [
            f"{name} scales to about {size:.3g} on generated bars, far outside the scaler's training data. "
            "Check typical_price, and that the scaler's values are in the order of the features."
            for name, size in zip(description.features, sizes, strict=True)
            if size > _FAR_FROM_SCALER and feature_named(name).unit != "volume"
        ]
    return warnings
