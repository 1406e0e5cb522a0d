// Peak memory by liveness: a value is held from the step that writes it to the last that reads it.
// Fragmentation, libraries' workspaces and the runtime's own memory are left out.
#pragma once

#include "flopcast/compiler/fusion.hpp"

namespace flopcast {

// Of the entry, everything. Of a loop's body or a branch, only what it needs beside its arguments
// and results, which its caller holds; `scratch` gives that for the computations before it.
MemoryPlan plan_memory(const Module& module, Id computation, const Fused& fused,
                       const std::vector<Count>& scratch, const Chip& chip);

}  // namespace flopcast
