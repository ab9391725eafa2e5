// Files of decisions: those that `barcast replay` writes, and the EA's latest, which is one row of the same.
#ifndef BARCAST_REPLAY_MQH
#define BARCAST_REPLAY_MQH

#include <Barcast/Answer.mqh>
#include <Barcast/Window.mqh>

#define BARCAST_REPLAY_FORMAT "barcast-replay-1"
#define BARCAST_REPLAY_FACTS 7
#define BARCAST_REPLAY_COLUMNS 13
#define BARCAST_REPLAY_ATR 0.25  // how far two brokers' closes of one bar may lie apart

// In the common folder, which the tester's agents share.
string BarcastReplayPath(const string model, const string symbol)
{
   return "barcast\\replay-" + BarcastFileWord(model) + "-" + BarcastFileWord(symbol) + ".csv";
}

// In the terminal's own folder.
string BarcastLatestPath(const string model, const string symbol)
{
   return "barcast\\latest-" + BarcastFileWord(model) + "-" + BarcastFileWord(symbol) + ".csv";
}

// "-" is a number that the model does not make.
bool BarcastReadCell(const string cell, double &value)
{
   value = BARCAST_ABSENT;
   return cell == "-" || BarcastReadNumber(cell, value);
}

string BarcastCell(const double value)
{
   if(value == BARCAST_ABSENT)
      return ",-";
   return "," + DoubleToString(value, 12);
}

bool BarcastReadRow(const string line, BarcastDecision &row)
{
   string cells[];
   if(StringSplit(line, ',', cells) != BARCAST_REPLAY_COLUMNS)
      return false;
   double bar_time = 0;
   row.side = 0;
   row.trained_on = cells[2] != "0";
   row.trades = cells[3] != "-";
   if(!BarcastReadNumber(cells[0], bar_time) || !BarcastReadNumber(cells[1], row.last_close)
      || (row.trades && !BarcastReadSide(cells[3], row.side)) || !BarcastReadNumber(cells[4], row.risk_share)
      || !BarcastReadNumber(cells[5], row.stop_distance) || !BarcastReadNumber(cells[6], row.take_distance))
      return false;
   row.bar_time = (long)bar_time;
   for(int band = 0; band < BARCAST_BANDS; band++)
   {
      double price = 0;
      if(!BarcastReadCell(cells[7 + band], price))
         return false;
      row.bands[band] = price;
   }
   return BarcastReadCell(cells[12], row.pattern) && BarcastIsSound(row);
}

// For the indicators, which cannot call the gateway.
bool BarcastSaveLatest(const BarcastWindow &window, const BarcastAnswer &answer)
{
   int file = FileOpen(BarcastLatestPath(window.model, window.symbol), FILE_WRITE | FILE_TXT | FILE_ANSI);
   if(file == INVALID_HANDLE)
      return false;
   string text = BARCAST_REPLAY_FORMAT;
   text += "," + window.model + "," + IntegerToString(answer.version) + "," + answer.edge + ","
           + BarcastTimeframeName(window.timeframe) + "," + IntegerToString(ArraySize(window.rates))
           + ",1\r\nbar_time,close,trained_on,signal,risk_share,stop_distance,take_distance,"
           + "p05,p25,p50,p75,p95,pattern_probability\r\n"
           + IntegerToString(window.last_time) + BarcastCell(window.last_close) + ",0,";
   if(answer.decision.trades)
      text += BarcastSideName(answer.decision.side);
   else
      text += "-";
   text += BarcastCell(answer.decision.risk_share) + BarcastCell(answer.decision.stop_distance)
           + BarcastCell(answer.decision.take_distance);
   for(int band = 0; band < BARCAST_BANDS; band++)
      text += BarcastCell(answer.decision.bands[band]);
   bool written = FileWriteString(file, text + BarcastCell(answer.decision.pattern) + "\r\n") > 0;
   FileClose(file);
   return written;
}

class BarcastReplay
{
private:
   BarcastDecision m_rows[];  // in order of time
   ENUM_TIMEFRAMES m_timeframe;
   int m_bars_needed;
   int m_version;
   string m_edge;

   bool ReadFile(const int file)
   {
      string facts[];
      if(StringSplit(FileReadString(file), ',', facts) != BARCAST_REPLAY_FACTS
         || facts[0] != BARCAST_REPLAY_FORMAT || !BarcastReadTimeframe(facts[4], m_timeframe))
         return false;
      m_version = (int)StringToInteger(facts[2]);
      m_edge = facts[3];
      m_bars_needed = (int)StringToInteger(facts[5]);
      int count = (int)StringToInteger(facts[6]);
      if(m_bars_needed < 2 || count < 1 || StringFind(FileReadString(file), "bar_time,") != 0)
         return false;
      for(int i = 0; i < count; i++)
      {
         BarcastDecision row;
         ZeroMemory(row);
         if(FileIsEnding(file) || !BarcastReadRow(FileReadString(file), row) || !Append(row))
            return false;
      }
      return true;
   }

   bool Append(const BarcastDecision &row)
   {
      int count = ArraySize(m_rows);
      if(row.bar_time <= LastTime() || ArrayResize(m_rows, count + 1, 4096) < 0)
         return false;
      m_rows[count] = row;
      return true;
   }

public:
   // `folder` is FILE_COMMON or 0. A file is taken whole or not at all.
   bool Load(const string path, const int folder, string &fault)
   {
      ArrayResize(m_rows, 0);
      int file = FileOpen(path, FILE_READ | FILE_SHARE_READ | FILE_TXT | FILE_ANSI | folder);
      if(file == INVALID_HANDLE)
      {
         fault = "cannot open " + path + " in " + TerminalInfoString(TERMINAL_COMMONDATA_PATH)
                 + "\\Files; write it with barcast replay";
         return false;
      }
      bool whole = ReadFile(file);
      FileClose(file);
      if(!whole)
      {
         fault = path + " is damaged after " + IntegerToString(ArraySize(m_rows))
                 + " rows, or is of another format; write it again with barcast replay";
         ArrayResize(m_rows, 0);
      }
      return whole;
   }

   // After a Load that succeeded.
   void Describe(BarcastModel &model) const
   {
      model.timeframe = m_timeframe;
      model.bars_needed = m_bars_needed;
   }

   long LastTime() const
   {
      int count = ArraySize(m_rows);
      if(count == 0)
         return 0;
      return m_rows[count - 1].bar_time;
   }

   bool Find(const long bar_time, BarcastDecision &row) const
   {
      int low = 0;
      int high = ArraySize(m_rows);
      while(low < high)
      {
         int middle = (low + high) / 2;
         if(m_rows[middle].bar_time < bar_time)
            low = middle + 1;
         else
            high = middle;
      }
      if(low == ArraySize(m_rows) || m_rows[low].bar_time != bar_time)
         return false;
      row = m_rows[low];
      return true;
   }

   // Loads the file if it is of this timeframe, and otherwise holds nothing.
   bool LoadFor(const ENUM_TIMEFRAMES timeframe, const string path, const int folder, string &fault)
   {
      if(!Load(path, folder, fault))
         return false;
      if(m_timeframe == timeframe)
         return true;
      fault = path + " is for " + BarcastTimeframeName(m_timeframe) + " charts";
      ArrayResize(m_rows, 0);
      return false;
   }

   // Adds the EA's latest decision, if it is newer than every row.
   void CatchUp(const ENUM_TIMEFRAMES timeframe, const string path)
   {
      BarcastReplay latest;
      BarcastDecision row;
      ZeroMemory(row);
      string fault = "";
      if(FileIsExist(path) && latest.LoadFor(timeframe, path, 0, fault)
         && latest.Find(latest.LastTime(), row))
         Append(row);
   }

   // What the gateway would have said.
   void Ask(const BarcastWindow &window, BarcastAnswer &answer) const
   {
      BarcastClearAnswer(answer);
      if(!Find(window.last_time, answer.decision))
         answer.fault = "the replay file has no row for this bar";
      else if(MathAbs(answer.decision.last_close - window.last_close) > BARCAST_REPLAY_ATR * window.atr)
         answer.fault = "the replay file's close is over 0.25 ATR from this broker's; export the bars again";
      answer.version = m_version;
      answer.edge = m_edge;
      for(int band = 0; band < BARCAST_BANDS; band++)
         answer.fan[band][0] = answer.decision.bands[band];
   }
};

#endif
