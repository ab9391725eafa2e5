"""SAMformer: the actor-critic recipe with adaptive SAM and the FreDF loss."""

from barcast.training.actor_critic import Settings, train_trader
from barcast.training.fit import Schedule
from barcast.training.sam import Sam
from barcast.training.task import Task, Trained

SETTINGS = Settings(
    family="samformer",
    description="R-MAT channel attention trained with SAM, with bands, an Actor and a Critic.",
    schedule=Schedule(
        epochs=12, batch_size=128, decay=0.8, samples_per_epoch=16_384, sam=Sam(0.7, adaptive=True)
    ),
    validation_windows=4096,
    fredf_weight=0.7,
)


def train(task: Task) -> Trained:
    return train_trader(task, SETTINGS)
