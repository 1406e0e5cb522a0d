#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/prettywriter.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "flopcast/core/error.hpp"
#include "flopcast/core/value.hpp"

namespace flopcast {
namespace {

// Builds the tree as the parser meets its parts, so that deep nesting is refused where it starts.
class TreeBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TreeBuilder> {
 public:
  bool Null() { return add({}); }
  bool Bool(bool flag) { return add(flag); }
  bool Int(int integer) { return add(integer); }
  bool Uint(unsigned integer) { return add(integer); }
  bool Int64(Count integer) { return add(integer); }
  bool Uint64(std::uint64_t integer) {
    return std::in_range<Count>(integer) ? add(integer) : add(static_cast<double>(integer));
  }
  bool Double(double real) { return add(real); }
  bool String(const char* text, rapidjson::SizeType size, bool) {
    return add(std::string_view(text, size));
  }
  bool Key(const char* text, rapidjson::SizeType size, bool) {
    open_.back().key.assign(text, size);
    return true;
  }
  bool StartObject() { return open(Value::object()); }
  bool StartArray() { return open(Value::array()); }
  bool EndObject(rapidjson::SizeType) { return close(); }
  bool EndArray(rapidjson::SizeType) { return close(); }

  Value root;

 private:
  struct Container {
    Value value;
    std::string key;  // Of the member to come.
  };

  bool open(Value container) {
    open_.push_back({std::move(container)});
    return open_.size() <= nesting_limit;
  }

  bool close() {
    Value finished = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(finished));
  }

  bool add(Value item) {
    if (open_.empty()) {
      root = std::move(item);
    } else if (auto& [container, key] = open_.back(); container.kind() == Value::Kind::array) {
      container.push(std::move(item));
    } else {
      container.append(key, std::move(item));
    }
    return true;
  }

  std::vector<Container> open_;
};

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
  constexpr unsigned flags =
      kParseNanAndInfFlag | kParseCommentsFlag | kParseTrailingCommasFlag | kParseFullPrecisionFlag;
  MemoryStream stream(text.data(), text.size());
  TreeBuilder builder;
  const ParseResult result = Reader().Parse<flags>(stream, builder);
  if (result.Code() == kParseErrorTermination) {
    refuse("{} nests deeper than the limit of {}", origin, nesting_limit);
  }
  if (result.IsError()) {
    const auto before = text.substr(0, result.Offset());
    refuse("{}, line {}: this is not valid JSON. {}", origin,
           std::count(before.begin(), before.end(), '\n') + 1, GetParseError_En(result.Code()));
  }
  return std::move(builder.root);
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
