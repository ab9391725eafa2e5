// MQL5's own types and the functions that need no terminal, with their quirks.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

// What MetaTrader calls a critical error: the program is removed.
[[noreturn]] void critical(const char *why);

// Casts are needed wherever MetaEditor would warn without one.
struct datetime
{
   long seconds;
   datetime() = default;
   explicit datetime(long value) : seconds(value) {}
   explicit operator long() const { return seconds; }
};

// UTF-16. One that was never assigned is NULL, which differs from "".
class string
{
public:
   std::u16string units;
   bool null = true;
   string();
   string(const char *utf8);
   explicit string(const std::u16string &text);
   void operator+=(const string &more);
   std::string utf8() const;
};
string operator+(const string &left, const string &right);
bool operator==(const string &left, const string &right);
bool operator!=(const string &left, const string &right);

// `T name[]`. It cannot be copied, and an index out of range is fatal.
template <class T> class Array
{
public:
   std::vector<T> items;
   Array() = default;
   Array(Array &&) = default;
   const T &operator[](int index) const
   {
      if(index < 0 || index >= (int)items.size())
         critical("array out of range");
      return items[(size_t)index];
   }
   T &operator[](int index) { return const_cast<T &>(static_cast<const Array &>(*this)[index]); }
};

template <class T> int ArraySize(const Array<T> &array) { return (int)array.items.size(); }

// New numbers are not zeroed.
template <class T> int ArrayResize(Array<T> &array, int size, int reserve = 0)
{
   if(size < 0)
      return -1;
   int before = ArraySize(array);
   array.items.resize((size_t)size);
   if constexpr(std::is_trivially_copyable_v<T>)
      if(size > before)
         std::memset((void *)&array[before], 0x41, sizeof(T) * (size_t)(size - before));
   return size;
}

template <class T> bool ArraySetAsSeries(const Array<T> &array, bool flag)
{
   if(flag)
      critical("the stand-in has no series indexing");
   return true;
}

template <class T> void ZeroMemory(T &variable) { variable = T{}; }

const int CP_ACP = 0, CP_UTF8 = 65001;
const int TIME_DATE = 1, TIME_MINUTES = 2, TIME_SECONDS = 4;
const double EMPTY_VALUE = DBL_MAX;

inline double MathAbs(double value) { return std::fabs(value); }
inline double MathCeil(double value) { return std::ceil(value); }
inline double MathFloor(double value) { return std::floor(value); }
inline double MathRound(double value) { return std::round(value); }
inline double MathMod(double value, double by) { return std::fmod(value, by); }
inline double MathMax(double a, double b) { return a > b ? a : b; }
inline double MathMin(double a, double b) { return a < b ? a : b; }
inline bool MathIsValidNumber(double value) { return std::isfinite(value); }
double NormalizeDouble(double value, int digits);

int StringLen(const string &text);
ushort StringGetCharacter(const string &text, int position);
string StringSubstr(const string &text, int start, int length = -1);
int StringFind(const string &text, const string &match, int start = 0);
int StringReplace(string &text, const string &find, const string &replacement);
int StringSplit(const string &text, ushort separator, Array<string> &result);
int StringTrimLeft(string &text);
int StringTrimRight(string &text);
bool StringToLower(string &text);
string ShortToString(ushort code);
string IntegerToString(long number);
string DoubleToString(double value, int digits = 8);
string TimeToString(datetime value, int mode = TIME_DATE | TIME_MINUTES);
double StringToDouble(const string &text);
long StringToInteger(const string &text);
int StringToCharArray(const string &text, Array<uchar> &array, int start = 0, int count = -1,
                      uint page = CP_ACP);
string CharArrayToString(const Array<uchar> &array, int start = 0, int count = -1, uint page = CP_ACP);
