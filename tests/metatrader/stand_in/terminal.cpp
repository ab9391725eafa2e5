// Runs a program's event handlers for program.py, and passes its calls back.
// A message is a line of fields with \x1f between them, and \x1e for a line feed within one.
#include "terminal.h"

#include <cstdio>
#include <cstdlib>

[[gnu::weak]] int OnInit();
[[gnu::weak]] void OnDeinit(int reason);
[[gnu::weak]] void OnTick();
[[gnu::weak]] void OnTimer();
[[gnu::weak]] void OnStart();
[[gnu::weak]] int OnCalculate(int, int, const Array<datetime> &, const Array<double> &, const Array<double> &,
                              const Array<double> &, const Array<double> &, const Array<long> &,
                              const Array<long> &, const Array<int> &);

// Inputs and enumerations are set up before main, in no fixed order, so shared state is made on first use.
template <class T> static T &shared()
{
   static T value;
   return value;
}
#define NAME_LISTS shared<std::vector<const char *>>()
#define RECEIVED shared<Array<string>>()
#define BUFFERS shared<std::vector<Array<double> *>>()

int remember_names(const char *names)
{
   NAME_LISTS.push_back(names);
   return 0;
}

string nth_name(const char *names, int position)
{
   for(; position > 0 && names; position--)
      names = std::strchr(names + 1, ' ');
   if(!names)
      return "";
   names += *names == ' ';
   return std::string(names, std::strcspn(names, ",")).c_str();
}

Value::Value(const string &value) : text(value) {}
Value::Value(const char *value) : text(value) {}
Value::Value(bool value) : Value((long)value) {}
Value::Value(int value) : Value((long)value) {}
Value::Value(uint value) : Value((long)value) {}
Value::Value(ulong value) : Value((long)value) {}
Value::Value(datetime value) : Value((long)value) {}
Value::Value(long value) : text(IntegerToString(value)) {}
Value::Value(double value)
{
   char exact[32];
   std::snprintf(exact, sizeof exact, "%.17g", value);
   text = exact;
}

long Value::integer() const
{
   if(StringGetCharacter(text, 0) < 'A')
      return StringToInteger(text);
   std::string name = text.utf8();
   for(const char *names : NAME_LISTS)
      for(int at = 0; std::strstr(names, name.c_str()) && StringLen(nth_name(names, at)); at++)
         if(nth_name(names, at) == text)
            return at;
   critical(name.c_str());
}

// Leaves every field of the response in RECEIVED, and returns the first.
Value call(const char *function, std::initializer_list<Value> arguments)
{
   string message = function;
   for(const Value &argument : arguments)
      message += "\x1f" + argument.text;
   StringReplace(message, "\n", "\x1e");
   std::puts(message.utf8().c_str());
   std::fflush(stdout);
   static char *line = nullptr;
   static size_t capacity = 0;
   ssize_t length = getline(&line, &capacity, stdin);
   if(length < 0)
      std::exit(0);
   line[length - 1] = '\x1f';
   message = line;
   StringReplace(message, "\x1e", "\n");
   StringSplit(message, '\x1f', RECEIVED);
   return RECEIVED[0];
}

template <class T> static void receive(int field, T &target) { target = Value(RECEIVED[field]).as<T>(); }

// For a function that gives its results by reference, and leaves them alone if it fails.
template <class... T> static bool results(const Value &succeeded, T &...targets)
{
   int field = 1;
   if(succeeded.as<bool>())
      (receive(field++, targets), ...);
   return succeeded.as<bool>();
}

bool SymbolInfoTick(string symbol, MqlTick &tick)
{
   return results(call("SymbolInfoTick", {symbol}), tick.time, tick.bid, tick.ask);
}

bool SymbolInfoSessionTrade(string name, ENUM_DAY_OF_WEEK day, uint session, datetime &from, datetime &to)
{
   return results(call("SymbolInfoSessionTrade", {name, day, session}), from, to);
}

bool OrderCalcProfit(ENUM_ORDER_TYPE type, string symbol, double volume, double open, double close,
                     double &profit)
{
   return results(call("OrderCalcProfit", {type, symbol, volume, open, close}), profit);
}

bool OrderCalcMargin(ENUM_ORDER_TYPE type, string symbol, double volume, double price, double &margin)
{
   return results(call("OrderCalcMargin", {type, symbol, volume, price}), margin);
}

template <class Result> static bool trade(const char *function, const MqlTradeRequest &r, Result &result)
{
   Value passed = call(function, {r.action, r.symbol, r.magic, r.type, r.type_filling, r.volume, r.price,
                                  r.sl, r.tp, r.position, r.order});
   results(true, result.retcode, result.comment);
   return passed.as<bool>();
}

bool OrderCheck(MqlTradeRequest &request, MqlTradeCheckResult &result)
{
   return trade("OrderCheck", request, result);
}

bool OrderSend(MqlTradeRequest &request, MqlTradeResult &result)
{
   return trade("OrderSend", request, result);
}

int CopyRates(string symbol, ENUM_TIMEFRAMES period, int start, int count, Array<MqlRates> &rates)
{
   int copied = call("CopyRates", {symbol, period, start, count}).as<int>();
   ArrayResize(rates, copied);
   for(int i = 0, field = 1; i < copied; i++)
   {
      MqlRates &bar = rates[i];
      receive(field++, bar.time);
      for(double *price : {&bar.open, &bar.high, &bar.low, &bar.close})
         receive(field++, *price);
      receive(field++, bar.tick_volume);
      receive(field++, bar.spread);
      bar.real_volume = 0;
   }
   return copied;
}

// The whole array is sent, NUL and all. Bodies cross to Python as hexadecimal.
int WebRequest(string method, string url, string headers, int timeout, const Array<char> &data,
               Array<char> &result, string &result_headers)
{
   std::string hex;
   for(char byte : data.items)
      hex.append({"0123456789abcdef"[(uchar)byte >> 4], "0123456789abcdef"[byte & 15]});
   int status = call("WebRequest", {method, url, headers, timeout, hex.c_str()}).as<int>();
   result_headers = RECEIVED[1];
   hex = RECEIVED[2].utf8();
   result.items.clear();
   for(size_t at = 0; at < hex.size(); at += 2)
      result.items.push_back((char)std::stoi(hex.substr(at, 2), nullptr, 16));
   return status;
}

bool SetIndexBuffer(int index, Array<double> &buffer, ENUM_INDEXBUFFER_TYPE type)
{
   BUFFERS.resize((size_t)index + 1);
   BUFFERS[(size_t)index] = &buffer;
   return true;
}

// Returns the buffers, one after the other. Of the price series, only the times are filled.
static string calculate()
{
   static int calculated = 0;
   Array<MqlRates> rates;
   int total = CopyRates(Symbol(), Period(), 0, Bars(Symbol(), Period()), rates);
   Array<datetime> time;
   for(const MqlRates &bar : rates.items)
      time.items.push_back(bar.time);
   for(Array<double> *buffer : BUFFERS)
      ArrayResize(*buffer, total);
   calculated = OnCalculate(total, calculated, time, {}, {}, {}, {}, {}, {}, {});
   string values;
   for(Array<double> *buffer : BUFFERS)
      for(double value : buffer->items)
         values += Value(value).text + " ";
   return values;
}

int main()
{
   for(string result = "";;)
   {
      string event = call("return", {result}).text;
      result = "";
      if(event == "OnInit")
         result = EnumToString((ENUM_INIT_RETCODE)OnInit());
      else if(event == "OnCalculate")
         result = calculate();
      else if(event == "OnDeinit")
         OnDeinit(0);
      else
         (event == "OnTick" ? OnTick : event == "OnTimer" ? OnTimer : OnStart)();
   }
}
