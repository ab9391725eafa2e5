from barcast.market.bars import Bars
from barcast.market.synthetic import generate_bars
from barcast.training.driver import trained_version
from barcast.training.recipes import rnn
from tests.support.recipes import task_for


def test_the_manifest_describes_the_training_period_alone(tmp_path):
    def stored(bars):
        task = task_for(tmp_path / "bars.csv", bars, epochs=1)
        with trained_version("rnn", rnn.train, task, tmp_path, "rnn") as (_, version):
            return version.manifest

    bars = generate_bars(1500)
    manifest = stored(bars)
    assert len(manifest.usual_inputs["EURUSD"].median) == len(manifest.reads.features)
    dearer_later = Bars(bars.data.copy())
    dearer_later.data[1:5, bars.time >= manifest.symbols["EURUSD"].validation_time] *= 1.2
    assert stored(dearer_later).usual_inputs == manifest.usual_inputs
