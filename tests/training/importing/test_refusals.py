import numpy as np
import onnx
import pytest

from barcast.errors import BarcastError
from barcast.training.importing.description import read_description
from tests.support.imports import TRADE, UNSCALED, UP, describe, run_import, save_text, served

LOGITS = UP.replace("probabilities", "logits")
CLOSE = '[close]\nholds = "price"\n'
SUM = "s = Einsum<equation='bwf->b'>(x)".replace("'", '"')
SOUND = f"g (float[N,5,3] x) => (float[N] y) {{ {SUM} y = Sin(s) }}"
SQUASHED = SOUND.replace("Sin", "Sigmoid")
WIDE = "g (float[N,5,3] x) => (float[N,5,3] y) { y = Abs(x) }"


def refusal(folder, *sections, **keys):
    with pytest.raises(BarcastError) as refused:
        run_import(folder, *sections, **keys)
    assert not list((folder / "repo").glob("*"))
    return str(refused.value)


@pytest.mark.parametrize(
    ("graph", "sections", "keys", "words"),
    [
        (SOUND, LOGITS, {"window": 6}, "x has the shape [?, 5, 3]. A window of 6 bars and 3 features"),
        (SOUND, LOGITS, {"layout": "feature_by_feature"}, "needs [1, 3, 5]"),
        (SOUND.replace("N", "32"), LOGITS, {}, "x has the shape [32, 5, 3]"),
        (SOUND.replace("5,3", "3,3"), LOGITS, {"window": 3}, "Set layout"),
        (SOUND.replace("5,3", "15"), LOGITS, {}, "ONNX Runtime cannot load"),
        (WIDE.replace("5,3", "15"), LOGITS, {}, "Set layout"),
        (WIDE.replace("float", "int64"), LOGITS, {}, "x is of type int64"),
        (SOUND.replace(" x)", " x, float[N] state)"), LOGITS, {}, "inputs [x, state]"),
        (SOUND, LOGITS + 'tensor = "z"', {}, "no output z. In [probability_up], set tensor to one of: y"),
        (SOUND.replace(" y)", " y, float[N] s)"), LOGITS, {}, "one of: y, s"),
        (SOUND.replace("Sin", "Neg"), UP, {}, "y runs from"),
        (SQUASHED, LOGITS, {}, "y already holds probabilities"),
        (SQUASHED, UP.replace("1", "2"), {}, "y has no class 2"),
        (SQUASHED, UP.replace("probabilities", "labels"), {}, "y is not one label"),
        (SOUND.replace("Sin", "Acos"), LOGITS, {}, "y is not finite"),
        (SOUND.replace("Sin", "RandomNormalLike"), LOGITS, {}, "probability_up, from y, differs by"),
        (WIDE, CLOSE, {}, "y holds 15 values"),
        (WIDE, CLOSE + "columns = 15", {}, "y holds 15 values"),
        (WIDE, CLOSE + "columns = 0", {}, "y forecasts 0.000"),
        (SOUND, LOGITS, {"features": ["rsi:2", "ema:200", "close"]}, "cannot be worked out together"),
        (SOUND, LOGITS, {"features": ["sma:99999"] * 3}, "more bars than"),
    ],
)
def test_a_mismatch_is_refused_naming_the_tensor(tmp_path, graph, sections, keys, words):
    save_text(tmp_path, graph)
    assert words in refusal(tmp_path, UNSCALED + sections, **keys)


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 a PyTorch checkpoint"])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "model.onnx").write_bytes(content)
    assert "is not an ONNX model" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("sections", "keys", "words"),
    [
        (UNSCALED + UP, {"trained_until": None}, "trained_until is missing"),
        (UNSCALED + UP, {"trained_until": 0}, "must be a date"),
        (UNSCALED + UP, {"trained_from": "2025-01-01"}, "is before"),
        (UNSCALED + UP, {"features": ["rsi"]}, "rsi:N"),
        (UNSCALED + UP, {"symbols": "EURUSD, GBPUSD"}, "one symbol in each"),
        (UNSCALED + UP, {"clock": "broker"}, "clock 'broker' is unknown"),
        (UNSCALED + UP, {"newestfirst": True}, "newestfirst is not a key"),
        (UP, {}, "scaler is missing"),
        (UNSCALED, {}, "say what an output means"),
        (UNSCALED + UP + TRADE.replace("0.002", "200"), {}, "not points"),
        (UNSCALED + CLOSE + 'scaled_like = "low"', {}, "one of the features"),
        ("[scaler", {}, "is not TOML"),
    ],
)
def test_a_faulty_description_is_refused_naming_the_key(tmp_path, sections, keys, words):
    save_text(tmp_path, SQUASHED)
    assert words in refusal(tmp_path, sections, **keys)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_description_saved_by_notepad_reads_the_same(tmp_path, encoding):
    path = describe(tmp_path)
    expected = read_description(path)
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert read_description(path) == expected


SCALE = np.array([0.0011, 0.012, 0.013])
FILE_SCALER = '[scaler]\nkind = "zscore"\nmean = [0, 1.1, 1.1]\nscale = "scale.bin"\n'


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (SCALE[:2].tobytes(), "holds 2 float64 values, and should hold 15"),
        (np.tile(SCALE, 5).tobytes(), "3 values of mean, and 15 of scale"),
        (SCALE.astype("<f4").tobytes(), "not raw"),
        (SCALE.astype(">f8").tobytes(), "not raw"),
        (b"0.00110\n0.01200\n0.01300\n", "not raw"),
        ((SCALE * np.nan).tobytes(), "not raw"),
        ((SCALE * [1, 0, 1]).tobytes(), "above 0"),
        (None, "does not exist"),
    ],
)
def test_a_faulty_scaler_file_is_refused(tmp_path, content, words):
    save_text(tmp_path, SQUASHED)
    if content:
        (tmp_path / "scale.bin").write_bytes(content)
    assert words in refusal(tmp_path, FILE_SCALER + UP)


def test_a_scaler_for_other_prices_is_warned_of(tmp_path):
    save_text(tmp_path, SQUASHED)
    SCALE.tofile(tmp_path / "scale.bin")
    assert not run_import(tmp_path, FILE_SCALER + UP).warnings
    warnings = run_import(tmp_path, FILE_SCALER + UP, typical_price=150).warnings
    assert [warning.split()[0] for warning in warnings] == ["probability_up,", "body", "high", "close"]


def save_with_external_weights(folder, location, sparse=False):
    model = save_text(folder, f"g (float[N,5,3] x) => (float[N] y) {{ {SUM} y = Mul(s, w) }}")
    weights = onnx.TensorProto(name="w", dims=[1], data_type=onnx.TensorProto.FLOAT, data_location="EXTERNAL")
    weights.external_data.add(key="location", value=str(location))
    if sparse:
        places = onnx.numpy_helper.from_array(np.array([0]))
        model.graph.sparse_initializer.add(values=weights, indices=places, dims=[1])
    else:
        model.graph.initializer.append(weights)
    (folder / "model.onnx").write_bytes(model.SerializeToString())


@pytest.mark.parametrize("sparse", [False, True])
def test_external_weights_are_taken_in_from_the_models_folder_only(tmp_path, sparse):
    folder, outside = tmp_path / "model", tmp_path / "outside.bin"
    folder.mkdir()
    np.float32([0.1]).tofile(outside)
    (folder / "link.bin").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    for location in ("../outside.bin", outside, "link.bin", "up/outside.bin", "absent.bin"):
        save_with_external_weights(folder, location, sparse)
        assert "The weights of w must be in a plain file" in refusal(folder, UNSCALED + LOGITS)
    outside.rename(folder / "weights.bin")
    save_with_external_weights(folder, "weights.bin", sparse)
    version = run_import(folder, UNSCALED + LOGITS).version
    (folder / "weights.bin").unlink()
    np.testing.assert_allclose(served(version), 1 / (1 + np.exp(-1.1)), atol=0.01)
