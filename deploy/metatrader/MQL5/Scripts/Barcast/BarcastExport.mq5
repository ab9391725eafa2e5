#property description "Writes the chart's closed bars, the symbol's specification and your pattern labels."
#property description "A thumb up marks a pattern's last bar, and a thumb down that of a window without it."
#property script_show_inputs

#include <Barcast/Text.mqh>

input int InpBars = 50000; // Most bars

// In the common folder, beside the replay files.
int Create(const string suffix)
{
   string path = "barcast\\" + BarcastFileWord(Symbol()) + "-" + suffix;
   string folder = TerminalInfoString(TERMINAL_COMMONDATA_PATH) + "\\Files\\";
   int file = FileOpen(path, FILE_WRITE | FILE_TXT | FILE_ANSI | FILE_COMMON);
   if(file == INVALID_HANDLE)
      Alert("barcast cannot write " + folder + path + "; is it open in another program?");
   else
      Print("Writing " + folder + path);
   return file;
}

// The terminal may still be fetching history, and answers with what it has.
bool LoadClosedBars(MqlRates &rates[])
{
   int most = TerminalInfoInteger(TERMINAL_MAXBARS) - 1;  // CopyRates fails beyond it
   if(most > InpBars)
      most = InpBars;
   for(int attempt = 0; attempt < 30 && !IsStopped(); attempt++)
   {
      int wanted = Bars(Symbol(), Period()) - 1;
      if(wanted > most)
         wanted = most;
      if(wanted > 0 && CopyRates(Symbol(), Period(), 1, wanted, rates) > 0
         && SeriesInfoInteger(Symbol(), Period(), SERIES_SYNCHRONIZED) != 0)
         return true;
      Sleep(1000);
   }
   return false;
}

void WriteBars(const MqlRates &rates[])
{
   int file = Create(BarcastTimeframeName(Period()) + ".csv");
   if(file == INVALID_HANDLE)
      return;
   int digits = (int)SymbolInfoInteger(Symbol(), SYMBOL_DIGITS);
   FileWriteString(file, "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>\r\n");
   for(int i = 0; i < ArraySize(rates); i++)
   {
      FileWriteString(file, TimeToString(rates[i].time, TIME_DATE)
                      + "\t" + TimeToString(rates[i].time, TIME_SECONDS)
                      + "\t" + DoubleToString(rates[i].open, digits)
                      + "\t" + DoubleToString(rates[i].high, digits)
                      + "\t" + DoubleToString(rates[i].low, digits)
                      + "\t" + DoubleToString(rates[i].close, digits)
                      + "\t" + IntegerToString(rates[i].tick_volume)
                      + "\t" + IntegerToString(rates[i].real_volume)
                      + "\t" + IntegerToString(rates[i].spread) + "\r\n");
   }
   FileClose(file);
   Print(IntegerToString(ArraySize(rates)) + " bars from " + BarcastWhen((long)rates[0].time));
}

string Field(const string name, const ENUM_SYMBOL_INFO_DOUBLE which)
{
   return "  \"" + name + "\": " + DoubleToString(SymbolInfoDouble(Symbol(), which), 10) + ",\r\n";
}

// As a request's `instrument`.
void WriteInstrument()
{
   int file = Create("instrument.json");
   if(file == INVALID_HANDLE)
      return;
   string text = "{\r\n" + Field("point", SYMBOL_POINT) + Field("tick_size", SYMBOL_TRADE_TICK_SIZE)
                 + Field("tick_value", SYMBOL_TRADE_TICK_VALUE_LOSS)
                 + Field("contract_size", SYMBOL_TRADE_CONTRACT_SIZE) + Field("volume_min", SYMBOL_VOLUME_MIN)
                 + Field("volume_step", SYMBOL_VOLUME_STEP) + Field("volume_max", SYMBOL_VOLUME_MAX);
   double margin = 0;
   double ask = SymbolInfoDouble(Symbol(), SYMBOL_ASK);
   if(OrderCalcMargin(ORDER_TYPE_BUY, Symbol(), 1.0, ask, margin) && margin > 0)
      text += "  \"margin_per_lot\": " + DoubleToString(margin, 2) + ",\r\n";
   text += "  \"stops_level\": " + IntegerToString(SymbolInfoInteger(Symbol(), SYMBOL_TRADE_STOPS_LEVEL));
   FileWriteString(file, text + "\r\n}\r\n");
   FileClose(file);
}

// The time of the bar that holds `time`, or 0.
long BarAround(const MqlRates &rates[], const long time)
{
   for(int i = ArraySize(rates) - 1; i >= 0; i--)
   {
      long opened = (long)rates[i].time;
      if(opened <= time)
         return time < opened + PeriodSeconds(Period()) ? opened : 0;
   }
   return 0;
}

void WriteLabels(const MqlRates &rates[])
{
   string rows = "";
   for(int i = 0; i < ObjectsTotal(0); i++)
   {
      string name = ObjectName(0, i);
      long type = ObjectGetInteger(0, name, OBJPROP_TYPE);
      if(type != OBJ_ARROW_THUMB_UP && type != OBJ_ARROW_THUMB_DOWN)
         continue;
      long marked = ObjectGetInteger(0, name, OBJPROP_TIME);
      long end_time = BarAround(rates, marked);
      if(end_time == 0)
         Print("The mark at " + BarcastWhen(marked) + " is on no exported bar, and is left out");
      else
         rows += BarcastWhen(end_time) + "," + IntegerToString(type == OBJ_ARROW_THUMB_UP ? 1 : 0) + "\r\n";
   }
   // A chart without marks must not wipe out an earlier export.
   if(StringLen(rows) == 0)
      return;
   int file = Create(BarcastTimeframeName(Period()) + "-labels.csv");
   if(file == INVALID_HANDLE)
      return;
   FileWriteString(file, "end_time,label\r\n" + rows);
   FileClose(file);
}

void OnStart()
{
   MqlRates rates[];
   if(!LoadClosedBars(rates))
   {
      Alert("barcast found no synchronised bars; check the connection, and run this again");
      return;
   }
   WriteBars(rates);
   WriteInstrument();
   WriteLabels(rates);
}
