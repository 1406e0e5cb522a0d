// What neighbouring kernels gain from each other. Both passes work on steps that are lowered.
#pragma once

#include "flopcast/compiler/fusion.hpp"

namespace flopcast {

// Matmuls of one input with several weights, as for queries, keys and values, become one launch.
// The weights are joined beforehand, so only an engine that is built around fixed weights does it.
void merge_sibling_matmuls(const Computation& computation, Fused& fused);

// Sets each step's share of traffic that stays on the chip: small results, and the reads of them
// that come before other traffic has pushed them out. Weights always come from memory.
void find_cached_traffic(const Computation& computation, const Chip& chip, Fused& fused);

}  // namespace flopcast
