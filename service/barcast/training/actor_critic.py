"""The offline recipe of the actor families. docs/training.md gives the reasons for its steps."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from barcast.market.features import BAR_FEATURES
from barcast.market.inputs import InputSpec
from barcast.networks.base import family_module
from barcast.networks.heads import ACTIONS, zeroed
from barcast.networks.trader import Trader
from barcast.training.calibration import calibrate_bands, calibrate_policy
from barcast.training.checkpoints import Progress
from barcast.training.fit import Run, Schedule, fit
from barcast.training.hindsight import TRADE, rewards, teach
from barcast.training.losses import fredf, pinball
from barcast.training.splits import Past
from barcast.training.task import Task, Trained
from barcast.training.windows import Future, Windows, spaced

_WEIGHTS = {"bands": 4.0, "range": 0.2, "imitation": 4.0, "forecast": 0.2, "critic": 1.0, "value": 0.05}
_SERVED = ("bands", "range", "imitation")
"""The losses that early stopping watches."""

_HEAD_STEPS, _HEAD_SAMPLES = 64, 65_536
"""In each epoch of the first stage."""
_LEAST_HEAD_BATCH = 64
_CALIBRATION_WINDOWS = 8192
_CALIBRATION_RUN = 64
"""Consecutive bars, so that calibration sees how often a signal changes."""
_CHUNK = 256
_FIRST_ACTOR_GAIN = 0.1
_FIRST_LOG_VARIANCE = -6.0


@dataclass(frozen=True)
class Settings:
    """What a family's recipe chooses."""

    family: str
    description: str
    schedule: Schedule
    validation_windows: int
    """Scored after each epoch."""
    fredf_weight: float = 0.0


def train_trader(task: Task, settings: Settings) -> Trained:
    pasts, module = task.split.pasts(), family_module(settings.family)
    features = _features(pasts)
    config = dataclasses.replace(module.PRESETS[task.preset], features=len(features))
    reads = InputSpec(
        timeframe=pasts[0].history.timeframe, window=config.window, features=features, normalisation="atr"
    )
    windows = Windows(pasts, reads, task.costs, task.run.device)
    network: Trader = module.Model(config).to(task.run.device)
    task.check_network(network)
    _fit_heads(network, windows, settings.fredf_weight, task.run)
    progress = _fit_whole(network, windows, settings, task.run)
    _calibrate(network, windows, settings.validation_windows)
    return Trained(
        network,
        progress,
        settings.description,
        {past.history.symbol: past.trained_symbol() for past in pasts},
        reads,
        price=float(pasts[0].history.bars.close[-1]),
        trade=TRADE,
    )


def _features(pasts: Sequence[Past]) -> tuple[str, ...]:
    with_volume = all(np.median(past.history.bars.volume) > 0 for past in pasts)
    return tuple(name for name in BAR_FEATURES if with_volume or name != "volume")


def _fit_heads(network: Trader, windows: Windows, fredf_weight: float, run: Run) -> None:
    """The first stage: the heads on the cues alone. It takes seconds, so a resumed run repeats it."""
    objective = _Heads(network, windows, fredf_weight)
    samples = min(len(objective), _HEAD_SAMPLES)
    schedule = Schedule(
        epochs=12,
        batch_size=max(samples // _HEAD_STEPS, _LEAST_HEAD_BATCH),
        learning_rate=1e-2,
        decay=0.7,
        # The last epoch is kept: with heads this small, an earlier one would win only by noise.
        least_improvement=-math.inf,
        samples_per_epoch=samples,
    )
    nn.init.constant_(network.reflex.bias[ACTIONS:], _FIRST_LOG_VARIANCE)
    heads = nn.ModuleList((network.cues, network.reflex, network.bands, network.policy))
    fit(heads, objective, schedule, Run(run.seed, run.device, quiet=True))


def _fit_whole(network: Trader, windows: Windows, settings: Settings, run: Run) -> Progress:
    """The second stage: the encoder, the Actor and the Critic learn what the cues leave unexplained."""
    for module in (network.cues, network.reflex, network.bands, network.policy):
        module.requires_grad_(False)
    network.cues.norm.adapting = False
    zeroed(network.bands.from_summary).requires_grad_(True)
    nn.init.constant_(network.actor_gain, _FIRST_ACTOR_GAIN)
    return fit(network, _Whole(network, windows, settings), settings.schedule, run)


@torch.no_grad()
def _calibrate(network: Trader, windows: Windows, usual_windows: int) -> None:
    runs = torch.split(windows.validation, _CALIBRATION_RUN)
    chosen = spaced(torch.arange(len(runs)), _CALIBRATION_WINDOWS // _CALIBRATION_RUN)
    ends = torch.cat([runs[index] for index in chosen])
    bands, _, actions = answer(network, windows, ends)
    future = windows.future(ends)
    calibrate_bands(network.bands, bands, future.close)
    usual = answer(network, windows, spaced(windows.training, usual_windows))[2]
    calibrate_policy(network.policy, usual, actions, future)


def answer(network: Trader, windows: Windows, ends: Tensor) -> list[Tensor]:
    """The network's outputs for a flat account."""

    def flat(chunk: Tensor) -> Sequence[Tensor]:
        features, times = windows.inputs(chunk)
        return network(features, times, features.new_zeros(len(chunk), 3))

    return in_chunks(flat, ends)


@torch.no_grad()
def in_chunks(compute: Callable[[Tensor], Sequence[Tensor]], ends: Tensor) -> list[Tensor]:
    return [torch.cat(parts) for parts in zip(*map(compute, torch.split(ends, _CHUNK)), strict=True)]


def frozen_value(critic: nn.Module, action: Tensor, latent: Tensor) -> Tensor:
    """The Critic's summed outputs, with a gradient for the action alone."""
    training = critic.training
    critic.eval().requires_grad_(False)
    value = critic(action, latent.detach()).sum(1)
    critic.train(training).requires_grad_(True)
    return value


class _Objective:
    def __init__(self, network: Trader, windows: Windows, fredf_weight: float, validation: Tensor) -> None:
        self.network, self.windows, self.fredf_weight = network, windows, fredf_weight
        self.validation = validation

    def __len__(self) -> int:
        return len(self.windows.training)

    def parts(self, ends: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def loss(self, rows: Tensor) -> Tensor:
        parts = self.parts(self.windows.training[rows])
        return torch.stack([_WEIGHTS[name] * part for name, part in parts.items()]).sum()

    def validate(self) -> dict[str, float]:
        """Training windows are scored in the same way, so that the two curves can be compared."""
        training = spaced(self.windows.training, len(self.validation) // 4)
        return self._curves("training", training) | self._curves("validation", self.validation)

    def _curves(self, period: str, ends: Tensor) -> dict[str, float]:
        means: dict[str, float] = {}
        for chunk in torch.split(ends, _CHUNK):
            for name, part in self.parts(chunk).items():
                means[name] = means.get(name, 0.0) + float(part) * len(chunk) / len(ends)
        served = sum(_WEIGHTS[name] * means[name] for name in _SERVED)
        return {period: served} | {f"{period} {name}": mean for name, mean in means.items()}

    def served(
        self, cues: Tensor, summary: Tensor | None, action: Tensor, side: Tensor, future: Future
    ) -> dict[str, Tensor]:
        bands, bar_range = self.network.bands(cues, summary)
        return {
            "bands": (pinball(bands, future.close) / self.network.bands.deviations).mean(),
            "range": functional.l1_loss(bar_range, future.high - future.low),
            "imitation": fredf(action, teach(future, side), self.fredf_weight),
        }


class _Heads(_Objective):
    def __init__(self, network: Trader, windows: Windows, fredf_weight: float) -> None:
        super().__init__(network, windows, fredf_weight, spaced(windows.validation, _CHUNK))
        self.ends = torch.cat((windows.training, self.validation)).sort().values
        (self.recent,) = in_chunks(lambda ends: [network.cues.recent(windows.inputs(ends)[0])], self.ends)

    def parts(self, ends: Tensor) -> dict[str, Tensor]:
        network = self.network
        cues = network.cues.join(self.recent[torch.searchsorted(self.ends, ends)], self.windows.times[ends])
        action = network.policy(network.reflex(cues))
        return self.served(cues, None, action, torch.zeros_like(ends), self.windows.future(ends))


class _Whole(_Objective):
    def __init__(self, network: Trader, windows: Windows, settings: Settings) -> None:
        validation = spaced(windows.validation, settings.validation_windows)
        super().__init__(network, windows, settings.fredf_weight, validation)
        later = windows.later_features(spaced(windows.training, _CALIBRATION_WINDOWS))
        self.deviations = later.std((0, 1)).clamp(min=1e-3)

    def parts(self, ends: Tensor) -> dict[str, Tensor]:
        network, windows = self.network, self.windows
        features, times = windows.inputs(ends)
        future, position = windows.future(ends), windows.invent_positions(ends) * network.training
        latent, summary, forecast = network.encoder(features, times)
        cues = network.cues(features, times)
        action = network.act(cues, network.account(position, times), latent)
        parts = self.served(cues, summary, action, position[:, 0], future)

        errors = (forecast - windows.later_features(ends)) / self.deviations
        parts["forecast"] = functional.huber_loss(errors, torch.zeros_like(errors), delta=3.0)
        # Random actions, never the teacher's: from those it would learn that a bold action always pays.
        tried = torch.lerp(action.detach(), torch.rand_like(action), 0.8)
        expected, earned = network.critic(tried, latent), rewards(tried, future)
        if expected.shape[1] == 1:
            earned = earned.sum(1, keepdim=True)
        parts["critic"] = fredf(expected, earned, self.fredf_weight)
        if network.training:
            parts["value"] = -frozen_value(network.critic, action, latent).mean()
        return parts
