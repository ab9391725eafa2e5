// Calls to a barcast gateway, for EAs and scripts. WebRequest runs in neither indicators nor the tester.
#ifndef BARCAST_CLIENT_MQH
#define BARCAST_CLIENT_MQH

#include <Barcast/Wire.mqh>

// In MQL5\Files. The key is no input, because the terminal copies inputs into logs, reports and templates.
#define BARCAST_KEY_FILE "barcast\\api-key.txt"
#define BARCAST_TIMEOUT_MS 5000  // above the gateway's own deadline of 3 s

// StringToCharArray adds a NUL and never shrinks an array. It takes uchar, and WebRequest takes char.
void BarcastToUtf8(const string text, char &bytes[])
{
   uchar raw[];
   int count = StringToCharArray(text, raw, 0, -1, CP_UTF8) - 1;
   ArrayResize(bytes, count > 0 ? count : 0);
   for(int i = 0; i < count; i++)
      bytes[i] = (char)raw[i];
}

string BarcastFromUtf8(const char &bytes[])
{
   int count = ArraySize(bytes);
   if(count == 0)
      return "";
   uchar raw[];
   ArrayResize(raw, count);
   for(int i = 0; i < count; i++)
      raw[i] = (uchar)bytes[i];
   return CharArrayToString(raw, 0, count, CP_UTF8);
}

// `name` is in lower case.
string BarcastHeader(const string headers, const string name)
{
   string lines[];
   int count = StringSplit(headers, '\n', lines);
   for(int i = 0; i < count; i++)
   {
      string lowered = lines[i];
      StringToLower(lowered);
      if(StringFind(lowered, name + ":") == 0)
         return BarcastTrimmed(StringSubstr(lines[i], StringLen(name) + 1));
   }
   return "";
}

class BarcastClient
{
private:
   string m_url;
   string m_clock;
   bool m_allow_untrained;

   // Read for each call, so that a new key needs no restart.
   string KeyHeader() const
   {
      if(!FileIsExist(BARCAST_KEY_FILE))
         return "";
      int file = FileOpen(BARCAST_KEY_FILE, FILE_READ | FILE_SHARE_READ | FILE_TXT | FILE_ANSI);
      if(file == INVALID_HANDLE)
         return "";
      string key = BarcastTrimmed(FileReadString(file));
      FileClose(file);
      return "X-API-Key: " + key + "\r\n";
   }

   string Explain(const int status, const int error, const string headers) const
   {
      if(status == -1 && error == ERR_FUNCTION_NOT_ALLOWED)
         return "add " + m_url + " under Tools > Options > Expert Advisors > Allow WebRequest";
      // 1001 and 1003 are the terminal's own codes for "unreachable" and "timed out or broken".
      if(status < 100 || status > 599)
         return "no reply from " + m_url + " (status " + IntegerToString(status) + ", error "
                + IntegerToString(error) + "); is barcast serve running?";
      // Some builds deliver the headers of a refusal but not its body.
      string fault = "HTTP " + IntegerToString(status) + " " + BarcastHeader(headers, "x-error-code") + ": "
                     + BarcastHeader(headers, "x-error-message");
      if(status == 401)
         fault = fault + " The kit reads the key from MQL5\\Files\\" + BARCAST_KEY_FILE;
      return fault;
   }

public:
   // `clock_name` is the broker's clock: "mt5", or an IANA name such as "UTC".
   void Setup(const string url, const string clock_name, const bool allow_untrained)
   {
      m_url = BarcastTrimmed(url);
      if(StringLen(m_url) > 1 && StringGetCharacter(m_url, StringLen(m_url) - 1) == '/')
         m_url = StringSubstr(m_url, 0, StringLen(m_url) - 1);
      m_clock = BarcastTrimmed(clock_name);
      m_allow_untrained = allow_untrained;
   }

   // True only for status 200 with a whole JSON document. `json` also holds a refusal's body, if it came.
   bool Call(const string method, const string path, const string body, BarcastJson &json, string &fault)
   {
      char sent[];
      char received[];
      string headers = "";
      BarcastToUtf8(body, sent);
      // A connection that lay idle for a bar is reported to stall with status 1003.
      string own_headers = KeyHeader() + "Content-Type: application/json\r\nConnection: close\r\n";
      ResetLastError();
      int status = WebRequest(method, m_url + path, own_headers, BARCAST_TIMEOUT_MS, sent, received, headers);
      int error = GetLastError();
      bool whole = json.Parse(BarcastFromUtf8(received));
      if(status != 200)
         fault = Explain(status, error, headers);
      else if(!whole)
         fault = "the reply is cut off, or is not JSON";
      return status == 200 && whole;
   }

   // Fills in the timeframe and bars_needed of the model that has this name.
   bool Describe(BarcastModel &model, string &fault)
   {
      BarcastJson json;
      if(!Call("GET", "/models", "", json, fault))
         return false;
      string served = "";
      for(int item = json.First(json.Member(0, "models")); item >= 0; item = json.Next(item))
      {
         double needed = 0;
         if(json.Text(item, "name") == model.name && json.Number(json.Member(item, "bars_needed"), needed)
            && needed >= 2 && BarcastReadTimeframe(json.Text(item, "timeframe"), model.timeframe))
         {
            model.bars_needed = (int)needed;
            return true;
         }
         served += " " + json.Text(item, "name");
      }
      fault = "the gateway has no model " + model.name + "; it serves" + served;
      return false;
   }

   // One call for all the windows. Each gets an answer, or a fault of its own.
   void Ask(const BarcastWindow &windows[], BarcastAnswer &answers[])
   {
      int count = ArraySize(windows);
      string body = "{\"requests\":[";
      for(int i = 0; i < count; i++)
      {
         if(i > 0)
            body += ",";
         body += BarcastRequest(windows[i], m_clock, m_allow_untrained);
      }
      BarcastJson json;
      string fault = "";
      bool replied = Call("POST", "/forecast/batch", body + "]}", json, fault);
      ArrayResize(answers, count);
      int item = json.First(json.Member(0, "results"));
      for(int i = 0; i < count; i++)
      {
         BarcastReadAnswer(json, item, windows[i], answers[i]);
         if(!replied)
            answers[i].fault = fault;
         item = json.Next(item);
      }
   }
};

#endif
