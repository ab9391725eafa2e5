// From a decision and a fresh quote to a stop, a take and lots. The arithmetic is the gateway's own.
#ifndef BARCAST_ORDERS_MQH
#define BARCAST_ORDERS_MQH

#include <Barcast/Answer.mqh>
#include <Barcast/Window.mqh>

#define BARCAST_MOVED_ATR 3.0
#define BARCAST_TICK_VALUE_DOUBT 1.25  // exchange rates explain a few per cent, and nothing explains this
#define BARCAST_CENT 0.01              // OrderCalcProfit rounds to the account's currency

struct BarcastOrder
{
   int side;
   double price;
   double stop;
   double take;
   double lots;
   string note;  // why there is no order, or what was adjusted
};

bool BarcastHold(BarcastOrder &order, const string why)
{
   order.note = why;
   return false;
}

ENUM_ORDER_TYPE BarcastOrderType(const int side)
{
   return side > 0 ? ORDER_TYPE_BUY : ORDER_TYPE_SELL;
}

// Halves go to the even neighbour, as they do in the back-test.
double BarcastNearest(const double value)
{
   double below = MathFloor(value);
   if(value - below == 0.5)
      return MathMod(below, 2.0) == 0 ? below : below + 1;
   return MathRound(value);
}

// Rounds down to the step. In binary floats 0.29 / 0.01 is just under 29.
double BarcastWholeLots(const double lots, const double step)
{
   return NormalizeDouble(MathFloor(lots / step + 1e-9) * step, 8);
}

// A buy opens at the ask and closes at the bid, and the broker measures levels from the closing price.
bool BarcastSetLevels(const BarcastWindow &window, const BarcastDecision &decision, const MqlTick &quote,
                      BarcastOrder &order)
{
   order.note = "";
   double tick = SymbolInfoDouble(window.symbol, SYMBOL_TRADE_TICK_SIZE);
   if(decision.risk_share == 0)
      return BarcastHold(order, "the model holds");
   if(!(tick > 0 && quote.bid > 0 && quote.ask >= quote.bid))
      return BarcastHold(order, "the broker's quote or tick size makes no sense");
   if(MathAbs(quote.bid - window.last_close) > BARCAST_MOVED_ATR * window.atr)
      return BarcastHold(order, "the price has moved more than 3 ATR since the last close");
   order.side = decision.side;
   order.price = order.side > 0 ? quote.ask : quote.bid;
   // In whole ticks, and mirrored for a sell, so that a stop is always below and a take above.
   double entry = order.side * order.price / tick;
   double closing = order.side * (order.side > 0 ? quote.bid : quote.ask) / tick;
   double level = (double)SymbolInfoInteger(window.symbol, SYMBOL_TRADE_STOPS_LEVEL);
   double least = (tick + level * SymbolInfoDouble(window.symbol, SYMBOL_POINT)) / tick;
   double wished_stop = BarcastNearest(entry - decision.stop_distance / tick);
   double wished_take = BarcastNearest(entry + decision.take_distance / tick);
   double stop = MathMin(wished_stop, MathFloor(closing - least + 1e-3));
   double take = MathMax(wished_take, MathCeil(MathMax(closing + least, entry + 1) - 1e-3));
   if(MathMin(order.side * stop, order.side * take) <= 0)
      return BarcastHold(order, "the stop or the take would not be above zero");
   int digits = (int)SymbolInfoInteger(window.symbol, SYMBOL_DIGITS);
   order.stop = NormalizeDouble(order.side * stop * tick, digits);
   order.take = NormalizeDouble(order.side * take * tick, digits);
   if(stop != wished_stop)
      order.note = "; the stop was moved out past the spread and the stops level";
   return true;
}

// What one lot loses at the stop, going by the symbol's tick value.
double BarcastLossPerLot(const string symbol, const BarcastOrder &order)
{
   double tick = SymbolInfoDouble(symbol, SYMBOL_TRADE_TICK_SIZE);
   double ticks = MathRound(MathAbs(order.price - order.stop) / tick);
   return ticks * SymbolInfoDouble(symbol, SYMBOL_TRADE_TICK_VALUE_LOSS);
}

// After BarcastSetLevels. `budget` is the money that may be lost at the stop.
bool BarcastSetLots(const string symbol, const double budget, const double max_lots, BarcastOrder &order)
{
   double step = SymbolInfoDouble(symbol, SYMBOL_VOLUME_STEP);
   double least = SymbolInfoDouble(symbol, SYMBOL_VOLUME_MIN);
   double loss_per_lot = BarcastLossPerLot(symbol, order);
   if(!(step > 0 && least > 0 && loss_per_lot > 0))
      return BarcastHold(order, "the broker gives no volume step, minimum or tick value");
   double by_risk = BarcastWholeLots(budget / loss_per_lot, step);
   if(by_risk < least)
      return BarcastHold(order, "the minimum lot would risk " + DoubleToString(least * loss_per_lot, 2)
                         + ", and this trade may risk " + DoubleToString(budget, 2));
   double most = MathMin(max_lots, SymbolInfoDouble(symbol, SYMBOL_VOLUME_MAX));
   if(SymbolInfoDouble(symbol, SYMBOL_VOLUME_LIMIT) > 0)
      most = MathMin(most, SymbolInfoDouble(symbol, SYMBOL_VOLUME_LIMIT));
   double lots = MathMin(by_risk, BarcastWholeLots(most, step));
   if(lots < least)
      return BarcastHold(order, "the minimum lot is above the limit on lots");

   ENUM_ORDER_TYPE type = BarcastOrderType(order.side);
   double profit = 0;
   double margin = 0;
   if(!OrderCalcProfit(type, symbol, lots, order.price, order.stop, profit)
      || !OrderCalcMargin(type, symbol, lots, order.price, margin))
      return BarcastHold(order, "the terminal cannot work out the loss or the margin");
   double loss = -profit;
   double expected = lots * loss_per_lot;
   if(MathMax(loss, expected) > BARCAST_TICK_VALUE_DOUBT * MathMin(loss, expected) + BARCAST_CENT)
      return BarcastHold(order, "the tick value puts the loss at the stop at " + DoubleToString(expected, 2)
                         + ", and OrderCalcProfit at " + DoubleToString(loss, 2));
   double share = loss > budget + BARCAST_CENT ? budget / loss : 1.0;
   if(margin > 0)
      share = MathMin(share, AccountInfoDouble(ACCOUNT_MARGIN_FREE) / margin);
   order.lots = BarcastWholeLots(lots * share, step);
   if(order.lots < least)
      return BarcastHold(order, "the minimum lot is more than the free margin or the risk allows");
   if(order.lots < by_risk)
      order.note += "; lots were cut from " + DoubleToString(by_risk, 2);
   return true;
}

#endif
