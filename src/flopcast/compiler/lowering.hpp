// Gives each step its kernels: what it computes, and the bytes that cross its boundary.
#pragma once

#include "flopcast/compiler/fusion.hpp"

namespace flopcast {

// An unknown operation is given one pass over its operands and results, which is the least it
// takes.
void lower_steps(const Module& module, Id computation, const Target& target, Fused& fused);

}  // namespace flopcast
