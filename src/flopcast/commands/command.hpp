// A command declared as data, so that the terminal, Python and the page share its options, checks
// and result.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flopcast/core/units.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

struct Catalog;

struct Option {
  enum class Kind : std::uint8_t { value, flag, list, positional, positional_list };

  std::string name;         // "seq-len"
  std::string placeholder;  // "N"; "FILE" and "DIR" mark paths.
  std::string help;
  Kind kind = Kind::value;
  bool required = false;
};

// What the user typed, by option name. Accessors refuse a bad value, naming the option.
class Arguments {
 public:
  void add(const std::string& name, std::string value);

  bool has(std::string_view name) const;
  bool flag(std::string_view name) const;
  std::optional<std::string> text(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  std::vector<std::string> words(std::string_view name) const;  // Repeated or comma-separated.
  std::optional<double> number(std::string_view name) const;    // >= 0
  std::optional<double> positive(std::string_view name) const;
  std::optional<Count> count(std::string_view name, Count least = 1) const;
  std::optional<Seconds> duration(std::string_view name) const;
  std::optional<Bytes> bytes(std::string_view name) const;

  const auto& all() const { return values_; }

  // About the files that the options name. `run_command` adds them to the result.
  mutable std::vector<std::string> warnings;
  mutable std::shared_ptr<const Catalog> catalog;  // As the command read it, for a page's sources.

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

struct Command {
  std::string name, summary, example;
  std::vector<Option> options;
  Document (*run)(const Arguments&);
};

// `options` followed by those of each group.
std::vector<Option> combined(std::initializer_list<std::vector<Option>> groups);

const std::vector<Command>& commands();

// Checks the option names and the required ones, then runs.
Document run_command(std::string_view name, const Arguments& arguments);

}  // namespace flopcast
