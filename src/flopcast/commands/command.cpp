#include "flopcast/commands/command.hpp"

#include <algorithm>

#include "flopcast/commands/page_option.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

std::string dashed(std::string_view name) { return fmt::format("--{}", name); }

template <class Named>
const Named& named(const std::vector<Named>& all, std::string_view name, std::string_view what) {
  std::vector<std::string> known;
  for (const Named& one : all) {
    if (one.name == name) return one;
    known.push_back(one.name);
  }
  refuse_unknown(what, name, known);
}

}  // namespace

void Arguments::add(const std::string& name, std::string value) {
  values_[name].push_back(std::move(value));
}

bool Arguments::has(std::string_view name) const { return values_.contains(name); }

bool Arguments::flag(std::string_view name) const {
  return has(name) && parse_flag(*text(name), dashed(name));
}

std::vector<std::string> Arguments::texts(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::vector<std::string>{} : found->second;
}

std::vector<std::string> Arguments::words(std::string_view name) const {
  return split(join(texts(name), ","), ",");
}

std::optional<std::string> Arguments::text(std::string_view name) const {
  const std::vector<std::string> given = texts(name);
  if (given.size() > 1)
    refuse("--{} takes one value, but was given {}", name, join(given, " and "));
  return given.empty() ? std::nullopt : std::optional(given.front());
}

std::optional<double> Arguments::number(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const double number = parse_number(*text(name), dashed(name));
  if (number < 0) refuse("--{}: '{}' must not be negative", name, *text(name));
  return number;
}

std::optional<double> Arguments::positive(std::string_view name) const {
  const auto found = number(name);
  if (found == 0.0) refuse("--{} must be more than zero", name);
  return found;
}

std::optional<Count> Arguments::count(std::string_view name, Count least) const {
  return has(name) ? std::optional(parse_count(*text(name), dashed(name), least)) : std::nullopt;
}

std::optional<Seconds> Arguments::duration(std::string_view name) const {
  return has(name) ? std::optional(parse_duration(*text(name), dashed(name))) : std::nullopt;
}

std::optional<Bytes> Arguments::bytes(std::string_view name) const {
  return has(name) ? std::optional(parse_bytes(*text(name), dashed(name))) : std::nullopt;
}

std::vector<Option> combined(std::initializer_list<std::vector<Option>> groups) {
  std::vector<Option> options;
  for (const auto& group : groups) options.insert(options.end(), group.begin(), group.end());
  return options;
}

Document run_command(std::string_view name, const Arguments& arguments) {
  const Command& command = named(commands(), name, "command");
  for (const auto& [option, values] : arguments.all()) named(command.options, option, "option");
  for (const Option& option : command.options) {
    if (!option.required || arguments.has(option.name)) continue;
    const bool positional = option.kind >= Option::Kind::positional;
    refuse("{} needs {}{}. For example: {}", name, positional ? "" : dashed(option.name) + " ",
           option.placeholder, command.example);
  }
  arguments.warnings.clear();
  try {
    Document document = command.run(arguments);
    for (const std::string& warning : arguments.warnings) {
      if (std::ranges::count(document.warnings, warning) == 0) document.warnings.push_back(warning);
    }
    if (arguments.has("html")) write_page(command, arguments, document);
    return document;
  } catch (const NoAnswer& error) {
    // A price that was left out may be why nothing meets the request.
    if (arguments.warnings.empty()) throw;
    throw NoAnswer(fmt::format("{}\nNote: {}", error.what(), join(arguments.warnings, "\nNote: ")));
  }
}

}  // namespace flopcast
