"""The training distribution that a manifest holds, against which a gateway measures drift."""

from barcast.repository.manifest import UsualInputs
from barcast.serving.live.drift import describe_inputs
from barcast.training.splits import index_at
from barcast.training.task import Task, Trained


def usual_inputs(task: Task, trained: Trained) -> dict[str, UsualInputs]:
    """DT-Box files give none: windows that a person picked are no sample of the market."""
    if trained.notes.get("labels") == "dtbox":
        return {}
    found = {}
    for history in task.split.histories:
        seen = trained.symbols[history.symbol]
        bars = history.bars[index_at(history, seen.first_time) : index_at(history, seen.validation_time)]
        if usual := describe_inputs(trained.reads, bars):
            found[history.symbol] = usual
    return found
