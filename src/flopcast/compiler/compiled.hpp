// A program as a stack would run it: simplified, cut into steps and put in order.
#pragma once

#include <optional>
#include <vector>

#include "flopcast/graph/graph.hpp"
#include "flopcast/kernel/kernel.hpp"

namespace flopcast {

enum class StepKind : std::uint8_t {
  free,  // Launches nothing: parameters, constants, tuples, and views that their readers apply.
  elementwise,
  reduction,
  norm,  // Reductions along rows, and the work that uses their results: norms and softmax.
  matmul,
  convolution,
  attention,
  library,  // Gathers, scatters, sorts and known custom calls.
  collective,
  loop,
  branch,
  unknown
};

// The family of code that runs a kernel. A stack's families differ in how well they use the chip.
enum class Routine : std::uint8_t {
  matmul,
  convolution,
  grouped_convolution,
  depthwise_convolution,
  attention,
  pointwise,
  shuffle,  // Elementwise work that transposes, joins or pads; unfused, also that broadcasts.
  norm,
  reduction,
  pooling,
  relayout,  // Into the layout that a convolution wants, and back.
  indexed,
  collective,
  other
};

std::string_view name(StepKind kind);
std::string_view name(Routine routine);

struct Launch {
  Kernel kernel;
  Routine routine = Routine::other;
};

// Instructions that run together, so that only what others read reaches memory. Running each step's
// instructions in order, step after step, computes the program.
struct Step {
  StepKind kind = StepKind::free;
  std::vector<Id> instructions;
  Id anchor = 0;                 // The instruction that names it: its matmul, if it has one.
  std::vector<Id> waits_for;     // Earlier steps, by position.
  std::vector<Launch> launches;  // The anchor's own kernel first.
  std::optional<Count> trips;    // Of a loop, where they can be derived.
  double matrix_fill = 1;        // The share of its matrix work that is not padding.
  double cached_share = 0;  // Of its traffic: what an earlier step left on the chip, or it leaves.
  bool stores_scores = false;  // It is a part of attention that is not fused.
};

struct MemoryPlan {
  Count arguments = 0;  // Weights, state and inputs.
  Count peak = 0;       // With the arguments, the results and everything between.
};

struct CompiledProgram {
  Module module;                         // Without calls and fusions, and with no dead work.
  std::vector<std::vector<Step>> steps;  // By computation; empty for reducers and comparators.
  Count matmul_flops = 0;                // Of dots and convolutions as written, loops included.
  MemoryPlan memory;
};

}  // namespace flopcast
