from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ForecastRequest(_message.Message):
    __slots__ = ("symbol", "timeframe", "bars", "model", "version", "request_id", "clock", "now", "allow_untrained_symbol", "quote", "account", "max_risk", "instrument", "position", "after_time", "packed_bars")
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    TIMEFRAME_FIELD_NUMBER: _ClassVar[int]
    BARS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    NOW_FIELD_NUMBER: _ClassVar[int]
    ALLOW_UNTRAINED_SYMBOL_FIELD_NUMBER: _ClassVar[int]
    QUOTE_FIELD_NUMBER: _ClassVar[int]
    ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    MAX_RISK_FIELD_NUMBER: _ClassVar[int]
    INSTRUMENT_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    AFTER_TIME_FIELD_NUMBER: _ClassVar[int]
    PACKED_BARS_FIELD_NUMBER: _ClassVar[int]
    symbol: str
    timeframe: str
    bars: _containers.RepeatedCompositeFieldContainer[Bar]
    model: str
    version: int
    request_id: str
    clock: str
    now: int
    allow_untrained_symbol: bool
    quote: Quote
    account: Account
    max_risk: float
    instrument: Instrument
    position: Position
    after_time: int
    packed_bars: bytes
    def __init__(self, symbol: _Optional[str] = ..., timeframe: _Optional[str] = ..., bars: _Optional[_Iterable[_Union[Bar, _Mapping]]] = ..., model: _Optional[str] = ..., version: _Optional[int] = ..., request_id: _Optional[str] = ..., clock: _Optional[str] = ..., now: _Optional[int] = ..., allow_untrained_symbol: _Optional[bool] = ..., quote: _Optional[_Union[Quote, _Mapping]] = ..., account: _Optional[_Union[Account, _Mapping]] = ..., max_risk: _Optional[float] = ..., instrument: _Optional[_Union[Instrument, _Mapping]] = ..., position: _Optional[_Union[Position, _Mapping]] = ..., after_time: _Optional[int] = ..., packed_bars: _Optional[bytes] = ...) -> None: ...

class Bar(_message.Message):
    __slots__ = ("time", "open", "high", "low", "close", "tick_volume")
    TIME_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    TICK_VOLUME_FIELD_NUMBER: _ClassVar[int]
    time: int
    open: float
    high: float
    low: float
    close: float
    tick_volume: float
    def __init__(self, time: _Optional[int] = ..., open: _Optional[float] = ..., high: _Optional[float] = ..., low: _Optional[float] = ..., close: _Optional[float] = ..., tick_volume: _Optional[float] = ...) -> None: ...

class Quote(_message.Message):
    __slots__ = ("bid", "ask")
    BID_FIELD_NUMBER: _ClassVar[int]
    ASK_FIELD_NUMBER: _ClassVar[int]
    bid: float
    ask: float
    def __init__(self, bid: _Optional[float] = ..., ask: _Optional[float] = ...) -> None: ...

class Account(_message.Message):
    __slots__ = ("balance", "equity", "free_margin")
    BALANCE_FIELD_NUMBER: _ClassVar[int]
    EQUITY_FIELD_NUMBER: _ClassVar[int]
    FREE_MARGIN_FIELD_NUMBER: _ClassVar[int]
    balance: float
    equity: float
    free_margin: float
    def __init__(self, balance: _Optional[float] = ..., equity: _Optional[float] = ..., free_margin: _Optional[float] = ...) -> None: ...

class Instrument(_message.Message):
    __slots__ = ("point", "tick_size", "tick_value", "contract_size", "volume_min", "volume_step", "volume_max", "stops_level", "margin_per_lot")
    POINT_FIELD_NUMBER: _ClassVar[int]
    TICK_SIZE_FIELD_NUMBER: _ClassVar[int]
    TICK_VALUE_FIELD_NUMBER: _ClassVar[int]
    CONTRACT_SIZE_FIELD_NUMBER: _ClassVar[int]
    VOLUME_MIN_FIELD_NUMBER: _ClassVar[int]
    VOLUME_STEP_FIELD_NUMBER: _ClassVar[int]
    VOLUME_MAX_FIELD_NUMBER: _ClassVar[int]
    STOPS_LEVEL_FIELD_NUMBER: _ClassVar[int]
    MARGIN_PER_LOT_FIELD_NUMBER: _ClassVar[int]
    point: float
    tick_size: float
    tick_value: float
    contract_size: float
    volume_min: float
    volume_step: float
    volume_max: float
    stops_level: int
    margin_per_lot: float
    def __init__(self, point: _Optional[float] = ..., tick_size: _Optional[float] = ..., tick_value: _Optional[float] = ..., contract_size: _Optional[float] = ..., volume_min: _Optional[float] = ..., volume_step: _Optional[float] = ..., volume_max: _Optional[float] = ..., stops_level: _Optional[int] = ..., margin_per_lot: _Optional[float] = ...) -> None: ...

class Position(_message.Message):
    __slots__ = ("side", "lots", "open_price", "open_time")
    SIDE_FIELD_NUMBER: _ClassVar[int]
    LOTS_FIELD_NUMBER: _ClassVar[int]
    OPEN_PRICE_FIELD_NUMBER: _ClassVar[int]
    OPEN_TIME_FIELD_NUMBER: _ClassVar[int]
    side: str
    lots: float
    open_price: float
    open_time: int
    def __init__(self, side: _Optional[str] = ..., lots: _Optional[float] = ..., open_price: _Optional[float] = ..., open_time: _Optional[int] = ...) -> None: ...

class ForecastResponse(_message.Message):
    __slots__ = ("id", "request_id", "model", "version", "symbol", "timeframe", "bar_time", "edge", "forecast", "probability_up", "pattern_probability", "trade", "error")
    ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    TIMEFRAME_FIELD_NUMBER: _ClassVar[int]
    BAR_TIME_FIELD_NUMBER: _ClassVar[int]
    EDGE_FIELD_NUMBER: _ClassVar[int]
    FORECAST_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_UP_FIELD_NUMBER: _ClassVar[int]
    PATTERN_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    TRADE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    id: str
    request_id: str
    model: str
    version: int
    symbol: str
    timeframe: str
    bar_time: int
    edge: str
    forecast: Forecast
    probability_up: float
    pattern_probability: float
    trade: Trade
    error: Error
    def __init__(self, id: _Optional[str] = ..., request_id: _Optional[str] = ..., model: _Optional[str] = ..., version: _Optional[int] = ..., symbol: _Optional[str] = ..., timeframe: _Optional[str] = ..., bar_time: _Optional[int] = ..., edge: _Optional[str] = ..., forecast: _Optional[_Union[Forecast, _Mapping]] = ..., probability_up: _Optional[float] = ..., pattern_probability: _Optional[float] = ..., trade: _Optional[_Union[Trade, _Mapping]] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class Forecast(_message.Message):
    __slots__ = ("close", "p05", "p25", "p75", "p95", "bar_range")
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    P05_FIELD_NUMBER: _ClassVar[int]
    P25_FIELD_NUMBER: _ClassVar[int]
    P75_FIELD_NUMBER: _ClassVar[int]
    P95_FIELD_NUMBER: _ClassVar[int]
    BAR_RANGE_FIELD_NUMBER: _ClassVar[int]
    close: _containers.RepeatedScalarFieldContainer[float]
    p05: _containers.RepeatedScalarFieldContainer[float]
    p25: _containers.RepeatedScalarFieldContainer[float]
    p75: _containers.RepeatedScalarFieldContainer[float]
    p95: _containers.RepeatedScalarFieldContainer[float]
    bar_range: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, close: _Optional[_Iterable[float]] = ..., p05: _Optional[_Iterable[float]] = ..., p25: _Optional[_Iterable[float]] = ..., p75: _Optional[_Iterable[float]] = ..., p95: _Optional[_Iterable[float]] = ..., bar_range: _Optional[_Iterable[float]] = ...) -> None: ...

class Trade(_message.Message):
    __slots__ = ("signal", "action", "risk", "stop_distance", "take_distance", "stop_loss", "take_profit", "lots", "reason_code", "reason", "actor")
    SIGNAL_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    RISK_FIELD_NUMBER: _ClassVar[int]
    STOP_DISTANCE_FIELD_NUMBER: _ClassVar[int]
    TAKE_DISTANCE_FIELD_NUMBER: _ClassVar[int]
    STOP_LOSS_FIELD_NUMBER: _ClassVar[int]
    TAKE_PROFIT_FIELD_NUMBER: _ClassVar[int]
    LOTS_FIELD_NUMBER: _ClassVar[int]
    REASON_CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    signal: str
    action: str
    risk: float
    stop_distance: float
    take_distance: float
    stop_loss: float
    take_profit: float
    lots: float
    reason_code: str
    reason: str
    actor: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, signal: _Optional[str] = ..., action: _Optional[str] = ..., risk: _Optional[float] = ..., stop_distance: _Optional[float] = ..., take_distance: _Optional[float] = ..., stop_loss: _Optional[float] = ..., take_profit: _Optional[float] = ..., lots: _Optional[float] = ..., reason_code: _Optional[str] = ..., reason: _Optional[str] = ..., actor: _Optional[_Iterable[float]] = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: str
    message: str
    def __init__(self, code: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ("models",)
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[ModelInfo]
    def __init__(self, models: _Optional[_Iterable[_Union[ModelInfo, _Mapping]]] = ...) -> None: ...

class ModelInfo(_message.Message):
    __slots__ = ("name", "version", "family", "description", "symbols", "timeframe", "bars_needed", "needs_volume", "edge")
    class EdgeEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    FAMILY_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    TIMEFRAME_FIELD_NUMBER: _ClassVar[int]
    BARS_NEEDED_FIELD_NUMBER: _ClassVar[int]
    NEEDS_VOLUME_FIELD_NUMBER: _ClassVar[int]
    EDGE_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    family: str
    description: str
    symbols: _containers.RepeatedScalarFieldContainer[str]
    timeframe: str
    bars_needed: int
    needs_volume: bool
    edge: _containers.ScalarMap[str, str]
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., family: _Optional[str] = ..., description: _Optional[str] = ..., symbols: _Optional[_Iterable[str]] = ..., timeframe: _Optional[str] = ..., bars_needed: _Optional[int] = ..., needs_volume: _Optional[bool] = ..., edge: _Optional[_Mapping[str, str]] = ...) -> None: ...
