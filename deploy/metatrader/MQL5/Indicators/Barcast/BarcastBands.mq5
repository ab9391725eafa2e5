#property description "Where the model expected each bar to close, as it said before the bar opened."
#property indicator_chart_window
#property indicator_buffers 5
#property indicator_plots 5

#include <Barcast/Feed.mqh>

input string InpModel = "samformer"; // Model

BarcastFeed g_feed;
double g_p05[];
double g_p25[];
double g_p50[];
double g_p75[];
double g_p95[];

void StyleBand(const int band, const string label, const ENUM_LINE_STYLE style)
{
   PlotIndexSetInteger(band, PLOT_DRAW_TYPE, DRAW_LINE);
   PlotIndexSetInteger(band, PLOT_LINE_STYLE, style);
   PlotIndexSetInteger(band, PLOT_LINE_COLOR, clrDodgerBlue);
   PlotIndexSetDouble(band, PLOT_EMPTY_VALUE, EMPTY_VALUE);
   PlotIndexSetString(band, PLOT_LABEL, label);
}

int OnInit()
{
   SetIndexBuffer(0, g_p05, INDICATOR_DATA);
   SetIndexBuffer(1, g_p25, INDICATOR_DATA);
   SetIndexBuffer(2, g_p50, INDICATOR_DATA);
   SetIndexBuffer(3, g_p75, INDICATOR_DATA);
   SetIndexBuffer(4, g_p95, INDICATOR_DATA);
   StyleBand(0, "5%", STYLE_DOT);
   StyleBand(1, "25%", STYLE_DASH);
   StyleBand(2, "Median", STYLE_SOLID);
   StyleBand(3, "75%", STYLE_DASH);
   StyleBand(4, "95%", STYLE_DOT);
   g_feed.Setup(InpModel);
   return INIT_SUCCEEDED;
}

int OnCalculate(const int rates_total, const int prev_calculated, const datetime &time[],
                const double &open[], const double &high[], const double &low[], const double &close[],
                const long &tick_volume[], const long &volume[], const int &spread[])
{
   for(int i = g_feed.Refresh(time, rates_total, prev_calculated); i < rates_total; i++)
   {
      datetime before = (datetime)0;
      if(i > 0)
         before = time[i - 1];
      g_p05[i] = g_feed.Band(before, 0);
      g_p25[i] = g_feed.Band(before, 1);
      g_p50[i] = g_feed.Band(before, 2);
      g_p75[i] = g_feed.Band(before, 3);
      g_p95[i] = g_feed.Band(before, 4);
   }
   return rates_total;
}
