"""Turn a wish into an order that the broker accepts and that keeps the risk budget, or into `hold`."""

import math
from decimal import Decimal
from functools import lru_cache

from barcast.errors import Code, Refusal
from barcast.trading.actions import Wish
from barcast.wire.replies import ReasonCode, Trade
from barcast.wire.requests import Account, Instrument, Query

REFUSED_QUOTE_SHARE = 0.10
HELD_QUOTE_ATR = 3.0

_SLACK = 1e-9
"""Of one step. In binary floats 0.29 / 0.01 is just under 29."""


def check_terms(query: Query, last_close: float) -> None:
    """Refuse a quote or an instrument that cannot be right."""
    quote, instrument = query.quote, query.instrument
    if quote is not None:
        if quote.ask < quote.bid:
            raise Refusal(Code.BAD_QUOTE, f"quote.ask, {quote.ask}, is below quote.bid, {quote.bid}.")
        if max(last_close - quote.bid, quote.ask - last_close) > REFUSED_QUOTE_SHARE * last_close:
            raise Refusal(
                Code.BAD_QUOTE,
                f"The quote, {quote.bid} / {quote.ask}, is more than {REFUSED_QUOTE_SHARE:.0%} from the last "
                f"close, {last_close}. Check that the quote and the bars are of one symbol.",
            )
    if instrument is not None and instrument.volume_max < instrument.volume_min:
        raise Refusal(Code.BAD_FIELD, "instrument.volume_max is below instrument.volume_min.")


def price_digits(atr: float) -> int:
    """Decimals that resolve a ten-thousandth of an ATR."""
    return 4 - math.floor(math.log10(atr)) if atr else 12


def make_trade(wish: Wish, query: Query, last_close: float, atr: float) -> Trade:
    trade: Trade = {"signal": wish.signal, "action": "hold"}
    if atr == 0:
        trade["signal"] = "flat"
        return _explain(trade, "no_movement", "Prices did not move in this window.")
    if wish.signal == "flat":
        return _explain(trade, "no_signal", "The model wants no position.")
    bid, ask = (query.quote.bid, query.quote.ask) if query.quote else (last_close, last_close)
    moved = abs(bid - last_close) / atr
    if moved > HELD_QUOTE_ATR:
        return _explain(trade, "quote_moved", f"The price has moved {moved:.1f} ATR since the last close.")
    if not _set_levels(trade, wish, bid, ask, query.instrument, atr):
        return _explain(trade, "levels_out_of_range", "The stop or the take would not be above zero.")
    trade["risk"] = wish.risk_share * query.max_risk
    if query.account and query.instrument and not _set_lots(trade, query.account, query.instrument):
        return trade
    trade["action"] = wish.signal
    return trade


def _set_levels(
    trade: Trade, wish: Wish, bid: float, ask: float, instrument: Instrument | None, atr: float
) -> bool:
    """A buy opens at the ask and closes at the bid, and the broker measures levels from the closing price."""
    tick = instrument.tick_size if instrument else 10.0 ** -price_digits(atr)
    # One tick more than the broker asks for, so that no rounding on its side refuses the order.
    least = tick + (instrument.stops_level * instrument.point if instrument else 0.0)
    side, entry, closing = (1, ask, bid) if wish.signal == "buy" else (-1, bid, ask)
    # In whole ticks, and mirrored for a sell, so that a stop is always below and a take above.
    entry, closing, least = side * entry / tick, side * closing / tick, least / tick
    wished_stop, wished_take = (
        round(entry - wish.stop_distance / tick),
        round(entry + wish.take_distance / tick),
    )
    stop = min(wished_stop, math.floor(closing - least + 1e-3))
    take = max(wished_take, math.ceil(max(closing + least, entry + 1) - 1e-3))
    if min(side * stop, side * take) <= 0:
        return False
    digits = decimals(tick)
    trade["stop_distance"] = round((entry - stop) * tick, digits + 3)
    trade["take_distance"] = round((take - entry) * tick, digits + 3)
    trade["stop_loss"] = round(side * stop * tick, digits)
    trade["take_profit"] = round(side * take * tick, digits)
    if stop != wished_stop:
        _explain(trade, "stop_widened", "The stop was moved out past the spread and the stops level.")
    if take != wished_take:
        _explain(trade, "take_widened", "The take was moved out past the stops level.")
    return True


def _set_lots(trade: Trade, account: Account, instrument: Instrument) -> bool:
    loss_per_lot = trade["stop_distance"] / instrument.tick_size * instrument.tick_value
    by_risk = whole_lots(trade["risk"] * account.equity / loss_per_lot, instrument.volume_step)
    if by_risk < instrument.volume_min:
        loss = instrument.volume_min * loss_per_lot
        share = (
            f"{100 * loss / account.equity:.3g}% of equity" if account.equity > 0 else "more than the equity"
        )
        reason = f"The minimum lot would risk {share}, and this trade may risk {100 * trade['risk']:.3g}%."
        _explain(trade, "below_min_lot", reason)
        return False
    cap, limit = instrument.volume_max, "volume_max"
    if instrument.margin_per_lot is not None:
        free = account.equity if account.free_margin is None else account.free_margin
        cap, limit = min((cap, limit), (free / instrument.margin_per_lot, "the free margin"))
    lots = min(by_risk, whole_lots(cap, instrument.volume_step))
    if lots < instrument.volume_min:
        _explain(trade, "not_enough_margin", f"The minimum lot is more than {limit} allows.")
        return False
    if lots < by_risk:
        _explain(trade, "lots_capped", f"Lots were cut from {by_risk:g} to fit {limit}.")
    trade["lots"] = lots
    return True


def whole_lots(lots: float, step: float) -> float:
    """Round down to the volume step."""
    return round(math.floor(lots / step + _SLACK) * step, decimals(step))


@lru_cache(maxsize=64)
def decimals(step: float) -> int:
    """Twelve significant digits undo the noise in a step that was printed as 0.010000000000000002."""
    return max(0, -int(Decimal(f"{step:.12g}").as_tuple().exponent))


def _explain(trade: Trade, code: ReasonCode, reason: str) -> Trade:
    """The prose keeps every reason. The code is why the trade is held or, failing that, the first change."""
    if "reason" not in trade or code not in ("take_widened", "lots_capped"):
        trade["reason_code"] = code
    trade["reason"] = f"{trade['reason']} {reason}" if "reason" in trade else reason
    return trade
