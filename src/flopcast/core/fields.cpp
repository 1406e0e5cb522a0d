#include "flopcast/core/fields.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

std::string spelt(const Value& value) {
  return value.kind() == Value::Kind::text ? value.text() : to_json(value, false);
}

}  // namespace

Fields::Fields(const Value& object, std::string origin, std::string prefix)
    : object_(&object), origin_(std::move(origin)), prefix_(std::move(prefix)) {
  if (object.kind() == Value::Kind::object) return;
  refuse("{}: {} must be a set of named settings, not '{:.40}'", origin_,
         prefix_.empty() ? "the file" : prefix_.substr(0, prefix_.size() - 1), spelt(object));
}

std::string Fields::where(std::string_view key) const {
  return fmt::format("{}: {}{}", origin_, prefix_, key);
}

void Fields::refuse_field(std::string_view key, std::string_view problem) const {
  if (has(key)) refuse("{} = {:.60} {}", where(key), spelt(object_->at(key)), problem);
  refuse("{} {}", where(key), problem);
}

const Value* Fields::field(std::string_view key, bool required) const {
  const Value* found = object_->find(key);
  if (found != nullptr && !found->is_null()) return found;
  if (required) refuse("{} is missing; add it", where(key));
  return nullptr;
}

std::vector<const Value*> Fields::list(std::string_view key) const {
  const Value* found = field(key, false);
  if (found == nullptr) return {};
  if (found->kind() != Value::Kind::array) return {found};
  std::vector<const Value*> items;
  for (const Value& item : found->items()) items.push_back(&item);
  return items;
}

bool Fields::has(std::string_view key) const { return field(key, false) != nullptr; }

std::string Fields::text(std::string_view key, std::optional<std::string_view> fallback) const {
  const Value* found = field(key, !fallback);
  if (found == nullptr) return std::string(*fallback);
  if (found->kind() >= Value::Kind::array) refuse_field(key, "must be text");
  return spelt(*found);
}

bool Fields::flag(std::string_view key, std::optional<bool> fallback) const {
  const Value* found = field(key, !fallback);
  return found != nullptr ? parse_flag(spelt(*found), where(key)) : *fallback;
}

double Fields::number(std::string_view key, std::optional<double> fallback) const {
  const Value* found = field(key, !fallback);
  if (found == nullptr) return *fallback;
  const bool plain = found->is_number() && found->number() < 1e300;
  const double number = plain ? found->number() : parse_number(spelt(*found), where(key));
  if (number < 0) refuse_field(key, "must not be negative");
  return number;
}

double Fields::positive(std::string_view key, std::optional<double> fallback) const {
  const double found = number(key, fallback);
  if (found == 0 && has(key)) refuse_field(key, "must be more than zero");
  return found;
}

Count Fields::count(std::string_view key, std::optional<Count> fallback, Count least) const {
  const Value* found = field(key, !fallback);
  if (found == nullptr) return *fallback;
  if (found->kind() == Value::Kind::integer && found->integer() >= least) return found->integer();
  return parse_count(spelt(*found), where(key), least);
}

Seconds Fields::duration(std::string_view key, std::optional<Seconds> fallback) const {
  const Value* found = field(key, !fallback);
  return found != nullptr ? parse_duration(spelt(*found), where(key)) : *fallback;
}

std::size_t Fields::choice(std::string_view key, const std::vector<std::string>& known,
                           std::optional<std::size_t> fallback) const {
  if (fallback && !has(key)) return *fallback;
  return choose(fmt::format("{}{} in {}:", prefix_, key, origin_), text(key), known);
}

std::vector<std::string> Fields::texts(std::string_view key) const {
  std::vector<std::string> result;
  for (const Value* item : list(key)) result.push_back(spelt(*item));
  return result;
}

std::vector<Count> Fields::counts(std::string_view key) const {
  std::vector<Count> result;
  for (const Value* item : list(key)) result.push_back(parse_count(spelt(*item), where(key), 0));
  return result;
}

std::vector<Fields> Fields::objects(std::string_view key) const {
  std::vector<Fields> result;
  for (const Value* item : list(key)) {
    result.emplace_back(*item, origin_, fmt::format("{}{}[{}].", prefix_, key, result.size() + 1));
  }
  return result;
}

Fields Fields::object(std::string_view key) const {
  static const Value empty = Value::object();
  const Value* found = field(key, false);
  return {found != nullptr ? *found : empty, origin_, fmt::format("{}{}.", prefix_, key)};
}

void Fields::allow_only(const std::vector<std::string>& known) const {
  for (const std::string& key : object_->keys()) {
    if (std::find(known.begin(), known.end(), key) != known.end()) continue;
    refuse_unknown(fmt::format("setting in {}:", origin_), prefix_ + key, known);
  }
}

Count Fields::format_version(Count newest) const {
  if (!has("format_version")) {
    refuse("{}: format_version is missing; add `format_version = {}` at the top", origin_, newest);
  }
  const Count version = count("format_version");
  if (version > newest)
    refuse_field("format_version", "is from a later Flopcast; upgrade to read it");
  return version;
}

}  // namespace flopcast
