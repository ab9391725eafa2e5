"""Real converters' files, whose served answers must be those of the framework that made them."""

import numpy as np
import onnx
import pytest
import torch
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from torch import nn

from barcast.errors import BarcastError
from barcast.serving.local import LocalModel
from barcast.training.importing.rewriting import BATCHINGS
from tests.support.imports import (
    BARS,
    ENDS,
    TRADE,
    UNSCALED,
    UP,
    answers,
    raw_windows,
    run_import,
    save_text,
    save_torch,
    served,
)

AS_IT_IS, FREED, LOOP = BATCHINGS
TRAINING = raw_windows(ends=range(5, 300))
MEAN, SCALE = TRAINING.mean(axis=(0, 1)), TRAINING.std(axis=(0, 1))
ZSCORE = f'[scaler]\nkind = "zscore"\nmean = {MEAN.tolist()}\nscale = {SCALE.tolist()}\n'
SCALED = (raw_windows() - MEAN) / SCALE
LAST = BARS.close[np.array(ENDS) - 1, None]
LOGITS = UP.replace("probabilities", "logits")
BY_BAR = {"layout": "bar_by_bar"}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def same(found, expected, tolerance=1e-5):
    assert np.ptp(expected) > 20 * tolerance
    np.testing.assert_allclose(np.ravel(found), np.ravel(expected), rtol=0, atol=tolerance)


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


BATCH_CASES = {
    "open batch": (lambda: [nn.Flatten()], {"dynamic_axes": {"x": {0: "n"}}}, AS_IT_IS),
    "reshape to one row": (lambda: [lambda x: x.reshape(1, -1)], {}, FREED),
    "old opset": (
        lambda: [lambda x: x.reshape(1, 15)],
        {"opset": 9, "keep_initializers_as_inputs": True},
        FREED,
    ),
    "mixes the batch": (lambda: [nn.Flatten(), lambda x: x - x.mean()], {}, LOOP),
    "no batch axis": (lambda: [lambda x: x.reshape(15)], {"shape": (5, 3)}, LOOP),
    "time first": (lambda: [nn.GRU(3, 15), lambda x: x[0][-1]], {"shape": (5, 1, 3)}, LOOP),
    "lstm": (lambda: [nn.LSTM(3, 15, batch_first=True), lambda x: x[0][:, -1]], {}, None),
    "float64": (lambda: [nn.Flatten()], {"dtype": torch.float64, "opset": 20}, AS_IT_IS),
}


@pytest.mark.parametrize("case", BATCH_CASES)
def test_any_graph_gets_a_batch_axis(tmp_path, case):
    layers, options, batching = BATCH_CASES[case]
    network = save_torch(tmp_path, *layers(), nn.Linear(15, 2), **options)
    imported = run_import(tmp_path, ZSCORE + LOGITS)
    assert batching in (None, imported.batching)
    assert not imported.warnings
    same(served(imported.version), softmax(network(SCALED))[:, 1])
    onnx.checker.check_model(imported.version.read("model.onnx"))


def test_a_branch_reads_outer_values_whose_names_may_be_ours(tmp_path):
    save_text(
        tmp_path,
        """g (float[1,5,3] features__0) => (float[1,1,1] probability_up__0)
        <float w = {0.5}, float level = {-2}> {
            mean = ReduceMean(features__0)
            rising = Greater(mean, level)
            probability_up__0 = If(rising) <
                then_branch = a () => (float[1,1,1] p) { p = Mul(mean, w) },
                else_branch = b () => (float[1,1,1] q) { q = Identity(mean) }>
        }""",
    )
    mean = SCALED.mean(axis=(1, 2))
    assert mean.min() < -2 < mean.max()
    same(
        served(run_import(tmp_path, ZSCORE + LOGITS).version),
        1 / (1 + np.exp(-np.where(mean > -2, mean / 2, mean))),
    )


def test_a_branch_that_generated_bars_never_take_cannot_mix_windows(tmp_path):
    save_text(
        tmp_path,
        """g (float[N,5,3] x) => (float[N,1,1] y) <float limit = {1000}> {
            mean = ReduceMean<axes = [1, 2]>(x)
            most = ReduceMax(x)
            wild = Greater(most, limit)
            y = If(wild) <
                then_branch = a () => (float[N,1,1] p) { p = Neg(mean) },
                else_branch = b () => (float[N,1,1] q) { q = Identity(mean) }>
        }""",
    )
    model = LocalModel(run_import(tmp_path, UNSCALED + LOGITS).version)
    (chances,) = model.session.run([np.ones((2, 15, 3)) * [[[1]], [[2000]]]])
    same(chances, [1 / (1 + np.exp(-1)), 0])


def test_a_shape_given_as_a_list_of_integers(tmp_path):
    nodes = "s = Constant<value_ints = [1, 15]>() r = Reshape(x, s) y = ReduceMean<axes = [1]>(r)"
    save_text(tmp_path, f"g (float[1,5,3] x) => (float[1,1] y) {{ {nodes} }}")
    same(served(run_import(tmp_path, ZSCORE + LOGITS).version), 1 / (1 + np.exp(-SCALED.mean(axis=(1, 2)))))


def test_float16(tmp_path):
    network = save_torch(tmp_path, nn.Flatten(), nn.Linear(15, 1), nn.Sigmoid(), dtype=torch.float16)
    same(served(run_import(tmp_path, ZSCORE + UP).version), network(SCALED), 2e-3)


def test_a_float16_forecast_can_trade(tmp_path):
    layers = nn.Flatten(), nn.Linear(15, 1), lambda x: x / 1000 + 1.1
    network = save_torch(tmp_path, *layers, dtype=torch.float16)
    version = run_import(tmp_path, ZSCORE + '[close]\nholds = "price"\n' + TRADE).version
    np.testing.assert_allclose(served(version, "close"), network(SCALED), atol=2e-3)


def test_a_convolution_reads_features_first_and_one_logit_can_mean_down(tmp_path):
    network = save_torch(tmp_path, nn.Conv1d(3, 1, 5), shape=(1, 3, 5))
    version = run_import(tmp_path, ZSCORE + LOGITS.replace("1", "0")).version
    same(served(version), 1 / (1 + np.exp(network(SCALED.swapaxes(1, 2)))))


def test_two_sigmoids_give_their_share_but_a_pattern_keeps_its_own(tmp_path):
    sigmoids = save_torch(tmp_path, nn.Flatten(), nn.Linear(15, 2), nn.Sigmoid())(SCALED)
    version = run_import(tmp_path, ZSCORE + UP + UP.replace("probability_up", "pattern_probability")).version
    same(served(version), sigmoids[:, 1] / sigmoids.sum(axis=1))
    same(served(version, "pattern_probability"), sigmoids[:, 1])


@pytest.mark.parametrize("opset", [13, 18])
@pytest.mark.parametrize("kind", ["window_zscore", "window_minmax"])
def test_a_window_scales_itself_and_its_forecast(tmp_path, kind, opset):
    network, raw = save_torch(tmp_path, nn.Flatten(), nn.Linear(15, 3), opset=opset), raw_windows()
    origin, unit = (raw.mean(1), raw.std(1)) if kind == "window_zscore" else (raw.min(1), np.ptp(raw, 1))
    sections = f'[scaler]\nkind = "{kind}"\n[close]\nholds = "price"\nscaled_like = "close"\ncolumns = [2, 0]'
    output = network((raw - origin[:, None]) / unit[:, None])[:, [2, 0]]
    same(served(run_import(tmp_path, sections).version, "close"), output * unit[:, 2:] + origin[:, 2:], 1e-6)


@pytest.mark.parametrize(
    ("holds", "price"),
    [
        ("change", lambda y: LAST + y),
        ("return", lambda y: LAST * (1 + y)),
        ("log_return", lambda y: LAST * np.exp(y)),
    ],
)
def test_a_scaled_target_becomes_a_price_and_a_side(tmp_path, holds, price):
    network = save_torch(tmp_path, nn.Flatten(), nn.Linear(10, 1, bias=False), shape=(1, 5, 2))
    close = f'[close]\nholds = "{holds}"\nscaler = {{kind = "zscore", mean = 0.001, scale = 20}}\n'
    version = run_import(tmp_path, UNSCALED + close + TRADE, features=["body", "body"]).version
    expected = price(network(raw_windows()[..., [0, 0]]) * 20 + 0.001)
    same(served(version, "close"), expected, 1e-6)
    signals = [answer["trade"]["signal"] for answer in answers(version)]
    assert signals == np.where(expected > LAST, "buy", "sell").ravel().tolist()
    assert len(set(signals)) == 2


def flat(windows):
    return windows.reshape(len(windows), -1)


def save_sklearn(folder, estimator, inputs, targets, **options):
    onnx.save(
        to_onnx(estimator.fit(inputs, targets), inputs[:1].astype(np.float32), **options),
        folder / "model.onnx",
    )
    return estimator


def section(tensor, holds, wanted):
    return f'[probability_up]\ntensor = "{tensor}"\nholds = "{holds}"\nclass = {wanted!r}\n'


RISES = (TRAINING[:, -1, 0] > 0).astype(int)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("labels", [(0, 1), (1, -1), ("sell", "buy")])
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        RandomForestClassifier(5, random_state=0),
        MLPClassifier(8, learning_rate_init=0.1, max_iter=10, random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_zip_map_and_a_label(tmp_path, estimator, labels):
    save_sklearn(tmp_path, estimator, flat((TRAINING - MEAN) / SCALE), np.array(labels)[RISES])
    up, inputs = labels[1], flat(SCALED)
    version = run_import(
        tmp_path, ZSCORE + section("output_probability", "probabilities", up), **BY_BAR
    ).version
    same(served(version), estimator.predict_proba(inputs)[:, list(estimator.classes_).index(up)])
    version = run_import(tmp_path, ZSCORE + section("output_label", "labels", up) + TRADE, **BY_BAR).version
    same(served(version), (estimator.predict(inputs) == up) * 1.0)
    for tensor, holds in (("output_label", "labels"), ("output_probability", "probabilities")):
        with pytest.raises(BarcastError, match=f"{tensor} has no class 7"):
            run_import(tmp_path, ZSCORE + section(tensor, holds, 7), **BY_BAR)


def test_a_pipeline_on_one_bar_with_its_scaler_inside(tmp_path):
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    save_sklearn(tmp_path, pipeline, TRAINING[:, -1], RISES, options={"zipmap": False})
    version = run_import(tmp_path, UNSCALED + section("probabilities", "probabilities", 1), window=1).version
    same(served(version), pipeline.predict_proba(raw_windows()[:, -1])[:, 1], 1e-4)


def test_lagged_columns_with_a_scaler_file_for_each(tmp_path):
    def lagged(windows):
        return flat(windows[:, ::-1].swapaxes(1, 2))

    scaler, target = MinMaxScaler((-1, 1)).fit(lagged(TRAINING)), MinMaxScaler().fit(BARS.close[5:300, None])
    ridge = Ridge()
    save_sklearn(
        tmp_path, ridge, scaler.transform(lagged(TRAINING)), target.transform(BARS.close[5:300, None])
    )
    scaler.data_min_.tofile(tmp_path / "min.bin")
    scaler.data_max_.tofile(tmp_path / "max.bin")
    sections = f"""[scaler]\nkind = "minmax"\nmin = "min.bin"\nmax = "max.bin"\nrange = [-1, 1]
        [close]\nholds = "price"
        [close.scaler]\nkind = "minmax"\nmin = {target.data_min_[0]}\nmax = {target.data_max_[0]}"""
    version = run_import(tmp_path, sections, layout="feature_by_feature", newest_first=True).version
    forecast = ridge.predict(scaler.transform(lagged(raw_windows())))
    same(served(version, "close"), target.inverse_transform(forecast.reshape(-1, 1)), 1e-6)


def test_three_classes_are_served_but_not_traded(tmp_path):
    model = save_sklearn(tmp_path, LogisticRegression(), flat((TRAINING - MEAN) / SCALE), np.arange(295) % 3)
    sections = ZSCORE + section("output_probability", "probabilities", 2)
    same(served(run_import(tmp_path, sections, **BY_BAR).version), model.predict_proba(flat(SCALED))[:, 2])
    with pytest.raises(BarcastError, match="output_probability has 3 classes"):
        run_import(tmp_path, sections + TRADE, **BY_BAR)
