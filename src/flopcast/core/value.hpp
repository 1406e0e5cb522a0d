// One tree for JSON and TOML, read and written. Objects keep the order of their keys.
#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopcast/core/count.hpp"

namespace flopcast {

class Value {
 public:
  enum class Kind : std::uint8_t { null, flag, integer, real, text, array, object };
  struct Member;

  Value();
  Value(bool flag);
  template <std::integral Integer>
  Value(Integer integer) : Value(Kind::integer) {
    integer_ = static_cast<Count>(integer);
  }
  Value(double real);
  Value(std::string text);
  Value(std::string_view text);
  Value(const char* text);
  template <class T>
  Value(const std::optional<T>& maybe) : Value(maybe ? Value(*maybe) : Value()) {}
  template <class T>
  Value(const std::vector<T>& items) : Value(Kind::array) {
    for (const T& item : items) push(item);
  }
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  static Value array();
  static Value object(std::initializer_list<Member> members);
  static Value object();

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::null; }
  bool is_number() const { return kind_ == Kind::integer || kind_ == Kind::real; }

  // These expect the right kind. Users' files are read through Fields, which explains a wrong one.
  bool flag() const;
  Count integer() const;
  double number() const;
  const std::string& text() const;
  const Value& at(std::string_view key) const;

  const std::vector<Value>& items() const { return items_; }  // Of an array, or of an object.
  const std::vector<std::string>& keys() const { return keys_; }
  const Value* find(std::string_view key) const;

  Value& push(Value item);
  Value& set(std::string_view key, Value item);     // Adds or replaces; returns this object.
  Value& append(std::string_view key, Value item);  // Adds a key that is known to be new.

 private:
  explicit Value(Kind kind);

  Kind kind_ = Kind::null;
  Count integer_ = 0;
  double real_ = 0;
  std::string text_;
  std::vector<std::string> keys_;
  std::vector<Value> items_;
};

struct Value::Member {
  std::string_view key;
  Value value;
};

inline constexpr int nesting_limit = 64;

// `origin` names the file in a refusal. JSON may hold comments, trailing commas and Infinity.
Value parse_json(std::string_view text, std::string_view origin);
Value parse_toml(std::string_view text, std::string_view origin);

// Strict JSON: a number that is not finite is written as null.
std::string to_json(const Value& value, bool indented = true);

}  // namespace flopcast
