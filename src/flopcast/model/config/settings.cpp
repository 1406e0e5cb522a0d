#include "flopcast/model/config/settings.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/model/config/family.hpp"

namespace flopcast {
namespace {

constexpr const char* overrides_origin = "--set";

Value table(const Value& family, std::string_view key) {
  const Value* found = family.find(key);
  return found != nullptr ? *found : Value::object();
}

bool is_formula(const Value* value) {
  return value != nullptr && value->kind() == Value::Kind::text;
}

}  // namespace

Settings::Settings(Fields config, const Value& family, Value overrides)
    : config_(std::move(config)),
      keys_(table(family, "keys")),
      defaults_(table(family, "defaults")),
      overrides_(std::move(overrides)) {
  for (const Fields& rule : Fields(family, "a family").objects("rules")) apply(rule);
}

void Settings::apply(const Fields& rule) {
  const Value& conditions = rule.value().at("when");
  for (const std::string& name : conditions.keys()) {
    if (flag(name) != conditions.at(name).flag()) return;
  }
  merge_into(fixed_, table(rule.value(), "fixed"));
  merge_into(defaults_, table(rule.value(), "defaults"));
}

std::vector<std::string> Settings::keys_of(std::string_view name) const {
  return Fields(keys_, "a family").texts(name);
}

Settings::Source Settings::locate(std::string_view name) const {
  const std::string own_name(name);
  const std::vector<std::string> keys = keys_of(name);
  read_.emplace(name);
  if (overrides_.find(name) != nullptr) return {{overrides_, overrides_origin}, own_name};
  for (const std::string& key : keys) {
    if (overrides_.find(key) != nullptr) return {{overrides_, overrides_origin}, key};
  }
  if (fixed_.find(name) != nullptr) return {{fixed_, config_.origin()}, own_name, true};

  const Value* usual = defaults_.find(name);
  std::optional<Source> null;
  for (const std::string& key : keys) {
    const std::size_t dot = key.find('.');
    Source source{dot == std::string::npos ? config_ : config_.object(key.substr(0, dot)),
                  key.substr(dot + 1)};
    if (source.fields.has(source.key)) return source;
    if (source.fields.value().find(source.key) != nullptr) null = source;
  }
  // As in transformers, null switches a part off, or asks for it to be worked out.
  if (null && !is_formula(usual)) return *null;
  if (usual == nullptr && !keys.empty()) return {config_, keys.front()};
  return {{defaults_, config_.origin()}, own_name, true};
}

bool Settings::has(std::string_view name) const { return locate(name).value() != nullptr; }

bool Settings::overridden(std::string_view name) const {
  return &locate(name).fields.value() == &overrides_;
}

Count Settings::bounded(std::string_view name, Count least, Count most) const {
  const Source source = locate(name);
  const bool worked_out = source.from_family && is_formula(source.value());
  const Count found =
      worked_out ? evaluate(source.value()->text()) : source.fields.count(source.key, {}, least);
  if (found < least) refuse_setting(name, "comes to zero; give it a value");
  if (found > most) refuse_setting(name, "is beyond the limit of " + show_count(most));
  return found;
}

Count Settings::size(std::string_view name, Count most) const { return bounded(name, 1, most); }

Count Settings::size_or(std::string_view name, Count fallback) const {
  return has(name) ? size(name) : fallback;
}

Count Settings::count(std::string_view name, Count most) const {
  return has(name) ? bounded(name, 0, most) : 0;
}

double Settings::number(std::string_view name, double fallback) const {
  const Source source = locate(name);
  return source.fields.number(source.key, fallback);
}

bool Settings::flag(std::string_view name, bool fallback) const {
  const Source source = locate(name);
  return source.fields.flag(source.key, fallback);
}

std::string Settings::text(std::string_view name, std::string_view fallback) const {
  const Source source = locate(name);
  return source.fields.text(source.key, fallback);
}

std::vector<std::string> Settings::texts(std::string_view name) const {
  const Source source = locate(name);
  return source.fields.texts(source.key);
}

std::vector<Count> Settings::counts(std::string_view name) const {
  const Source source = locate(name);
  return source.fields.counts(source.key);
}

std::vector<Fields> Settings::objects(std::string_view name) const {
  const Source source = locate(name);
  return source.fields.objects(source.key);
}

Fields Settings::object(std::string_view name) const {
  const Source source = locate(name);
  return source.fields.object(source.key);
}

Count Settings::factor(std::string_view word) const {
  if (const auto number = to_number(word)) return static_cast<Count>(*number);
  if (word.starts_with('#')) return std::ssize(texts(word.substr(1)));
  if (word.ends_with(']')) {
    const std::vector<std::string> parts = split(word, "[]");
    const std::vector<Count> items = counts(parts.front());
    const auto index = static_cast<std::size_t>(factor(parts.back()));
    if (index >= items.size()) refuse_setting(parts.front(), "must be a list of two sizes");
    return items[index];
  }
  const Source source = locate(word);
  if (source.value() == nullptr) return 0;
  if (source.value()->kind() == Value::Kind::flag) return source.value()->flag() ? 1 : 0;
  // A part of a sum may well be larger than any dimension.
  return source.from_family && is_formula(source.value()) ? evaluate(source.value()->text())
                                                          : count(word);
}

Count Settings::evaluate(std::string_view formula) const {
  Count total = 0;
  for (const std::string& term : split(formula, "+")) {
    Count value = 1;
    for (const std::string& quotient : split(term, "*")) {
      const std::vector<std::string> words = split(quotient, "/");
      value = product(value, factor(words.front()));
      if (words.size() == 1) continue;
      value /= to_number(words.back()) ? factor(words.back()) : size(words.back());
    }
    total = sum(total, value);
  }
  return total;
}

std::vector<std::string> Settings::defaulted(const std::vector<std::string>& names,
                                             bool with_formulas) const {
  std::vector<std::string> found;
  for (const std::string& name : names) {
    const std::vector<std::string> keys = keys_of(name);
    if (keys.empty() || !read_.contains(name)) continue;
    if (&locate(name).fields.value() != &defaults_ || !has(name)) continue;
    if (!with_formulas && is_formula(defaults_.find(name))) continue;
    found.push_back(fmt::format("{} = {}", keys.front(), count(name)));
  }
  return found;
}

void Settings::refuse_unread_overrides() const {
  std::vector<std::string> known(read_.begin(), read_.end());
  for (const std::string& name : read_) {
    const std::vector<std::string> keys = keys_of(name);
    known.insert(known.end(), keys.begin(), keys.end());
  }
  for (const std::string& key : overrides_.keys()) {
    if (std::find(known.begin(), known.end(), key) != known.end()) continue;
    refuse_unknown("or unused setting of the model:", key, known);
  }
}

void Settings::refuse_setting(std::string_view name, std::string_view problem) const {
  const Source source = locate(name);
  source.fields.refuse_field(source.key, problem);
}

}  // namespace flopcast
