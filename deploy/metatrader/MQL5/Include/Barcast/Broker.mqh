// Requests to the trade server, in the form that each symbol accepts.
#ifndef BARCAST_BROKER_MQH
#define BARCAST_BROKER_MQH

#include <Barcast/Account.mqh>
#include <Barcast/Orders.mqh>

#define BARCAST_ATTEMPTS 3
#define BARCAST_DEVIATION 20  // points; only instant and request execution heed it
#define BARCAST_ORDER_SECONDS 60

// The symbol's flags and the order's constants have different values.
ENUM_ORDER_TYPE_FILLING BarcastFilling(const string symbol)
{
   long flags = SymbolInfoInteger(symbol, SYMBOL_FILLING_MODE);
   long execution = SymbolInfoInteger(symbol, SYMBOL_TRADE_EXEMODE);
   if((flags & SYMBOL_FILLING_FOK) != 0)
      return ORDER_FILLING_FOK;
   if((flags & SYMBOL_FILLING_IOC) != 0)
      return ORDER_FILLING_IOC;
   return execution == SYMBOL_TRADE_EXECUTION_EXCHANGE ? ORDER_FILLING_RETURN : ORDER_FILLING_FOK;
}

bool BarcastAccepted(const uint code)
{
   return code == TRADE_RETCODE_DONE || code == TRADE_RETCODE_DONE_PARTIAL || code == TRADE_RETCODE_PLACED;
}

// Only these prove that nothing was filled and that a new price may help. After a timeout nobody knows.
bool BarcastRequoted(const uint code)
{
   return code == TRADE_RETCODE_REQUOTE || code == TRADE_RETCODE_PRICE_CHANGED
          || code == TRADE_RETCODE_PRICE_OFF;
}

string BarcastRefusal(const uint code, const string comment)
{
   return "the broker answered " + IntegerToString((long)code) + " (" + comment + ")";
}

// OrderSend's own result says only that the request was well formed.
uint BarcastSend(MqlTradeRequest &request, string &fault)
{
   MqlTradeResult result;
   ZeroMemory(result);
   if(!OrderSend(request, result) || !BarcastAccepted(result.retcode))
      fault = BarcastRefusal(result.retcode, result.comment);
   return result.retcode;
}

void BarcastFillDeal(const string symbol, const long magic, const BarcastOrder &order,
                     MqlTradeRequest &request)
{
   ZeroMemory(request);
   request.action = TRADE_ACTION_DEAL;
   request.symbol = symbol;
   request.magic = (ulong)magic;
   request.type = BarcastOrderType(order.side);
   request.type_filling = BarcastFilling(symbol);
   request.volume = order.lots;
   request.price = order.price;
   request.sl = order.stop;
   request.tp = order.take;
   request.deviation = BARCAST_DEVIATION;
   request.comment = "barcast";
}

// Sends nothing.
bool BarcastCheck(MqlTradeRequest &request, string &fault)
{
   MqlTradeCheckResult check;
   ZeroMemory(check);
   if(OrderCheck(request, check))
      return true;
   fault = BarcastRefusal(check.retcode, check.comment);
   return false;
}

bool BarcastMoveLevels(const string symbol, const long magic, const ulong ticket, const double stop,
                       const double take, string &fault)
{
   MqlTradeRequest request;
   ZeroMemory(request);
   request.action = TRADE_ACTION_SLTP;
   request.symbol = symbol;
   request.magic = (ulong)magic;
   request.position = ticket;
   request.sl = stop;
   request.tp = take;
   uint code = BarcastSend(request, fault);
   return BarcastAccepted(code) || code == TRADE_RETCODE_NO_CHANGES;
}

// On an exchange the rest of an order stays in the book, where it could fill hours later and blocks every
// close meanwhile. Returns what happened, or "" if no order has been working that long.
string BarcastWithdraw(const string symbol, const long magic)
{
   ulong ticket = BarcastWorkingOrder(symbol, magic);
   // The server's own order for a stop or take may carry the magic number too.
   if(ticket == 0 || OrderGetInteger(ORDER_REASON) != ORDER_REASON_EXPERT
      || (long)TimeCurrent() - OrderGetInteger(ORDER_TIME_SETUP) < BARCAST_ORDER_SECONDS)
      return "";
   MqlTradeRequest request;
   ZeroMemory(request);
   request.action = TRADE_ACTION_REMOVE;
   request.order = ticket;
   string fault = "";
   if(BarcastAccepted(BarcastSend(request, fault)))
      return "cancelled an order that had not filled";
   return "could not cancel an order that has not filled: " + fault;
}

// The terminal's lists lag behind a fill. True once the order is gone, and the position is gone too or,
// after a partial fill, smaller.
bool BarcastAwaitClose(const string symbol, const long magic, const BarcastPosition &position,
                       const bool partial)
{
   for(int waited_ms = 0; waited_ms < 3000; waited_ms += 50)
   {
      bool shown = !PositionSelectByTicket(position.ticket)
                   || (partial && PositionGetDouble(POSITION_VOLUME) < position.lots);
      if(shown && !BarcastHasOrder(symbol, magic))
         return true;
      Sleep(50);
   }
   return false;
}

// True if the symbol has no position of ours afterwards.
bool BarcastClose(const string symbol, const long magic, string &fault)
{
   BarcastPosition position;
   fault = "the broker has not confirmed it";
   for(int attempt = 0; BarcastFindPosition(symbol, magic, position); attempt++)
   {
      // On a netting account, a second close beside one that is still working would open the other side.
      MqlTick quote;
      if(attempt == BARCAST_ATTEMPTS || BarcastHasOrder(symbol, magic) || !SymbolInfoTick(symbol, quote))
         return false;
      BarcastOrder order;
      ZeroMemory(order);
      order.side = -position.side;
      order.lots = position.lots;
      order.price = position.side > 0 ? quote.bid : quote.ask;
      MqlTradeRequest request;
      BarcastFillDeal(symbol, magic, order, request);
      request.position = position.ticket;
      uint code = BarcastSend(request, fault);
      if(BarcastRequoted(code))
         continue;
      bool partial = code == TRADE_RETCODE_DONE_PARTIAL;
      if(!BarcastAccepted(code) || !BarcastAwaitClose(symbol, magic, position, partial))
         return false;
   }
   return true;
}

#endif
