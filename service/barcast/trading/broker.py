"""A simulated broker: one account and one position, filled on bid bars with the worse case inside a bar."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from barcast.market.bars import DAY, Floats, History
from barcast.trading.actions import Wish
from barcast.trading.costs import BASIS_POINT, Costs, broker_times
from barcast.trading.orders import make_trade
from barcast.trading.policy import Holding, plan
from barcast.wire.replies import Trade
from barcast.wire.requests import DEFAULT_MAX_RISK, Account, Instrument, Query, Quote, Side

DEFAULT_DEPOSIT = 10_000.0
LEVERAGE = 100
LOT_VALUE = 100_000
LOT_STEP = 0.01
MOST_LOTS = 1000

Exit = Literal["stop", "take", "signal", "end"]


@dataclass(frozen=True)
class Terms:
    """The account that is simulated."""

    costs: Costs = field(default_factory=Costs)
    deposit: float = DEFAULT_DEPOSIT
    max_risk: float = DEFAULT_MAX_RISK


class Deal(NamedTuple):
    """A position from its opening to its close. Money is in account currency."""

    side: Side
    lots: float
    opened: int
    """The index of a bar, as `closed` is."""
    closed: int
    open_price: float
    close_price: float
    exit: Exit
    profit: float
    """After every cost."""
    spread: float
    commission: float
    swap: float
    equity: float
    """The account's, when the lots were chosen."""
    at_risk: float
    """What the first stop would have lost."""


@dataclass(frozen=True)
class Ledger:
    """Each curve has one value a bar."""

    deposit: float
    contract_size: float
    deals: list[Deal]
    balance: Floats
    equity: Floats
    """At the bar's close."""
    lowest_equity: Floats
    """At the bar's worst price for the position."""
    held: Counter[str]
    """How often an entry that was wished for could not be made, by reason code."""


def contract_size(price: float) -> float:
    """A bar file names none, so take the power of ten that makes a lot worth nearest LOT_VALUE."""
    return 10.0 ** round(math.log10(LOT_VALUE / price))


@dataclass(slots=True)
class _Position:
    side: Side
    sign: int
    lots: float
    units: float
    opened: int
    price: float
    stop: float
    take: float
    equity: float
    at_risk: float
    spread: float
    commission: float
    swap: float = 0.0

    def closing_price(self, bid: float, spread: float) -> float:
        return bid if self.sign > 0 else bid + spread

    def profit_at(self, price: float) -> float:
        return self.sign * (price - self.price) * self.units - self.commission - self.swap


class _Broker:
    def __init__(self, history: History, terms: Terms, size: float) -> None:
        self.balance = terms.deposit
        self.position: _Position | None = None
        self.deals: list[Deal] = []
        self.held: Counter[str] = Counter()
        self._size = size
        self._commission = terms.costs.commission_bp * BASIS_POINT
        # The same requests serve every bar, with their quote, equity and margin changed in place.
        self._quote, self._account = Quote(bid=1.0, ask=1.0), Account(equity=terms.deposit)
        self._instrument = Instrument(
            point=history.point,
            tick_size=history.point,
            tick_value=history.point * size,
            volume_min=LOT_STEP,
            volume_step=LOT_STEP,
            volume_max=MOST_LOTS,
            stops_level=0,
        )
        self._for_levels = Query(
            symbol=history.symbol,
            timeframe=history.timeframe,
            max_risk=terms.max_risk,
            quote=self._quote,
            instrument=self._instrument,
        )
        self._for_lots = self._for_levels.model_copy(update={"account": self._account})

    def equity(self, bid: float, spread: float) -> float:
        position = self.position
        return self.balance + (position.profit_at(position.closing_price(bid, spread)) if position else 0.0)

    def exit_on_gap(self, bar: int, bid: float, spread: float) -> bool:
        """A level that the open has jumped over fills at the open."""
        if (position := self.position) is None:
            return False
        price = position.closing_price(bid, spread)
        if _reached(position.stop, price, -position.sign):
            self.close(position, bar, price, spread, "stop")
        elif _reached(position.take, price, position.sign):
            self.close(position, bar, price, spread, "take")
        return self.position is None

    def follow(
        self, wish: Wish, bar: int, bid: float, spread: float, last_close: float, atr: float, exited: bool
    ) -> None:
        position = self.position
        self._quote.bid, self._quote.ask = bid, bid + spread
        if position and position.side == wish.signal:  # It keeps its lots, so none are worked out.
            trade = make_trade(wish, self._for_levels, last_close, atr)
        else:
            self._account.equity = self.equity(bid, spread)
            self._instrument.margin_per_lot = bid * self._size / LEVERAGE
            trade = make_trade(wish, self._for_lots, last_close, atr)
        holding = Holding(position.side, position.stop) if position else None
        steps = plan(trade, holding, exited_this_bar=exited)
        if position and steps.move_stop_to is not None:
            position.stop = steps.move_stop_to
        if position and steps.close:
            self.close(position, bar, position.closing_price(bid, spread), spread, "signal")
        if steps.open:
            self._open(trade, bar, bid, spread)
        elif self.position is None and trade["action"] == "hold" and trade["signal"] != "flat":
            self.held[trade["reason_code"]] += 1

    def run_bar(self, bar: int, high: float, low: float, spread: float) -> float:
        """Returns the lowest equity. A bar does not say which price came first, so the stop wins."""
        if (position := self.position) is None:
            return self.balance
        worst, best = (low, high) if position.sign > 0 else (high + spread, low + spread)
        if _reached(position.stop, worst, -position.sign):
            self.close(position, bar, position.stop, spread, "stop")
            return self.balance
        lowest = self.balance + position.profit_at(worst)
        if _reached(position.take, best, position.sign):
            self.close(position, bar, position.take, spread, "take")
        return lowest

    def _open(self, trade: Trade, bar: int, bid: float, spread: float) -> None:
        buys = trade["action"] == "buy"
        units, price = trade["lots"] * self._size, bid + spread if buys else bid
        self.position = _Position(
            side="buy" if buys else "sell",
            sign=1 if buys else -1,
            lots=trade["lots"],
            units=units,
            opened=bar,
            price=price,
            stop=trade["stop_loss"],
            take=trade["take_profit"],
            equity=self._account.equity,
            at_risk=trade["stop_distance"] * units,
            spread=spread * units if buys else 0.0,
            commission=self._commission * price * units,
        )

    def close(self, position: _Position, bar: int, price: float, spread: float, why: Exit) -> None:
        position.commission += self._commission * price * position.units
        profit = position.profit_at(price)
        self.balance += profit
        self.position = None
        self.deals.append(
            Deal(
                side=position.side,
                lots=position.lots,
                opened=position.opened,
                closed=bar,
                open_price=position.price,
                close_price=price,
                exit=why,
                profit=profit,
                spread=position.spread if position.sign > 0 else spread * position.units,
                commission=position.commission,
                swap=position.swap,
                equity=position.equity,
                at_risk=position.at_risk,
            )
        )


def _reached(level: float, price: float, direction: int) -> bool:
    """A touch counts, although bid + spread may miss the level by a float's last bit."""
    return direction * (price - level) >= -1e-12 * level


def simulate(
    history: History, start: int, wishes: Sequence[Wish | None], atr: Floats, terms: Terms
) -> Ledger:
    """Trade one bar for each wish, beginning with bar `start`, which is at least 1.

    A wish and its `atr` come from the bars before its own, and are acted on at its open.
    None stands for a refused request: nothing is opened or closed, and the stop and take stay.
    """
    span = slice(start - 1, start + len(wishes))
    period = history[span]
    bars = period.bars
    size = contract_size(float(bars.close[0]))
    broker = _Broker(period, terms, size)
    swaps = np.diff(broker_times(period) // DAY) * bars.close[:-1] * terms.costs.swap_percent / 100 / 365
    columns = (*bars.data[1:5, 1:], bars.close[:-1], terms.costs.spreads(period)[1:], swaps, atr)
    curves = []
    last = span.stop - 1
    for bar, (wish, row) in enumerate(zip(wishes, np.transpose(columns).tolist(), strict=True), start):
        bid, high, low, close, last_close, spread, swap, window_atr = row
        if broker.position:
            broker.position.swap += swap * broker.position.units
        exited = broker.exit_on_gap(bar, bid, spread)
        if wish and (broker.position or wish.signal != "flat"):
            broker.follow(wish, bar, bid, spread, last_close, window_atr, exited)
        lowest = broker.run_bar(bar, high, low, spread)
        if bar == last and (position := broker.position):
            broker.close(position, bar, position.closing_price(close, spread), spread, "end")
        equity = broker.equity(close, spread)
        curves.append((broker.balance, equity, min(lowest, equity)))
    balance, equities, lowest_equities = np.transpose(curves)
    return Ledger(terms.deposit, size, broker.deals, balance, equities, lowest_equities, broker.held)
