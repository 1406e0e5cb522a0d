// The readers behind read_program. `text` must be kept by the module.
#pragma once

#include "flopcast/graph/graph.hpp"

namespace flopcast {

void parse_hlo(std::string_view text, Module& module);
void parse_stablehlo(std::string_view text, Module& module);

// Refuses, by line, whatever would make a later pass index out of range or count nonsense.
void verify(const Module& module);

}  // namespace flopcast
