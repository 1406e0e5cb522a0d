// Groups a computation's instructions into kernels. Elementwise work joins its producers and
// consumers, reductions along rows join the work that uses them, and attention becomes one kernel.
// A stack that does not fuse does all of this only inside each of the framework's operators.
#pragma once

#include "flopcast/compiler/compiled.hpp"
#include "flopcast/compiler/dataflow.hpp"

namespace flopcast {

struct Fused {
  ValueFlow flow;
  std::vector<AttentionMatch> matches;
  std::vector<Id> attention;  // By instruction: the match that fuses it, or no_id.
  std::vector<Step> steps;    // In an order that runs, with nothing lowered yet.
  std::vector<bool> written;  // By instruction: another step, or the result, reads it from memory.
};

Fused fuse(const Computation& computation, const Target& target);

}  // namespace flopcast
