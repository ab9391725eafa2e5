// What keeps restarts, and the EAs of one terminal, from acting twice.
#ifndef BARCAST_CLAIMS_MQH
#define BARCAST_CLAIMS_MQH

#include <Barcast/Text.mqh>

#define BARCAST_ANY_MAGIC 0  // no EA may have it, so a claim under it binds them all

// A file's handle, or INVALID_HANDLE while another program has it. The file is opened unshared, and so the
// lock ends with its holder, even in a crash.
int BarcastLock(const string symbol, const long magic)
{
   return FileOpen("barcast\\lock-" + IntegerToString(magic) + "-" + BarcastFileWord(symbol),
                   FILE_WRITE | FILE_TXT | FILE_ANSI);
}

string BarcastClaimName(const string symbol, const long magic)
{
   return "bc." + IntegerToString(AccountInfoInteger(ACCOUNT_LOGIN)) + "." + IntegerToString(magic) + "."
          + symbol;
}

bool BarcastIsClaimed(const string symbol, const long magic, const long opened)
{
   return GlobalVariableGet(BarcastClaimName(symbol, magic)) >= (double)opened;
}

// True once for each bar, whichever chart of this terminal asks and however often the EA restarts.
bool BarcastClaimBar(const string symbol, const long magic, const long opened)
{
   string name = BarcastClaimName(symbol, magic);
   if(!GlobalVariableCheck(name))
      GlobalVariableSet(name, 0.0);
   double claimed = GlobalVariableGet(name);
   if(claimed >= (double)opened || !GlobalVariableSetOnCondition(name, (double)opened, claimed))
      return false;
   GlobalVariablesFlush();
   return true;
}

#endif
