import numpy as np
import pytest
import torch

from barcast.market.bars import iso
from barcast.market.double_bottom import is_double_bottom
from barcast.market.synthetic import generate_bars
from barcast.repository.store import open_version
from barcast.serving.local import LocalModel
from barcast.training.pattern_data import gather, split_windows
from barcast.training.recipes import pattern
from barcast.training.splits import Dates
from barcast.wire.requests import Query
from tests.support.bar_files import bar_lines, write_lines
from tests.support.patterns import planted, write_dtbox, write_labels
from tests.support.recipes import run_train, task_for

PATTERN = ("--symbol", "EURUSD", "--model", "pattern")
BARS, ENDS, LABELS = planted(170)


def served(folder, bars, ends):
    model = LocalModel(open_version(folder / "repo" / "pattern"))
    jobs = [model.pipeline.admit(Query(symbol="EURUSD", timeframe="H1"), bars[: end + 1]) for end in ends]
    answers = model.answer_all(jobs)
    assert "trade" not in answers[0]
    return np.array([answer["pattern_probability"] for answer in answers])


def test_a_dtbox_pair_sets_the_window_and_trains_a_served_model(tmp_path):
    files = write_dtbox(tmp_path, *planted(171, window=43), 43)
    result = run_train(tmp_path, *files, *PATTERN, "--preset", "article")
    assert result.exit_code == 0, result.output
    assert open_version(tmp_path / "repo" / "pattern").manifest.bars_needed == 43
    bars, ends, labels = planted(100, window=43, seed=1)
    assert np.mean((served(tmp_path, bars, ends) > 0.5) == labels) > 0.85


def test_a_label_list_trains_with_the_users_window_and_normalisation(tmp_path):
    bars, ends, labels = planted(170, window=30)
    files = (
        write_lines(tmp_path, bar_lines(bars)),
        "--labels",
        write_labels(tmp_path / "l.csv", bars, ends, labels),
    )
    result = run_train(tmp_path, *files, *PATTERN, "--window", 30, "--normalisation", "indexed")
    assert result.exit_code == 0, result.output
    manifest = open_version(tmp_path / "repo" / "pattern").manifest
    assert (manifest.reads.window, manifest.reads.normalisation) == (30, "indexed")
    assert "rule" not in manifest.description
    again = run_train(tmp_path, files[0], "--symbol", "EURUSD", "--from", "pattern")
    assert "Train it afresh" in again.output
    bars, ends, labels = planted(100, window=30, seed=1)
    assert np.mean((served(tmp_path, bars, ends) > 0.5) == labels) > 0.85


def test_without_labels_it_learns_rare_double_bottoms_and_says_so(tmp_path):
    result = run_train(
        tmp_path, write_lines(tmp_path, bar_lines(generate_bars(20_000))), *PATTERN, "--epochs", 4
    )
    assert result.exit_code == 0, result.output
    description = open_version(tmp_path / "repo" / "pattern").manifest.description
    assert all(words in description for words in ("double bottom", "rule-labelled", "no claim about profit"))
    bars, ends = generate_bars(6000, seed=1), np.arange(41, 6000)
    windows = bars.windows(ends, 42)
    truth, found = is_double_bottom((windows.high + windows.low) / 2), served(tmp_path, bars, ends)
    assert truth[found > 0.5].mean() > 0.6
    assert found[truth].mean() > 20 * truth.mean()
    assert found.sum() == pytest.approx(truth.sum(), rel=0.4)


@pytest.mark.parametrize("normalisation", ["zscore", "returns", "minmax", "indexed"])
def test_every_normalisation_learns(tmp_path, normalisation):
    options = {
        "labels": (write_labels(tmp_path / "l.csv", BARS, ENDS, LABELS),),
        "normalisation": normalisation,
    }
    trained = pattern.train(task_for(tmp_path / "bars", BARS, epochs=25, options=options))
    bars, ends, labels = planted(200, seed=1)
    features = torch.tensor(trained.reads.prepare(bars.windows(ends, 42)).features).float()
    assert np.mean((trained.network(features)[0][:, 0] > 0.5).numpy() == labels) > 0.85


def test_periods_share_no_bar_and_keep_to_the_dates(tmp_path):
    since, test_from, until = (int(BARS.time[at]) for at in (100, 6000, 7000))
    sets, _ = gather(task_for(tmp_path / "bars", BARS), 42)
    ((training, validation, test),) = split_windows(sets, Dates(since, until, test_from))
    first, last = ([part.windows().time[at, at] for part in (training, validation, test)] for at in (0, -1))
    assert since == first[0] < last[0] < first[1] < last[1] < first[2] == test_from
    assert last[2] == BARS.time[6999]


@pytest.mark.parametrize(
    ("count", "labels", "options", "message"),
    [
        (20, LABELS, (), "too few labelled windows: 20"),
        (170, np.ones(170), (), "training period has one class only"),
        (170, np.arange(170) % 30 == 0, (), "too few of one class"),
        (170, LABELS & (np.arange(170) < 100), (), "validation period has one class only"),
        (170, LABELS, ("--test-from", iso(BARS.time[-1])[:10]), "wholly in the test period"),
        (170, LABELS, ("--window", 30), "has windows of 42 bars, not 30"),
        (170, LABELS, ("--labels", __file__), "hold their own bars and labels"),
        (170, LABELS, ("--model", "rnn"), "--model pattern"),
    ],
)
def test_unusable_windows_publish_nothing(tmp_path, count, labels, options, message):
    files = write_dtbox(tmp_path, BARS, ENDS[:count], labels[:count], 42)
    result = run_train(tmp_path, *files, *PATTERN, *options)
    assert result.exit_code != 0
    assert message in result.output
    assert not (tmp_path / "repo").exists()
