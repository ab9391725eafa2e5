// Draws an answer's bands to the right of the chart's last closed bar.
#ifndef BARCAST_FAN_MQH
#define BARCAST_FAN_MQH

#include <Barcast/Answer.mqh>
#include <Barcast/Window.mqh>

#define BARCAST_FAN_PREFIX "barcast-fan-"

void BarcastEraseFan()
{
   ObjectsDeleteAll(0, BARCAST_FAN_PREFIX);
}

void BarcastDrawFan(const BarcastWindow &window, const BarcastAnswer &answer)
{
   ENUM_LINE_STYLE styles[BARCAST_BANDS] = {STYLE_DOT, STYLE_DASH, STYLE_SOLID, STYLE_DASH, STYLE_DOT};
   BarcastEraseFan();
   for(int band = 0; band < BARCAST_BANDS; band++)
   {
      long time = window.last_time;
      double price = window.last_close;
      for(int ahead = 0; ahead < BARCAST_HORIZON && answer.fan[band][ahead] != BARCAST_ABSENT; ahead++)
      {
         long next_time = window.opened + ahead * PeriodSeconds(window.timeframe);
         double next_price = answer.fan[band][ahead];
         string name = BARCAST_FAN_PREFIX + IntegerToString(band) + "-" + IntegerToString(ahead);
         ObjectCreate(0, name, OBJ_TREND, 0, (datetime)time, price, (datetime)next_time, next_price);
         ObjectSetInteger(0, name, OBJPROP_COLOR, clrDodgerBlue);
         ObjectSetInteger(0, name, OBJPROP_STYLE, styles[band]);
         ObjectSetInteger(0, name, OBJPROP_RAY_RIGHT, false);
         time = next_time;
         price = next_price;
      }
   }
   ChartRedraw();
}

#endif
