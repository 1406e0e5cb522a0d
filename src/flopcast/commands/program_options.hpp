// The options that say how a program is compiled, and `train` and `serve` for a program.
#pragma once

#include "flopcast/commands/command.hpp"
#include "flopcast/compiler/target.hpp"

namespace flopcast {

// From --stack, --precision, --layout and --trips. It has no chip, and may have no stack.
Target target_from(const Arguments& arguments);

// --layout, --trips
std::vector<Option> program_options();

// Those, and whatever else a program needs that the command lacks.
std::vector<Option> train_program_options();
std::vector<Option> serve_program_options();

// Whether MODEL is a program's file.
bool names_program(const Arguments& arguments);

Document train_program(const Arguments& arguments);
Document serve_program(const Arguments& arguments);

}  // namespace flopcast
