// --html FILE, for any command whose result is worth sharing. A command that sees the option adds
// its explanation.
#pragma once

#include "flopcast/commands/command.hpp"

namespace flopcast {

Command with_page(Command command);

// What to type to get this result again, quoted for a POSIX shell.
std::string command_line(const Command& command, const Arguments& arguments);

void write_page(const Command& command, const Arguments& arguments, const Document& document);

}  // namespace flopcast
