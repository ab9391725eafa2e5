// A window as a request, and a reply as an answer.
#ifndef BARCAST_WIRE_MQH
#define BARCAST_WIRE_MQH

#include <Barcast/Answer.mqh>
#include <Barcast/Json.mqh>
#include <Barcast/Window.mqh>

// Every request names this max_risk, and the reply's risk is read as a share of it. The trader's own limit
// is applied afterwards, as it is to a replay file, and the gateway learns nothing of the account.
#define BARCAST_ASKED_RISK 0.01

string BarcastRequestId(const BarcastWindow &window)
{
   return "mt5-" + BarcastFileWord(window.symbol) + "-" + IntegerToString(window.last_time);
}

// DoubleToString can turn a NaN into a huge number that looks valid. The gateway refuses null by name.
string BarcastJsonNumber(const double value, const int digits)
{
   if(!MathIsValidNumber(value))
      return "null";
   return DoubleToString(value, digits);
}

string BarcastRequest(const BarcastWindow &window, const string clock_name, const bool allow_untrained)
{
   string request = "{\"symbol\":" + BarcastQuoted(window.symbol)
                    + ",\"timeframe\":" + BarcastQuoted(BarcastTimeframeName(window.timeframe))
                    + ",\"model\":" + BarcastQuoted(window.model)
                    + ",\"request_id\":" + BarcastQuoted(BarcastRequestId(window))
                    + ",\"clock\":" + BarcastQuoted(clock_name)
                    + ",\"now\":" + IntegerToString(window.tick_time)
                    + ",\"max_risk\":" + DoubleToString(BARCAST_ASKED_RISK, 2);
   if(allow_untrained)
      request += ",\"allow_untrained_symbol\":true";
   if(StringLen(window.position) > 0)
      request += ",\"position\":" + window.position;
   request += ",\"bars\":[";
   int digits = (int)SymbolInfoInteger(window.symbol, SYMBOL_DIGITS);
   for(int i = 0; i < ArraySize(window.rates); i++)
   {
      if(i > 0)
         request += ",";
      request += "[" + IntegerToString((long)window.rates[i].time)
                 + "," + BarcastJsonNumber(window.rates[i].open, digits)
                 + "," + BarcastJsonNumber(window.rates[i].high, digits)
                 + "," + BarcastJsonNumber(window.rates[i].low, digits)
                 + "," + BarcastJsonNumber(window.rates[i].close, digits)
                 + "," + IntegerToString(window.rates[i].tick_volume) + "]";
   }
   return request + "]}";
}

// "code: message", or "" if the node holds no error.
string BarcastErrorIn(const BarcastJson &json, const int node)
{
   int error = json.Member(node, "error");
   if(error < 0)
      return "";
   return json.Text(error, "code") + ": " + json.Text(error, "message");
}

bool BarcastReadTrade(const BarcastJson &json, const int trade, BarcastDecision &decision)
{
   // The request had no account, so a trade with lots was made for someone else.
   if(!BarcastReadSide(json.Text(trade, "signal"), decision.side) || json.Member(trade, "lots") >= 0)
      return false;
   decision.trades = true;
   if(json.Text(trade, "action") == "hold")
      return true;
   double risk = 0;
   if(json.Text(trade, "action") != BarcastSideName(decision.side)
      || !json.Number(json.Member(trade, "risk"), risk)
      || !json.Number(json.Member(trade, "stop_distance"), decision.stop_distance)
      || !json.Number(json.Member(trade, "take_distance"), decision.take_distance))
      return false;
   decision.risk_share = risk / BARCAST_ASKED_RISK;
   return BarcastIsSound(decision);
}

void BarcastReadFan(const BarcastJson &json, const int forecast, BarcastAnswer &answer)
{
   string names[BARCAST_BANDS] = {"p05", "p25", "close", "p75", "p95"};
   for(int band = 0; band < BARCAST_BANDS; band++)
   {
      int item = json.First(json.Member(forecast, names[band]));
      double price = 0;
      for(int ahead = 0; ahead < BARCAST_HORIZON && json.Number(item, price); ahead++)
      {
         answer.fan[band][ahead] = price;
         item = json.Next(item);
      }
      answer.decision.bands[band] = answer.fan[band][0];
   }
}

void BarcastReadAnswer(const BarcastJson &json, const int node, const BarcastWindow &window,
                       BarcastAnswer &answer)
{
   BarcastClearAnswer(answer);
   answer.fault = BarcastErrorIn(json, node);
   if(StringLen(answer.fault) > 0)
      return;
   double bar_time = 0;
   double version = 0;
   if(json.Text(node, "request_id") != BarcastRequestId(window) || json.Text(node, "symbol") != window.symbol
      || json.Text(node, "model") != window.model
      || json.Text(node, "timeframe") != BarcastTimeframeName(window.timeframe)
      || !json.Number(json.Member(node, "bar_time"), bar_time) || (long)bar_time != window.last_time
      || !json.Number(json.Member(node, "version"), version))
   {
      answer.fault = "the reply is not for this request";
      return;
   }
   int trade = json.Member(node, "trade");
   if(trade >= 0 && !BarcastReadTrade(json, trade, answer.decision))
   {
      answer.fault = "the reply's trade is incomplete, or asks for more than was allowed";
      return;
   }
   answer.version = (int)version;
   answer.edge = json.Text(node, "edge");
   answer.decision.bar_time = window.last_time;
   answer.decision.last_close = window.last_close;
   double pattern = 0;
   if(json.Number(json.Member(node, "pattern_probability"), pattern))
      answer.decision.pattern = pattern;
   BarcastReadFan(json, json.Member(node, "forecast"), answer);
}

#endif
