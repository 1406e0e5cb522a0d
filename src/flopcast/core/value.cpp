#include "flopcast/core/value.hpp"

#include "flopcast/core/error.hpp"

namespace flopcast {

Value::Value() = default;
Value::Value(Kind kind) : kind_(kind) {}
Value::Value(bool flag) : kind_(Kind::flag), integer_(flag ? 1 : 0) {}
Value::Value(double real) : kind_(Kind::real), real_(real) {}
Value::Value(std::string text) : kind_(Kind::text), text_(std::move(text)) {}
Value::Value(std::string_view text) : kind_(Kind::text), text_(text) {}
Value::Value(const char* text) : kind_(Kind::text), text_(text) {}
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

Value Value::array() { return Value(Kind::array); }
Value Value::object() { return Value(Kind::object); }

Value Value::object(std::initializer_list<Member> members) {
  Value result = object();
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

bool Value::flag() const {
  ensure(kind_ == Kind::flag, "a value was read as a flag");
  return integer_ != 0;
}

Count Value::integer() const {
  ensure(kind_ == Kind::integer, "a value was read as an integer");
  return integer_;
}

double Value::number() const {
  ensure(is_number(), "a value was read as a number");
  return kind_ == Kind::integer ? static_cast<double>(integer_) : real_;
}

const std::string& Value::text() const {
  ensure(kind_ == Kind::text, "a value was read as text");
  return text_;
}

const Value* Value::find(std::string_view key) const {
  for (std::size_t i = keys_.size();
       i-- > 0;) {  // Of a repeated key the last counts, as in Python.
    if (keys_[i] == key) return &items_[i];
  }
  return nullptr;
}

const Value& Value::at(std::string_view key) const {
  if (const Value* found = find(key)) return *found;
  throw InternalError(fmt::format("no member '{}'", key));
}

Value& Value::push(Value item) {
  ensure(kind_ == Kind::array, "only an array takes items");
  items_.push_back(std::move(item));
  return *this;
}

Value& Value::set(std::string_view key, Value item) {
  ensure(kind_ == Kind::object, "only an object takes members");
  if (const Value* found = find(key)) {
    items_[static_cast<std::size_t>(found - items_.data())] = std::move(item);
    return *this;
  }
  return append(key, std::move(item));
}

Value& Value::append(std::string_view key, Value item) {
  keys_.emplace_back(key);
  items_.push_back(std::move(item));
  return *this;
}

}  // namespace flopcast
