"""STE-FlowNet: the actor-critic recipe with plain Adam."""

from barcast.training.actor_critic import Settings, train_trader
from barcast.training.fit import Schedule
from barcast.training.task import Task, Trained

SETTINGS = Settings(
    family="ste_flownet",
    description="A spiking recurrent encoder and two-stream decoder, with bands, an Actor and a Critic.",
    schedule=Schedule(epochs=7, batch_size=64, decay=0.75, samples_per_epoch=8192),
    validation_windows=2048,
)


def train(task: Task) -> Trained:
    return train_trader(task, SETTINGS)
