import numpy as np
import pytest
import torch

from barcast.errors import BarcastError, Refusal
from barcast.market.bars import Bars
from barcast.market.synthetic import generate_bars
from barcast.repository.store import open_version
from barcast.serving.local import LocalModel
from barcast.training.recipes import rnn
from barcast.training.splits import Past
from barcast.wire.requests import Query
from tests.support.bar_files import bar_lines, write_lines
from tests.support.recipes import run_train, task_for

WALK = generate_bars(700, timeframe="D1")


def scaled(bars, factor, start=0):
    data = bars.data.copy()
    data[1:5, start:] *= factor
    return Bars(data)


def close_error(trained, bars):
    """As a multiple of the error of forecasting no change."""
    ends = np.arange(40, len(bars) - 1)
    features = trained.reads.prepare(bars.windows(ends, trained.reads.bars_needed)).features
    close = trained.network(torch.tensor(features).float())[0].detach().numpy()[:, 0]
    return np.linalg.norm(close - bars.close[ends + 1]) / np.linalg.norm(np.diff(bars.close)[ends])


def test_a_trained_model_is_served_and_has_learned_the_very_next_bar(tmp_path):
    rising = np.arange(700) % 2 == 0
    bars = generate_bars(700, timeframe="D1", price=150, digits=3, drift=np.where(rising, 2.0, -2.0))
    file = write_lines(tmp_path, bar_lines(bars))
    result = run_train(tmp_path, file, "--symbol", "USDJPY", "--model", "rnn", "--epochs", 40)
    assert result.exit_code == 0, result.output
    version = open_version(tmp_path / "repo" / "rnn")
    assert version.scores.symbols["USDJPY"].figures["accuracy"] > 0.9
    model = LocalModel(version)
    for count, side, sign in ((698, "buy", 1), (699, "sell", -1)):
        answer = model.forecast(Query(symbol="USDJPY", timeframe="D1"), bars[:count])
        assert 0 < sign * (answer["forecast"]["close"][0] - bars.close[count - 1]) < 3
        assert sign * (answer["probability_up"] - 0.5) > 0.2
        trade = answer["trade"]
        assert (trade["signal"], trade["stop_distance"], trade["take_distance"]) == (side, 0.5, 0.7)
    with pytest.raises(Refusal, match="serves USDJPY"):
        model.forecast(Query(symbol="EURUSD", timeframe="D1", allow_untrained_symbol=True), bars)
    assert "Train it afresh" in run_train(tmp_path, file, "--symbol", "USDJPY", "--from", "rnn").output


def test_only_compact_follows_prices_out_of_the_training_range(tmp_path):
    compact, article = (
        rnn.train(task_for(tmp_path / "bars", WALK, "D1", epochs=25, preset=preset))
        for preset in ("compact", "article")
    )
    assert close_error(compact, scaled(WALK, 2)) < 1.02
    assert close_error(article, WALK[:500]) < 2.5 < close_error(article, scaled(WALK, 2))


def test_the_scaler_sees_the_training_period_alone(tmp_path):
    task = task_for(tmp_path / "bars", WALK, "D1", epochs=1)
    start = task.split.pasts()[0].validation_start
    reads = rnn.train(task).reads
    assert rnn.train(task_for(tmp_path / "bars", scaled(WALK, 1.5, start), "D1", epochs=1)).reads == reads
    closes = WALK.close[29:start]
    assert (reads.shift[3], reads.scale[3]) == pytest.approx((closes.mean(), closes.std()))


def test_a_thousand_rows_give_the_articles_windows(tmp_path):
    (history,) = task_for(tmp_path / "bars", generate_bars(1000, timeframe="D1"), "D1").split.histories
    training, later = Past(history, 700).ends(7, horizon=1)
    # The article leaves out the later windows that reach back into the training rows.
    assert (len(training), np.count_nonzero(later - 6 >= 700)) == (693, 293)


def test_too_few_bars_and_one_class_are_refused(tmp_path):
    with pytest.raises(BarcastError, match="too few bars"):
        rnn.train(task_for(tmp_path / "bars", WALK[:200], "D1"))
    closes_only = WALK.data.copy()
    closes_only[1] = WALK.close
    with pytest.raises(BarcastError, match="one class only"):
        rnn.train(task_for(tmp_path / "bars", Bars(closes_only), "D1"))


def test_two_symbols_are_refused(tmp_path):
    file = write_lines(tmp_path, bar_lines(WALK))
    result = run_train(tmp_path, file, file, "--symbol", "A", "--symbol", "B", "--model", "rnn")
    assert result.exit_code == 1
    assert "a model serves one symbol" in result.output
    assert not (tmp_path / "repo").exists()
