#property description "Checks the kit on this terminal, gateway and broker. It sends no order."
#property script_show_inputs

#include <Barcast/Broker.mqh>
#include <Barcast/Claims.mqh>
#include <Barcast/Client.mqh>
#include <Barcast/Replay.mqh>

input string InpGateway = "http://127.0.0.1:8000"; // Gateway
input string InpClock = "mt5";                     // Broker's clock: mt5, UTC, Europe/Athens ...
input string InpModel = "samformer";               // Model
input bool   InpAllowUntrained = false;            // Allow symbols that the model was not trained on

int g_failures = 0;

bool Check(const string what, const bool passed, const string fault)
{
   if(passed)
      Print("ok    " + what);
   else
   {
      Print("FAIL  " + what + ": " + fault);
      g_failures++;
   }
   return passed;
}

void CheckLanguage()
{
   string fault = "this build differs from what the kit assumes; do not trade with it";
   double number = 0;
   Check("numbers as text", DoubleToString(1.5, 2) == "1.50" && BarcastReadNumber("2.5e-05", number)
         && MathAbs(number - 0.000025) < 1e-18 && !BarcastReadNumber("null", number), fault);
   Check("0.29 lots stay 0.29", MathAbs(BarcastWholeLots(0.29, 0.01) - 0.29) < 1e-12, fault);
   string pound = "a" + ShortToString(163);
   char bytes[];
   BarcastToUtf8("an earlier, longer message", bytes);
   BarcastToUtf8(pound, bytes);
   Check("UTF-8 with no NUL", ArraySize(bytes) == 3 && BarcastFromUtf8(bytes) == pound, fault);
   BarcastJson json;
   Check("JSON", json.Parse("{\"a\": [1.25], \"b\": \"a\\u00a3\"}") && json.Text(0, "b") == pound
         && json.Number(json.First(json.Member(0, "a")), number) && number == 1.25
         && !json.Parse("{\"a\": [1.25"), fault);
}

void CheckLock()
{
   int first = BarcastLock(Symbol(), BARCAST_ANY_MAGIC);
   int second = BarcastLock(Symbol(), BARCAST_ANY_MAGIC);
   Check("a lock has one holder", first != INVALID_HANDLE && second == INVALID_HANDLE,
         "the EA cannot tell whether another has its magic number");
   if(first != INVALID_HANDLE)
      FileClose(first);
   if(second != INVALID_HANDLE)
      FileClose(second);
}

bool CheckGateway(BarcastWindow &window, BarcastAnswer &answer)
{
   BarcastClient client;
   client.Setup(InpGateway, InpClock, InpAllowUntrained);
   BarcastModel model;
   ZeroMemory(model);
   model.name = InpModel;
   string fault = "";
   bool passed = client.Describe(model, fault);
   if(!Check("the gateway serves " + InpModel, passed, fault))
      return false;
   BarcastJson json;
   client.Call("POST", "/forecast", "{}", json, fault);
   Check("a refusal's headers arrive", StringFind(fault, "bad_field") >= 0, fault);
   Print(StringLen(BarcastErrorIn(json, 0)) > 0 ? "note  so does its body" : "note  its body does not");
   passed = BarcastLoadWindow(Symbol(), model, window, fault);
   if(!Check("closed bars", passed, fault))
      return false;
   uint started = GetTickCount();
   if(!client.Call("POST", "/forecast", BarcastRequest(window, InpClock, InpAllowUntrained), json, fault))
      return Check("a forecast", false, fault);
   BarcastReadAnswer(json, 0, window, answer);
   Print("note  the call took " + IntegerToString((long)(GetTickCount() - started)) + " ms");
   if(StringLen(answer.edge) > 0)
      Print("note  the model's edge on this symbol is " + answer.edge);
   return Check("a forecast", StringLen(answer.fault) == 0, answer.fault);
}

void CheckFiles(const BarcastWindow &window, const BarcastAnswer &answer)
{
   BarcastReplay replay;
   string fault = "cannot write to MQL5\\Files";
   bool passed = BarcastSaveLatest(window, answer)
                 && replay.Load(BarcastLatestPath(window.model, window.symbol), 0, fault);
   Check("an answer is written and read back", passed, fault);
   if(!replay.Load(BarcastReplayPath(window.model, window.symbol), FILE_COMMON, fault))
      Print("note  for the tester: " + fault);
}

// The smallest buy, with its levels two ATRs away.
void CheckBroker(const BarcastWindow &window)
{
   BarcastDecision decision;
   ZeroMemory(decision);
   decision.side = 1;
   decision.risk_share = 1;
   decision.stop_distance = 2 * window.atr;
   decision.take_distance = 2 * window.atr;
   MqlTick quote;
   BarcastOrder order;
   ZeroMemory(order);
   order.note = "there is no quote";
   double least = SymbolInfoDouble(Symbol(), SYMBOL_VOLUME_MIN);
   bool passed = SymbolInfoTick(Symbol(), quote) && BarcastSetLevels(window, decision, quote, order)
                 && BarcastSetLots(Symbol(), AccountInfoDouble(ACCOUNT_EQUITY), least, order);
   if(!Check("levels, lots and the tick value", passed, order.note))
      return;
   Print("note  the smallest trade with a stop of 2 ATR risks "
         + DoubleToString(order.lots * BarcastLossPerLot(Symbol(), order), 2));
   MqlTradeRequest request;
   BarcastFillDeal(Symbol(), 0, order, request);
   string fault = "";
   passed = BarcastCheck(request, fault);
   if(!passed && (TerminalInfoInteger(TERMINAL_TRADE_ALLOWED) == 0 || MQLInfoInteger(MQL_TRADE_ALLOWED) == 0))
      Print("note  Algo Trading is off; turn it on and run this again, to check an order's form too");
   else
      Check("OrderCheck with " + EnumToString(request.type_filling), passed, fault);
}

void OnStart()
{
   CheckLanguage();
   CheckLock();
   double hours = MathRound((double)((long)TimeTradeServer() - (long)TimeGMT()) / 1800) / 2;
   Print("note  the broker's clock is " + DoubleToString(hours, 1)
         + " hours ahead of UTC; mt5 is 2 in New York's winter and 3 in its summer");
   BarcastWindow window;
   BarcastAnswer answer;
   BarcastClearAnswer(answer);
   if(CheckGateway(window, answer))
   {
      CheckFiles(window, answer);
      CheckBroker(window);
   }
   Alert("barcast self-test: " + IntegerToString(g_failures) + " failed; the Experts tab has the details");
}
