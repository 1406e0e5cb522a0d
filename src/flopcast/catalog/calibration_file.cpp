#include "flopcast/catalog/calibration_file.hpp"

#include <algorithm>
#include <set>

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/fields.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr Count format_version = 1;

std::string toml_key(const std::string& key) {
  const bool bare =
      !key.empty() && key.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == key.npos;
  return bare ? key : to_json(key, false);
}

std::string_view unquoted(std::string_view key) {
  return key.starts_with('"') ? key.substr(1, key.size() - 2) : key;
}

// Reads only what `calibration_text` writes. Every command starts with the built-in fit, which a
// full TOML parser would take longer over than most commands take to answer.
void read_as_written(std::string_view text, Calibration& calibration) {
  std::string_view scope;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.starts_with('[')) {
      scope = unquoted(line.substr(1, line.size() - 2));
    } else if (const std::size_t equals = line.rfind(" = ");
               !scope.empty() && equals != line.npos) {
      calibration.set(scope, unquoted(line.substr(0, equals)),
                      to_number(line.substr(equals + 3)).value());
    }
  }
}

}  // namespace

const Calibration& builtin_calibration() {
  static const Calibration all = [] {
    Calibration calibration;
    for (const BuiltinFile& file : builtin_files("calibration/")) {
      read_as_written(file.text, calibration);
    }
    return calibration;
  }();
  return all;
}

Calibration parse_calibration(std::string_view text, const std::string& origin) {
  const Value document = parse_toml(text, origin);
  const Fields file(document, origin);
  file.format_version(format_version);
  Calibration calibration;
  for (const std::string& scope : document.keys()) {
    if (scope == "format_version") continue;
    const Fields values = file.object(scope);
    for (const std::string& name : values.value().keys()) {
      calibration.set(scope, name, values.positive(name));
    }
  }
  return calibration;
}

Calibration read_calibration(const std::string& path) {
  return parse_calibration(read_text(path, settings_size_limit), path);
}

std::vector<std::string> unfitted_names(const Calibration& given) {
  const auto family = [](const std::string& scope) { return scope.substr(0, scope.find('/')); };
  std::set<std::pair<std::string, std::string>> known;
  std::set<std::string> families;
  const Calibration::Scopes& builtin = builtin_calibration().scopes();
  for (const auto& [scope, values] : builtin) {
    families.insert(family(scope));
    for (const auto& [name, value] : values) known.emplace(family(scope), name);
  }
  std::vector<std::string> names;
  for (const auto& [scope, values] : given.scopes()) {
    // A branch that has no built-in fit, such as the CPUs', has no names to compare with.
    const auto is_above = [&path = scope](const auto& fit) { return path.starts_with(fit.first); };
    if (families.contains(family(scope)) && std::ranges::none_of(builtin, is_above)) continue;
    for (const auto& [name, value] : values) {
      if (!known.contains({family(scope), name})) names.push_back(name + " in " + scope);
    }
  }
  return names;
}

std::string calibration_text(const Calibration& calibration, std::string_view comment) {
  std::string text;
  for (const std::string& line : split(comment, "\n")) text += "# " + printable(line) + "\n";
  text += fmt::format("format_version = {}\n", format_version);
  for (const auto& [scope, values] : calibration.scopes()) {
    text += fmt::format("\n[{}]\n", toml_key(scope));
    for (const auto& [name, value] : values) {
      text += fmt::format("{} = {:.5g}\n", toml_key(name), value);
    }
  }
  return text;
}

}  // namespace flopcast
