// Reads one object of a settings file. Every refusal names the file, the field and the value.
// A null field counts as absent. The Value must outlive its Fields.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flopcast/core/units.hpp"
#include "flopcast/core/value.hpp"

namespace flopcast {

class Fields {
 public:
  Fields(const Value& object, std::string origin, std::string prefix = "");

  bool has(std::string_view key) const;

  // Without a fallback the field is required. Numbers may be typed as text: "1T", "30d".
  std::string text(std::string_view key, std::optional<std::string_view> fallback = {}) const;
  bool flag(std::string_view key, std::optional<bool> fallback = {}) const;
  double number(std::string_view key, std::optional<double> fallback = {}) const;    // >= 0
  double positive(std::string_view key, std::optional<double> fallback = {}) const;  // > 0
  Count count(std::string_view key, std::optional<Count> fallback = {}, Count least = 1) const;
  Seconds duration(std::string_view key, std::optional<Seconds> fallback = {}) const;
  std::size_t choice(std::string_view key, const std::vector<std::string>& known,
                     std::optional<std::size_t> fallback = {}) const;

  // An absent list or object is empty, and a single item is a list of one.
  std::vector<std::string> texts(std::string_view key) const;
  std::vector<Count> counts(std::string_view key) const;
  std::vector<Fields> objects(std::string_view key) const;
  Fields object(std::string_view key) const;

  // Refuses any other key, so that a misspelt one is not ignored.
  void allow_only(const std::vector<std::string>& known) const;

  // Requires `format_version`, and refuses a file from a later release.
  Count format_version(Count newest) const;

  [[noreturn]] void refuse_field(std::string_view key, std::string_view problem) const;
  std::string where(std::string_view key) const;  // "chip.toml: memory.size"
  const Value& value() const { return *object_; }
  const std::string& origin() const { return origin_; }

 private:
  const Value* field(std::string_view key, bool required) const;
  std::vector<const Value*> list(std::string_view key) const;

  const Value* object_;
  std::string origin_, prefix_;
};

}  // namespace flopcast
