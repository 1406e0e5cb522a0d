#include <rapidjson/document.h>
#include <rapidjson/error/en.h>
#include <rapidjson/prettywriter.h>

#include <algorithm>
#include <cmath>

#include "flopcast/core/error.hpp"
#include "flopcast/core/value.hpp"

namespace flopcast {
namespace {

std::string_view view(const rapidjson::Value& text) {
  return {text.GetString(), text.GetStringLength()};
}

Value convert(const rapidjson::Value& json, std::string_view origin, int depth) {
  if (depth > nesting_limit) refuse("{} nests deeper than the limit of {}", origin, nesting_limit);
  if (json.IsBool()) return json.GetBool();
  if (json.IsInt64()) return json.GetInt64();
  if (json.IsNumber()) return json.GetDouble();
  if (json.IsString()) return view(json);
  Value result;
  if (json.IsArray()) {
    result = Value::array();
    for (const auto& item : json.GetArray()) result.push(convert(item, origin, depth + 1));
  } else if (json.IsObject()) {
    result = Value::object();
    for (const auto& member : json.GetObject()) {
      result.append(view(member.name), convert(member.value, origin, depth + 1));
    }
  }
  return result;
}

template <class Writer>
void write(const Value& value, Writer& out) {
  const auto string = [&](const std::string& text) {
    out.String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
  };
  switch (value.kind()) {
    case Value::Kind::null: out.Null(); break;
    case Value::Kind::flag: out.Bool(value.flag()); break;
    case Value::Kind::integer: out.Int64(value.integer()); break;
    case Value::Kind::real:
      std::isfinite(value.number()) ? out.Double(value.number()) : out.Null();
      break;
    case Value::Kind::text: string(value.text()); break;
    case Value::Kind::array:
      out.StartArray();
      for (const Value& item : value.items()) write(item, out);
      out.EndArray();
      break;
    case Value::Kind::object:
      out.StartObject();
      for (std::size_t i = 0; i < value.keys().size(); ++i) {
        string(value.keys()[i]);
        write(value.items()[i], out);
      }
      out.EndObject();
      break;
  }
}

}  // namespace

Value parse_json(std::string_view text, std::string_view origin) {
  using namespace rapidjson;
  constexpr unsigned flags = kParseIterativeFlag | kParseNanAndInfFlag | kParseCommentsFlag |
                             kParseTrailingCommasFlag | kParseFullPrecisionFlag;
  rapidjson::Document json;
  json.Parse<flags>(text.data(), text.size());
  if (json.HasParseError()) {
    const auto before = text.substr(0, json.GetErrorOffset());
    refuse("{}, line {}: this is not valid JSON. {}", origin,
           std::count(before.begin(), before.end(), '\n') + 1,
           GetParseError_En(json.GetParseError()));
  }
  return convert(json, origin, 0);
}

std::string to_json(const Value& value, bool indented) {
  rapidjson::StringBuffer buffer;
  if (indented) {
    rapidjson::PrettyWriter<rapidjson::StringBuffer> out(buffer);
    out.SetIndent(' ', 2);
    write(value, out);
  } else {
    rapidjson::Writer<rapidjson::StringBuffer> out(buffer);
    write(value, out);
  }
  return {buffer.GetString(), buffer.GetSize()};
}

}  // namespace flopcast
