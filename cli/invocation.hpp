// The words of a command line, read against a command's declared options.
#pragma once

#include "flopcast/commands/command.hpp"

namespace flopcast {

enum class Output : std::uint8_t { table, json, csv };

struct Invocation {
  Arguments arguments;
  Output output = Output::table;
  bool help = false;
};

inline bool asks_for_help(std::string_view word) { return word == "--help" || word == "-h"; }
inline bool is_positional(const Option& option) { return option.kind >= Option::Kind::positional; }

// Refuses an unknown name, with the near matches.
const Command& command_named(std::string_view name);

// The command's own, and --format.
std::vector<Option> terminal_options(const Command& command);

// `words` are those after the command's name.
Invocation parse_invocation(const Command& command, const std::vector<std::string>& words);

}  // namespace flopcast
