// How often a loop runs, and what it leaves alone.
#pragma once

#include <optional>

#include "flopcast/graph/graph.hpp"

namespace flopcast {

// From the compiler's own note, or else from a condition that compares a counter with a constant
// limit. Absent where the count depends on the data. Calls must have been inlined.
std::optional<Count> trip_count(const Module& module, const Computation& computation,
                                const Instruction& loop);

// Whether a loop's body returns this part of its state as it came.
bool passes_on(const Computation& body, std::size_t part);

}  // namespace flopcast
