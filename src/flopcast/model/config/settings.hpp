// A config seen through its family, so that one reader serves all of them. A setting such as
// "hidden" comes from the first of: the user's overrides, a value that the family's rules fix, the
// config key that the family names for it, and the family's default.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "flopcast/core/fields.hpp"

namespace flopcast {

// No width or count of a real model comes near this, and no product of two overflows.
inline constexpr Count dimension_limit = Count{1} << 24;
inline constexpr Count layer_limit = 4096;

class Settings {
 public:
  // `overrides` is keyed by setting or by config key. The config's Value must outlive this.
  Settings(Fields config, const Value& family, Value overrides = Value::object());

  bool has(std::string_view name) const;
  bool has_default(std::string_view name) const { return defaults_.find(name) != nullptr; }
  bool overridden(std::string_view name) const;

  Count size(std::string_view name, Count most = dimension_limit) const;   // Required, above zero.
  Count size_or(std::string_view name, Count fallback) const;              // Above zero if given.
  Count count(std::string_view name, Count most = dimension_limit) const;  // 0 if absent.
  double number(std::string_view name, double fallback) const;
  bool flag(std::string_view name, bool fallback = false) const;
  std::string text(std::string_view name, std::string_view fallback = "") const;
  std::vector<std::string> texts(std::string_view name) const;
  std::vector<Count> counts(std::string_view name) const;
  std::vector<Fields> objects(std::string_view name) const;
  Fields object(std::string_view name) const;

  // Sums of products of numbers and settings: "2*hidden + experts". a/b rounds down, a flag is 0 or
  // 1, #list is a list's length and list[0] its first item.
  Count evaluate(std::string_view formula) const;

  void fix(std::string_view name, Value value) { fixed_.set(name, std::move(value)); }

  // "hidden_size = 4096" for each of `names` that was read but is not in the config. Those that
  // are worked out from other settings are listed only if `with_formulas`.
  std::vector<std::string> defaulted(const std::vector<std::string>& names,
                                     bool with_formulas) const;

  // Call after reading the model: an override that nothing read would be ignored in silence.
  void refuse_unread_overrides() const;
  [[noreturn]] void refuse_setting(std::string_view name, std::string_view problem) const;

 private:
  struct Source {
    Fields fields;
    std::string key;
    bool from_family = false;

    const Value* value() const { return fields.has(key) ? fields.value().find(key) : nullptr; }
  };

  Source locate(std::string_view name) const;
  std::vector<std::string> keys_of(std::string_view name) const;
  Count bounded(std::string_view name, Count least, Count most) const;
  Count factor(std::string_view word) const;
  void apply(const Fields& rule);

  Fields config_;
  Value keys_, defaults_, fixed_ = Value::object(), overrides_;
  mutable std::set<std::string, std::less<>> read_;
};

}  // namespace flopcast
