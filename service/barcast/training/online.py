"""The online stage: an actor trades its way through recent bars under the position policy, and learns."""

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from barcast.errors import BarcastError
from barcast.market.bars import Floats, History
from barcast.networks.stored import load_network
from barcast.networks.trader import Trader
from barcast.repository.manifest import ActorTrade, TrainedSymbol
from barcast.repository.versions import ModelVersion
from barcast.trading.actions import Wish, net_actor, position_state
from barcast.trading.broker import Deal, Terms, simulate
from barcast.training.actor_critic import answer, frozen_value, in_chunks
from barcast.training.calibration import check_varies
from barcast.training.checkpoints import Progress
from barcast.training.fit import Diverged, descend
from barcast.training.hindsight import DISCOUNT, RISK_AVERSION, net_share, teach
from barcast.training.splits import Past, Split, index_at
from barcast.training.task import Task, Trained
from barcast.training.windows import Windows
from barcast.wire.requests import Position

ONLINE_BARS = 1500
"""Of each symbol: three months of H1."""
VALIDATION_BARS = 500

_BARS_PER_UPDATE = 10
_UPDATES_PER_TARGET = 10
_TARGET_STEP = 0.9
_LEARNING_RATE = 3e-4
_EXPLORATION = 0.05
"""The standard deviation of the noise on each of the six outputs."""


class Step(NamedTuple):
    """One bar, or a batch of them."""

    cues: Tensor
    account: Tensor
    latent: Tensor
    action: Tensor
    reward: Tensor
    taught: Tensor
    """The teacher's net share."""


class Desk:
    """One position at a time, traded by the back-test's broker, which follows the position policy."""

    def __init__(self, history: History, atr: Floats, terms: Terms, first_bar: int) -> None:
        self._history, self._atr, self._terms = history, atr, terms
        # The broker runs whole periods, so each bar replays the wishes since the open position began.
        self._start = first_bar
        self._wishes: list[Wish | None] = []
        self._open: Deal | None = None

    def state(self) -> tuple[float, float, float]:
        """As a request before the next bar would give it."""
        bars, deal, end = self._history.bars, self._open, self._start + len(self._wishes)
        position = deal and Position(
            side=deal.side, lots=deal.lots, open_price=deal.open_price, open_time=int(bars.time[deal.opened])
        )
        return position_state(position, bars[:end], float(self._atr[end - 1]))

    def trade(self, wish: Wish | None) -> float:
        """The next bar's change in equity after all costs, in shares of the allowed risk."""
        before = self._replay()[0] if self._wishes else self._terms.deposit
        self._wishes.append(wish)
        after, self._open = self._replay()
        settled = self._open.opened - self._start if self._open else len(self._wishes)
        self._start += settled
        del self._wishes[:settled]
        return (after - before) / (self._terms.deposit * self._terms.max_risk)

    def _replay(self) -> tuple[float, Deal | None]:
        atr = self._atr[self._start - 1 :][: len(self._wishes)]
        ledger = simulate(self._history, self._start, self._wishes, atr, self._terms)
        return float(ledger.equity[-1]), next((deal for deal in ledger.deals if deal.exit == "end"), None)


class _Learner:
    """Two Critics with a target copy each. The encoder and the bands stay as they are."""

    def __init__(self, network: Trader) -> None:
        self._network, self._parent = network, copy.deepcopy(network).requires_grad_(False)
        self._critics = [network.critic, copy.deepcopy(network.critic)]
        self._targets = [copy.deepcopy(critic) for critic in self._critics]
        self._critic_optimisers = [torch.optim.Adam(c.parameters(), _LEARNING_RATE) for c in self._critics]
        self._actor_optimiser = torch.optim.Adam(
            [*network.actor.parameters(), *network.reflex.parameters()], _LEARNING_RATE
        )
        self.errors: list[float] = []

    def learn(self, steps: list[Step]) -> None:
        """From consecutive steps. The last only tells the value of what followed the one before it."""
        cues, account, latent, action, reward, taught = (torch.cat(part) for part in zip(*steps, strict=True))
        with torch.no_grad():
            later = torch.minimum(*(target(action[1:], latent[1:]).sum(1) for target in self._targets))
            wanted = (reward - RISK_AVERSION * reward.square())[:-1] + DISCOUNT * later
            anchor = self._parent.act(cues, account, latent)
        errors = []
        for critic, optimiser in zip(self._critics, self._critic_optimisers, strict=True):
            squared = (critic(action[:-1], latent[:-1]).sum(1) - wanted).square()
            # Random weights keep the two apart, as they start equal.
            descend(optimiser, (2 * torch.rand_like(squared) * squared).mean())
            errors.append(squared.mean().item())
        if not math.isfinite(sum(errors)):
            raise Diverged(1)
        chosen = self._network.act(cues, account, latent)
        value = frozen_value(self._critics[int(np.argmin(errors))], chosen, latent)
        value = value + net_share(chosen) * taught
        # A few months are thin evidence, so the Actor pays for straying from the version it came from.
        descend(self._actor_optimiser, (chosen - anchor).square().sum(1).mean() - value.mean())
        self.errors.append(min(errors))
        if len(self.errors) % _UPDATES_PER_TARGET == 0:
            for target, critic in zip(self._targets, self._critics, strict=True):
                for old, new in zip(target.parameters(), critic.parameters(), strict=True):
                    old.data.lerp_(new.data, _TARGET_STEP)


def fine_tune(parent: ModelVersion, task: Task) -> Trained:
    manifest, reads = parent.manifest, parent.manifest.reads
    network = load_network(parent)
    if not isinstance(network, Trader) or not isinstance(manifest.trade, ActorTrade):
        raise BarcastError(
            f"{parent} has no Actor and Critic to go on with. Train it afresh, without --from."
        )
    if (timeframe := task.split.histories[0].timeframe) != reads.timeframe:
        raise BarcastError(f"{parent} reads {reads.timeframe} bars, and these are {timeframe}.")
    network.to(task.run.device).eval()
    learner = _Learner(network)
    pasts = _recent(task.split, reads.bars_needed)
    stretches = [Windows([past], reads, task.costs, task.run.device) for past in pasts]
    for past, windows in zip(pasts, stretches, strict=True):
        steps: list[Step] = []
        for step in _trade(network, manifest.trade, past.history, windows, task):
            steps.append(step)
            if len(steps) > _BARS_PER_UPDATE:
                learner.learn(steps)
                del steps[:-1]
    check_varies(torch.cat([answer(network, windows, windows.validation)[2] for windows in stretches]))
    return Trained(
        network,
        Progress({f"Critic's error ({_BARS_PER_UPDATE} bars an epoch)": learner.errors}),
        manifest.description,
        manifest.symbols | {past.history.symbol: _seen(parent, past) for past in pasts},
        reads,
        price=float(pasts[0].history.bars.close[-1]),
        trade=manifest.trade,
        notes={"from": str(parent), "preset": manifest.training.get("preset"), "epochs": 1, "best_epoch": 1},
    )


def _recent(split: Split, bars_needed: int) -> list[Past]:
    """The online bars, and then a short validation period that ends where the test period starts."""
    short = min(past.history.bars.last(VALIDATION_BARS).time[0] for past in split.pasts())
    pasts = []
    for past in split.pasts():
        start = max(past.validation_start, index_at(past.history, short))
        first = max(start - ONLINE_BARS - bars_needed, 0)
        pasts.append(Past(past.history[first:], start - first))
    return pasts


def _seen(parent: ModelVersion, past: Past) -> TrainedSymbol:
    """By this stage or by the parent's training."""
    own = past.trained_symbol()
    earlier = parent.manifest.symbols.get(past.history.symbol, own)
    return TrainedSymbol(
        first_time=min(own.first_time, earlier.first_time),
        validation_time=max(own.validation_time, earlier.validation_time),
        last_time=max(own.last_time, earlier.last_time),
        sunday_bars=own.sunday_bars or earlier.sunday_bars,
    )


def _trade(
    network: Trader, rule: ActorTrade, history: History, windows: Windows, task: Task
) -> Iterator[Step]:
    """Each action comes from the weights as they are by then."""

    def encode(ends: Tensor) -> tuple[Tensor, Tensor]:
        inputs = windows.inputs(ends)
        return network.cues(*inputs), network.encoder(*inputs).latent

    ends, atr = windows.training.tolist(), windows.atr.cpu().numpy()
    cues, latents = (torch.split(part, 1) for part in in_chunks(encode, windows.training))
    rows = {end: row for row, end in enumerate(ends)}
    desk = Desk(history, atr, Terms(task.costs), ends[0] + 1)
    for end in tqdm(range(ends[0], ends[-1] + 1), history.symbol, unit="bar", disable=task.run.quiet):
        if (row := rows.get(end)) is None:
            desk.trade(None)
            continue
        with torch.no_grad():
            account = network.account(cues[row].new_tensor([desk.state()]), windows.times[end].view(1, 1))
            action = network.act(cues[row], account, latents[row])
            action = (action + _EXPLORATION * torch.randn_like(action)).clamp(0.01, 0.99)
        largest = (rule.max_stop_atr * float(atr[end]), rule.max_take_atr * float(atr[end]))
        reward = desk.trade(net_actor(action[0].tolist(), *largest, rule.least_share))
        taught = net_share(teach(windows.future(windows.training[row, None]), account[:, 0]))
        yield Step(cues[row], account, latents[row], action, action.new_tensor([reward]), taught)
