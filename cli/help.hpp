// What --help prints, written from the declared commands.
#pragma once

#include "flopcast/commands/command.hpp"

namespace flopcast {

std::string overview();
std::string command_help(const Command& command);

}  // namespace flopcast
