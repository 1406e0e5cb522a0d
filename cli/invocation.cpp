#include "invocation.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

void declare(CLI::App& parser, const Option& option, Arguments& arguments) {
  if (option.kind == Option::Kind::flag) {
    parser.add_flag_callback("--" + option.name, [&] { arguments.add(option.name, "yes"); });
    return;
  }
  const auto collect = [&](const CLI::results_t& values) {
    for (const std::string& value : values) arguments.add(option.name, value);
    return true;
  };
  CLI::Option* added =
      parser.add_option((is_positional(option) ? "" : "--") + option.name, collect);
  added->type_name(option.placeholder)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (option.kind == Option::Kind::positional_list) added->expected(-1)->allow_extra_args();
}

void refuse_leftovers(const Command& command, std::vector<std::string> leftovers) {
  std::erase(leftovers, "--");
  if (leftovers.empty()) return;
  const std::string& word = leftovers.front();
  if (!word.starts_with('-')) {
    refuse("{} did not expect '{}'. Join a list with commas, and a number to its unit, as in 30d",
           command.name, word);
  }
  std::vector<std::string> known;
  for (const Option& option : terminal_options(command)) {
    if (!is_positional(option)) known.push_back("--" + option.name);
  }
  refuse_unknown("option", word.substr(0, word.find('=')), known);
}

}  // namespace

const Command& command_named(std::string_view name) {
  std::vector<std::string> known{"completion"};
  for (const Command& command : commands()) {
    if (command.name == name) return command;
    known.push_back(command.name);
  }
  if (name.starts_with('-')) refuse("name a command before {}; `flopcast --help` lists them", name);
  refuse_unknown("command", name, known);
}

std::vector<Option> terminal_options(const Command& command) {
  return combined({command.options, {{"format", "FORMAT", "table (the default), json or csv"}}});
}

Invocation parse_invocation(const Command& command, const std::vector<std::string>& words) {
  Invocation invocation{.help = std::ranges::any_of(words, asks_for_help)};
  if (invocation.help) return invocation;
  CLI::App parser;
  parser.allow_extras();
  for (const Option& option : command.options) declare(parser, option, invocation.arguments);
  std::string format = "table";
  parser.add_option("--format", format)->type_name("FORMAT");
  try {
    parser.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    refuse("{}. See `flopcast {} --help`", error.what(), command.name);
  }
  refuse_leftovers(command, parser.remaining());
  invocation.output = static_cast<Output>(choose("format", format, {"table", "json", "csv"}));
  return invocation;
}

}  // namespace flopcast
