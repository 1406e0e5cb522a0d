// Work that needs JAX or PyTorch is done by the Python package, in a process of its own.
#pragma once

#include <string_view>

#include "flopcast/core/value.hpp"

namespace flopcast {

// Runs flopcast.bridge with the interpreter that FLOPCAST_PYTHON names, or else the one installed
// beside this program, or else python3. Its refusals become ours.
Value ask_python(std::string_view command, const Value& options);

}  // namespace flopcast
