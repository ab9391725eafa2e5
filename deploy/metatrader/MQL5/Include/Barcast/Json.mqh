// A JSON reader that accepts a whole document or nothing, so that a cut-off reply cannot be half believed.
#ifndef BARCAST_JSON_MQH
#define BARCAST_JSON_MQH

#include <Barcast/Text.mqh>

#define BARCAST_JSON_DEPTH 16

enum ENUM_BARCAST_JSON
{
   BARCAST_JSON_OBJECT,
   BARCAST_JSON_ARRAY,
   BARCAST_JSON_STRING,
   BARCAST_JSON_BARE  // a number, true, false or null
};

struct BarcastJsonNode
{
   ENUM_BARCAST_JSON kind;
   string key;
   string text;
   int first;
   int next;
};

string BarcastQuoted(string text)
{
   StringReplace(text, "\\", "\\\\");
   StringReplace(text, "\"", "\\\"");
   return "\"" + text + "\"";
}

// A node is an index: 0 is the root, and -1 is "absent", which every method accepts.
class BarcastJson
{
private:
   string m_text;
   int m_at;
   BarcastJsonNode m_nodes[];

   // The next letter that is not white space, which stays unread.
   ushort Peek()
   {
      ushort letter = BarcastLetter(m_text, m_at);
      while(letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n')
      {
         m_at++;
         letter = BarcastLetter(m_text, m_at);
      }
      return letter;
   }

   bool Accept(const ushort letter)
   {
      if(Peek() != letter)
         return false;
      m_at++;
      return true;
   }

   // After a backslash.
   bool ReadEscape(string &text)
   {
      string name = StringSubstr(m_text, m_at, 1);
      m_at++;
      if(name == "\"" || name == "\\" || name == "/")
         text += name;
      else if(name == "b" || name == "f" || name == "n" || name == "r" || name == "t")
         text += " ";  // only messages hold these, and a message is one line of the log
      else if(name == "u" && m_at + 4 <= StringLen(m_text))
      {
         int code = 0;
         for(int i = 0; i < 4; i++)
         {
            int place = StringFind("0123456789abcdefABCDEF", StringSubstr(m_text, m_at, 1));
            if(place < 0)
               return false;
            code = 16 * code + (place < 16 ? place : place - 6);
            m_at++;
         }
         text += ShortToString((ushort)code);
      }
      else
         return false;
      return true;
   }

   bool ReadString(string &text)
   {
      text = "";
      if(!Accept('\"'))
         return false;
      while(m_at < StringLen(m_text))
      {
         ushort letter = StringGetCharacter(m_text, m_at);
         m_at++;
         if(letter == '\"')
            return true;
         if(letter != '\\')
            text += ShortToString(letter);
         else if(!ReadEscape(text))
            return false;
      }
      return false;
   }

   bool ReadBare(string &text)
   {
      int start = m_at;
      ushort letter = BarcastLetter(m_text, m_at);
      while(letter > ' ' && letter != ',' && letter != ']' && letter != '}')
      {
         m_at++;
         letter = BarcastLetter(m_text, m_at);
      }
      if(m_at == start)
         return false;
      text = StringSubstr(m_text, start, m_at - start);
      double number = 0;
      return text == "true" || text == "false" || text == "null" || BarcastReadNumber(text, number);
   }

   // After the opening bracket.
   bool ReadChildren(const int parent, const ushort closing, const int depth)
   {
      if(Accept(closing))
         return true;
      int last = -1;
      while(last < 0 || Accept(','))
      {
         string key = "";
         if(closing == '}' && (!ReadString(key) || !Accept(':') || Member(parent, key) >= 0))
            return false;
         int child = ArraySize(m_nodes);
         if(!ReadValue(key, depth + 1))
            return false;
         if(last < 0)
            m_nodes[parent].first = child;
         else
            m_nodes[last].next = child;
         last = child;
      }
      return Accept(closing);
   }

   bool ReadValue(const string key, const int depth)
   {
      int node = ArraySize(m_nodes);
      if(depth > BARCAST_JSON_DEPTH || ArrayResize(m_nodes, node + 1, 1024) < 0)
         return false;
      m_nodes[node].key = key;
      m_nodes[node].first = -1;
      m_nodes[node].next = -1;
      if(Accept('{'))
      {
         m_nodes[node].kind = BARCAST_JSON_OBJECT;
         return ReadChildren(node, '}', depth);
      }
      if(Accept('['))
      {
         m_nodes[node].kind = BARCAST_JSON_ARRAY;
         return ReadChildren(node, ']', depth);
      }
      string text = "";
      bool quoted = Peek() == '\"';
      bool whole = quoted ? ReadString(text) : ReadBare(text);
      m_nodes[node].kind = quoted ? BARCAST_JSON_STRING : BARCAST_JSON_BARE;
      m_nodes[node].text = text;
      return whole;
   }

   bool Is(const int node, const ENUM_BARCAST_JSON kind) const
   {
      return node >= 0 && node < ArraySize(m_nodes) && m_nodes[node].kind == kind;
   }

public:
   bool Parse(const string text)
   {
      m_text = text;
      m_at = 0;
      ArrayResize(m_nodes, 0);
      if(ReadValue("", 0) && Peek() == 0)
         return true;
      ArrayResize(m_nodes, 0);
      return false;
   }

   int Member(const int node, const string key) const
   {
      if(!Is(node, BARCAST_JSON_OBJECT))
         return -1;
      int child = m_nodes[node].first;
      while(child >= 0 && m_nodes[child].key != key)
         child = m_nodes[child].next;
      return child;
   }

   // An array's first item.
   int First(const int node) const
   {
      return Is(node, BARCAST_JSON_ARRAY) ? m_nodes[node].first : -1;
   }

   int Next(const int node) const
   {
      return node >= 0 && node < ArraySize(m_nodes) ? m_nodes[node].next : -1;
   }

   // An object's string, or "" if it has none of this name.
   string Text(const int node, const string key) const
   {
      int member = Member(node, key);
      if(!Is(member, BARCAST_JSON_STRING))
         return "";
      return m_nodes[member].text;
   }

   bool Number(const int node, double &value) const
   {
      return Is(node, BARCAST_JSON_BARE) && BarcastReadNumber(m_nodes[node].text, value);
   }
};

#endif
