// The attributes of StableHLO that decide an operation's values, in HLO's words.
#pragma once

#include <functional>

#include "flopcast/graph/graph.hpp"

namespace flopcast {

// `get` gives what follows "key = " in `text`.
void add_value_settings(std::string_view text,
                        const std::function<std::string_view(std::string_view)>& get,
                        Instruction& instruction, Module& module);

}  // namespace flopcast
