#include "flopcast/model/config/module_patterns.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <regex>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/core/work_loop.hpp"

namespace flopcast {
namespace {

constexpr std::size_t general_pattern_limit = 512, pattern_length_limit = 1024;
constexpr std::string_view layers_word = "layers.";

// Where transformers' classes keep their layers.
constexpr std::string_view layer_homes[] = {"model.", "model.language_model.",
                                            "language_model.model.", "backbone."};

bool names_other_layers(std::string_view prefix) {
  return std::ranges::any_of(std::array{"vision", "visual", "audio", "mtp"},
                             [&](const char* word) { return prefix.find(word) != prefix.npos; });
}

}  // namespace

struct ModulePatterns::Expression {
  std::regex regex;
  bool tells_layers_apart;
  std::map<std::string, bool> answers;  // Matching is slow, and most answers hold for every layer.

  bool match(Count layer, const std::string& matrix) {
    const std::string name = fmt::format("layers.{}.{}", tells_layers_apart ? layer : 0, matrix);
    const auto [answer, is_new] = answers.try_emplace(name, false);
    if (!is_new) return answer->second;
    report_progress("Reading the quantisation", 0);
    answer->second = std::ranges::any_of(layer_homes, [&](std::string_view home) {
      return std::regex_search(std::string(home) + name, regex,
                               std::regex_constants::match_continuous);
    });
    return answer->second;
  }
};

void ModulePatterns::add_expression(const std::string& pattern, const std::string& where) {
  // The polynomial matcher cannot be made to backtrack for ever.
  constexpr auto syntax = std::regex::ECMAScript | std::regex_constants::__polynomial;
  const bool numbered = pattern.find_first_of("0123456789") != std::string::npos ||
                        pattern.find("\\d") != std::string::npos;
  try {
    expressions_.push_back(
        std::make_shared<Expression>(Expression{std::regex(pattern, syntax), numbered}));
  } catch (const std::regex_error&) {
    refuse("{}: '{:.60}' is not a regular expression that can be read", where, printable(pattern));
  }
}

// Patterns match whole words between dots, so "gate" is the router and not gate_proj.
void ModulePatterns::add_wildcard(std::string pattern) {
  const std::size_t at = pattern.find(layers_word);
  if (at != std::string::npos) {
    if (names_other_layers(std::string_view(pattern).substr(0, at))) return;
    pattern.erase(0, at);
    Count layer = 0;
    const char* end = pattern.c_str() + pattern.size();
    const auto read = std::from_chars(pattern.c_str() + layers_word.size(), end, layer);
    if (read.ec == std::errc() && (read.ptr == end || *read.ptr == '.')) {
      by_layer_[layer].push_back("*." + pattern + (pattern.ends_with('.') ? "*" : ".*"));
      return;
    }
  }
  general_.push_back("*." + pattern + (pattern.ends_with('.') ? "*" : ".*"));
}

void ModulePatterns::add(const std::vector<std::string>& patterns, const std::string& where) {
  for (const std::string& pattern : patterns) {
    if (pattern.size() > pattern_length_limit) {
      refuse("{}: a pattern is beyond the limit of {} characters", where, pattern_length_limit);
    }
    if (pattern.starts_with("re:")) {
      add_expression(pattern.substr(3), where);
    } else if (!names_other_layers(pattern)) {
      add_wildcard(pattern == "Linear" ? "*" : pattern);
    }
    if (general_.size() + expressions_.size() > general_pattern_limit) {
      refuse("{} is beyond the limit of {} patterns that name no single layer", where,
             general_pattern_limit);
    }
  }
}

bool ModulePatterns::match(Count layer, const std::string& matrix) const {
  const std::string name = fmt::format(".model.layers.{}.{}.", layer, matrix);
  const auto fits = [&](const std::string& wildcard) {
    return fnmatch(wildcard.c_str(), name.c_str(), 0) == 0;
  };
  const auto own = by_layer_.find(layer);
  return std::ranges::any_of(general_, fits) ||
         (own != by_layer_.end() && std::ranges::any_of(own->second, fits)) ||
         std::ranges::any_of(expressions_, [&](const auto& expression) {
           return expression->match(layer, matrix);
         });
}

}  // namespace flopcast
