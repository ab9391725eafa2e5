#property description "The chance that the window ending with each bar shows the model's pattern."
#property indicator_separate_window
#property indicator_minimum 0
#property indicator_maximum 1
#property indicator_buffers 1
#property indicator_plots 1
#property indicator_type1 DRAW_HISTOGRAM
#property indicator_color1 clrDodgerBlue
#property indicator_label1 "Pattern probability"

#include <Barcast/Feed.mqh>

input string InpModel = "pattern"; // Model

BarcastFeed g_feed;
double g_probability[];

int OnInit()
{
   SetIndexBuffer(0, g_probability, INDICATOR_DATA);
   PlotIndexSetDouble(0, PLOT_EMPTY_VALUE, EMPTY_VALUE);
   g_feed.Setup(InpModel);
   return INIT_SUCCEEDED;
}

int OnCalculate(const int rates_total, const int prev_calculated, const datetime &time[],
                const double &open[], const double &high[], const double &low[], const double &close[],
                const long &tick_volume[], const long &volume[], const int &spread[])
{
   for(int i = g_feed.Refresh(time, rates_total, prev_calculated); i < rates_total; i++)
      g_probability[i] = g_feed.Pattern(time[i]);
   return rates_total;
}
