#include <toml++/toml.h>

#include "flopcast/core/error.hpp"
#include "flopcast/core/value.hpp"

namespace flopcast {
namespace {

Value convert(const toml::node& node, std::string_view origin, int depth) {
  if (depth > nesting_limit) refuse("{} nests deeper than the limit of {}", origin, nesting_limit);
  if (const auto* flag = node.as_boolean()) return flag->get();
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* real = node.as_floating_point()) return real->get();
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* date = node.as_date()) {
    return fmt::format("{:04}-{:02}-{:02}", (*date)->year, (*date)->month, (*date)->day);
  }
  if (const auto* array = node.as_array()) {
    Value result = Value::array();
    for (const toml::node& item : *array) result.push(convert(item, origin, depth + 1));
    return result;
  }
  if (const auto* table = node.as_table()) {
    Value result = Value::object();
    for (const auto& [key, item] : *table)
      result.append(key.str(), convert(item, origin, depth + 1));
    return result;
  }
  refuse("{}, line {}: no setting takes a time of day", origin, node.source().begin.line);
}

// Each dot of a key opens a table, and toml++ bounds only brackets: a long key overflows its stack.
void refuse_long_keys(std::string_view text, std::string_view origin) {
  constexpr int most_dots = 4 * nesting_limit;
  int dots = 0;
  Count line = 1;
  for (const char c : text) {
    if (c == '\n') ++line, dots = 0;
    if (c != '.' || ++dots <= most_dots) continue;
    refuse("{}, line {} nests deeper than the limit of {}, or has over {} dots; split it", origin,
           line, nesting_limit, most_dots);
  }
}

}  // namespace

Value parse_toml(std::string_view text, std::string_view origin) {
  refuse_long_keys(text, origin);
  try {
    return convert(toml::parse(text), origin, 0);
  } catch (const toml::parse_error& error) {
    refuse("{}, line {}: this is not valid TOML. {}", origin, error.source().begin.line,
           error.description());
  }
}

}  // namespace flopcast
