// Numbers, times and names as text.
#ifndef BARCAST_TEXT_MQH
#define BARCAST_TEXT_MQH

bool BarcastIsDigit(const ushort letter)
{
   return letter >= '0' && letter <= '9';
}

// 0 past the end.
ushort BarcastLetter(const string &text, const int at)
{
   if(at >= StringLen(text))
      return 0;
   return StringGetCharacter(text, at);
}

// Moves `at` past a run of digits, and says whether there was one.
bool BarcastSkipDigits(const string &text, int &at)
{
   int start = at;
   while(BarcastIsDigit(BarcastLetter(text, at)))
      at++;
   return at > start;
}

// StringToDouble alone reads "null" as 0, and "1.5x" as 1.5.
bool BarcastReadNumber(string text, double &value)
{
   int at = 0;
   if(BarcastLetter(text, at) == '-')
      at++;
   if(!BarcastSkipDigits(text, at))
      return false;
   if(BarcastLetter(text, at) == '.')
   {
      at++;
      if(!BarcastSkipDigits(text, at))
         return false;
   }
   if(BarcastLetter(text, at) == 'e' || BarcastLetter(text, at) == 'E')
   {
      at++;
      if(BarcastLetter(text, at) == '+' || BarcastLetter(text, at) == '-')
         at++;
      if(!BarcastSkipDigits(text, at))
         return false;
   }
   if(at < StringLen(text))
      return false;
   value = StringToDouble(text);
   return MathIsValidNumber(value) && MathAbs(value) < 1e15;
}

string BarcastPrice(const string symbol, const double price)
{
   return DoubleToString(price, (int)SymbolInfoInteger(symbol, SYMBOL_DIGITS));
}

string BarcastWhen(const long seconds)
{
   return TimeToString((datetime)seconds, TIME_DATE | TIME_MINUTES);
}

string BarcastTrimmed(string text)
{
   StringTrimLeft(text);
   StringTrimRight(text);
   return text;
}

// Part of a file's name: anything but ASCII letters and digits becomes "_", as in `barcast replay`.
string BarcastFileWord(string name)
{
   string word = "";
   for(int at = 0; at < StringLen(name); at++)
   {
      ushort letter = StringGetCharacter(name, at);
      if(BarcastIsDigit(letter) || (letter >= 'A' && letter <= 'Z') || (letter >= 'a' && letter <= 'z'))
         word += ShortToString(letter);
      else
         word += "_";
   }
   return word;
}

// "H1" for PERIOD_H1.
string BarcastTimeframeName(const ENUM_TIMEFRAMES timeframe)
{
   return StringSubstr(EnumToString(timeframe), 7);
}

bool BarcastReadTimeframe(const string name, ENUM_TIMEFRAMES &timeframe)
{
   ENUM_TIMEFRAMES known[20] =
   {
      PERIOD_M1, PERIOD_M2, PERIOD_M3, PERIOD_M4, PERIOD_M5, PERIOD_M6, PERIOD_M10, PERIOD_M12, PERIOD_M15,
      PERIOD_M20, PERIOD_M30, PERIOD_H1, PERIOD_H2, PERIOD_H3, PERIOD_H4, PERIOD_H6, PERIOD_H8, PERIOD_H12,
      PERIOD_D1, PERIOD_W1
   };
   for(int i = 0; i < 20; i++)
   {
      if(BarcastTimeframeName(known[i]) == name)
      {
         timeframe = known[i];
         return true;
      }
   }
   return false;
}

#endif
