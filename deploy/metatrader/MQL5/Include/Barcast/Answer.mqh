// What a model said about one window. The gateway and a replay file both come to this.
#ifndef BARCAST_ANSWER_MQH
#define BARCAST_ANSWER_MQH

#define BARCAST_BANDS 5     // the close at 5, 25, 50, 75 and 95 per cent
#define BARCAST_HORIZON 24
#define BARCAST_ABSENT (-1.0)

// A number that the model does not make is BARCAST_ABSENT.
struct BarcastDecision
{
   long bar_time;         // of the window's last bar
   double last_close;
   bool trained_on;
   bool trades;           // false for a model that only forecasts
   int side;              // 1 buy, -1 sell, 0 flat
   double risk_share;     // of the risk that the trader allows; 0 means open nothing
   double stop_distance;  // in price, from the entry
   double take_distance;
   double bands[BARCAST_BANDS];  // for the coming bar
   double pattern;
};

struct BarcastAnswer
{
   string fault;  // if it is not empty, the rest means nothing
   int version;
   string edge;
   BarcastDecision decision;
   double fan[BARCAST_BANDS][BARCAST_HORIZON];
};

void BarcastClearAnswer(BarcastAnswer &answer)
{
   answer.fault = "";
   answer.version = 0;
   answer.edge = "";
   ZeroMemory(answer.decision);
   answer.decision.pattern = BARCAST_ABSENT;
   for(int band = 0; band < BARCAST_BANDS; band++)
   {
      answer.decision.bands[band] = BARCAST_ABSENT;
      for(int ahead = 0; ahead < BARCAST_HORIZON; ahead++)
         answer.fan[band][ahead] = BARCAST_ABSENT;
   }
}

string BarcastSideName(const int side)
{
   if(side == 0)
      return "flat";
   return side > 0 ? "buy" : "sell";
}

bool BarcastReadSide(const string name, int &side)
{
   side = name == "buy" ? 1 : (name == "sell" ? -1 : 0);
   return name == BarcastSideName(side);
}

// No answer may ask for more than the whole of the allowed risk, or for a position without both levels.
bool BarcastIsSound(const BarcastDecision &decision)
{
   if(decision.risk_share == 0)
      return true;
   return decision.side != 0 && decision.risk_share > 0 && decision.risk_share <= 1
          && decision.stop_distance > 0 && decision.take_distance > 0;
}

#endif
