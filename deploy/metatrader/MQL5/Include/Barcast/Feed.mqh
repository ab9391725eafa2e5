// An indicator's decisions: the replay file for history, and the EA's latest answer for each new bar.
#ifndef BARCAST_FEED_MQH
#define BARCAST_FEED_MQH

#include <Barcast/Replay.mqh>

class BarcastFeed
{
private:
   BarcastReplay m_rows;
   string m_latest_path;

public:
   void Setup(const string model)
   {
      string fault = "";
      if(!m_rows.LoadFor(Period(), BarcastReplayPath(model, Symbol()), FILE_COMMON, fault))
         Print("barcast shows no history: " + fault);
      m_latest_path = BarcastLatestPath(model, Symbol());
   }

   // Call it first in OnCalculate. Returns the first bar to fill: an answer comes after its bar has closed.
   int Refresh(const datetime &time[], const int rates_total, const int prev_calculated)
   {
      ArraySetAsSeries(time, false);
      if(rates_total >= 2 && m_rows.LastTime() < (long)time[rates_total - 2])
         m_rows.CatchUp(Period(), m_latest_path);
      return prev_calculated > 2 ? prev_calculated - 2 : 0;
   }

   // Of the window that ends with the bar at `bar_time`; EMPTY_VALUE if there is none.
   double Band(const datetime bar_time, const int band) const
   {
      BarcastDecision row;
      ZeroMemory(row);
      if(!m_rows.Find((long)bar_time, row) || row.bands[band] == BARCAST_ABSENT)
         return EMPTY_VALUE;
      return row.bands[band];
   }

   double Pattern(const datetime bar_time) const
   {
      BarcastDecision row;
      ZeroMemory(row);
      if(!m_rows.Find((long)bar_time, row) || row.pattern == BARCAST_ABSENT)
         return EMPTY_VALUE;
      return row.pattern;
   }
};

#endif
