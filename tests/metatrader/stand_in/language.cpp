#include "language.h"

#include <cstdio>
#include <cstdlib>
#include <ctime>

void critical(const char *why)
{
   std::fprintf(stderr, "critical error: %s\n", why);
   std::exit(3);
}

string::string() {}
string::string(const std::u16string &text) : units(text), null(false) {}

// Both conversions stay within the basic plane.
string::string(const char *utf8) : null(false)
{
   for(const uchar *at = (const uchar *)utf8; *at;)
   {
      int more = *at < 0x80 ? 0 : *at < 0xE0 ? 1 : 2;
      int code = *at++ & (more == 0 ? 0x7F : more == 1 ? 0x1F : 0x0F);
      for(; more > 0 && *at; more--)
         code = code << 6 | (*at++ & 0x3F);
      units += (char16_t)code;
   }
}

std::string string::utf8() const
{
   std::string bytes;
   for(char16_t code : units)
   {
      int more = code < 0x80 ? 0 : code < 0x800 ? 1 : 2;
      bytes += (char)((more == 0 ? 0 : more == 1 ? 0xC0 : 0xE0) | code >> 6 * more);
      while(more--)
         bytes += (char)(0x80 | (code >> 6 * more & 0x3F));
   }
   return bytes;
}

void string::operator+=(const string &more)
{
   units += more.units;
   null = false;
}

string operator+(const string &left, const string &right) { return string(left.units + right.units); }

bool operator==(const string &left, const string &right)
{
   return left.null == right.null && left.units == right.units;
}

bool operator!=(const string &left, const string &right) { return !(left == right); }

double NormalizeDouble(double value, int digits)
{
   double scale = std::pow(10.0, digits > 8 ? 8 : digits);
   return std::round(value * scale) / scale;
}

int StringLen(const string &text) { return (int)text.units.size(); }

ushort StringGetCharacter(const string &text, int position)
{
   return position >= 0 && position < StringLen(text) ? text.units[(size_t)position] : 0;
}

string StringSubstr(const string &text, int start, int length)
{
   if(start < 0 || start >= StringLen(text))
      return "";
   return string(text.units.substr((size_t)start, (size_t)length));
}

int StringFind(const string &text, const string &match, int start)
{
   return (int)text.units.find(match.units, (size_t)start);
}

int StringReplace(string &text, const string &find, const string &replacement)
{
   int count = 0;
   for(int at = 0; (at = StringFind(text, find, at)) >= 0; at += StringLen(replacement), count++)
      text.units.replace((size_t)at, find.units.size(), replacement.units);
   return count;
}

int StringSplit(const string &text, ushort separator, Array<string> &result)
{
   result.items.assign(text.units.empty() ? 0 : 1, "");
   for(char16_t unit : text.units)
   {
      if(unit == separator)
         result.items.push_back("");
      else
         result.items.back().units += unit;
   }
   return ArraySize(result);
}

int StringTrimLeft(string &text)
{
   int before = StringLen(text);
   text.units.erase(0, text.units.find_first_not_of(u" \t\r\n"));
   return before - StringLen(text);
}

int StringTrimRight(string &text)
{
   int before = StringLen(text);
   text.units.erase(text.units.find_last_not_of(u" \t\r\n") + 1);
   return before - StringLen(text);
}

bool StringToLower(string &text)
{
   for(char16_t &unit : text.units)
      if(unit >= 'A' && unit <= 'Z')
         unit += 'a' - 'A';
   return true;
}

string ShortToString(ushort code) { return string(std::u16string(code ? 1 : 0, code)); }
string IntegerToString(long number) { return std::to_string(number).c_str(); }

string DoubleToString(double value, int digits)
{
   if(std::isnan(value))
      return "9223372129088496176.5";
   char text[400];
   std::snprintf(text, sizeof text, "%.*f", digits >= 0 && digits <= 16 ? digits : 8, value);
   return text;
}

string TimeToString(datetime value, int mode)
{
   std::string format = mode & TIME_DATE ? "%Y.%m.%d" : "";
   if(mode & (TIME_MINUTES | TIME_SECONDS))
      format += std::string(mode & TIME_DATE ? " " : "") + (mode & TIME_SECONDS ? "%H:%M:%S" : "%H:%M");
   char text[32];
   std::strftime(text, sizeof text, format.c_str(), std::gmtime(&value.seconds));
   return text;
}

// Both stop at the first odd character, and give 0 if nothing was read.
double StringToDouble(const string &text) { return std::strtod(text.utf8().c_str(), nullptr); }
long StringToInteger(const string &text) { return std::strtol(text.utf8().c_str(), nullptr, 10); }

// It copies the NUL, counts it, and never shrinks the array. The ANSI page here is Latin-1.
int StringToCharArray(const string &text, Array<uchar> &array, int start, int count, uint page)
{
   std::string bytes = page == CP_UTF8 ? text.utf8() : std::string(text.units.begin(), text.units.end());
   int copied = count < 0 || count > (int)bytes.size() ? (int)bytes.size() + 1 : count;
   if(ArraySize(array) < start + copied)
      ArrayResize(array, start + copied);
   for(int i = 0; i < copied; i++)
      array[start + i] = (uchar)bytes.c_str()[i];
   return copied;
}

string CharArrayToString(const Array<uchar> &array, int start, int count, uint page)
{
   std::vector<uchar> bytes;
   for(int i = start; i < ArraySize(array) && (count < 0 || i < start + count) && array[i]; i++)
      bytes.push_back(array[i]);
   if(page == CP_UTF8)
      return std::string(bytes.begin(), bytes.end()).c_str();
   return string(std::u16string(bytes.begin(), bytes.end()));
}
