#include "flopcast/compiler/compile.hpp"

#include <algorithm>
#include <array>

#include "flopcast/compiler/fusion.hpp"
#include "flopcast/compiler/locality.hpp"
#include "flopcast/compiler/loops.hpp"
#include "flopcast/compiler/lowering.hpp"
#include "flopcast/compiler/matrix.hpp"
#include "flopcast/compiler/memory.hpp"
#include "flopcast/compiler/rewrite.hpp"
#include "flopcast/compiler/schedule.hpp"
#include "flopcast/core/work_loop.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {
namespace {

// Of a branch, the costliest arm counts.
Count matmul_flops(const Module& module, Count assumed_trips) {
  std::vector<Count> totals;
  for (const Computation& computation : module.computations) {
    Count total = 0;
    for (const Instruction& instruction : computation.instructions) {
      Count flops = matrix_flops(computation, instruction);
      if (instruction.opcode == Opcode::while_) {
        flops = product(sum(totals[instruction.callees[0]], totals[instruction.callees[1]]),
                        trip_count(module, computation, instruction).value_or(assumed_trips));
      } else if (instruction.opcode == Opcode::conditional) {
        for (const Id arm : instruction.callees) flops = std::max(flops, totals[arm]);
      }
      total = sum(total, flops);
    }
    totals.push_back(total);
  }
  return totals[module.entry];
}

// The entry, and what its loops and branches run.
std::vector<bool> computations_with_steps(const Module& module) {
  std::vector<bool> runs(module.computations.size());
  runs[module.entry] = true;
  for (std::size_t i = runs.size(); i-- > 0;) {
    for (const Instruction& instruction : module.computations[i].instructions) {
      if (!runs[i] || op_class(instruction.opcode) != OpClass::control) continue;
      for (const Id callee : instruction.callees) runs[callee] = true;
    }
  }
  return runs;
}

}  // namespace

std::string_view name(StepKind kind) {
  constexpr std::array names{"free",       "elementwise", "reduction", "norm",
                             "matmul",     "convolution", "attention", "library",
                             "collective", "loop",        "branch",    "unknown"};
  return names[static_cast<std::size_t>(kind)];
}

std::string_view name(Routine routine) {
  constexpr std::array names{"matmul",
                             "convolution",
                             "grouped convolution",
                             "depthwise convolution",
                             "attention",
                             "elementwise",
                             "shuffle",
                             "norm",
                             "reduction",
                             "pooling",
                             "relayout",
                             "indexed",
                             "collective",
                             "other"};
  return names[static_cast<std::size_t>(routine)];
}

CompiledProgram compile(const Module& program, const Target& target) {
  CompiledProgram result{.module = inline_calls(program)};
  Module& module = result.module;
  simplify(module);
  result.matmul_flops = matmul_flops(module, target.assumed_trips);
  if (target.precision) apply_precision(module, *target.precision, target.stack->autocasts);
  if (target.stack->fuses) {
    sink_into_loops(module);
    remove_repeats(module);
  }
  remove_barriers(module);
  remove_dead_work(module);

  const std::vector<bool> runs = computations_with_steps(module);
  std::vector<Count> scratch(runs.size());
  result.steps.resize(runs.size());
  for (Id id = 0; id < runs.size(); ++id) {
    if (!runs[id]) continue;
    report_progress("compiling", ratio(id, Count(runs.size())));
    Fused fused = fuse(module.computations[id], target);
    if (target.stack->overlaps) order_for_overlap(fused.steps);
    lower_steps(module, id, target, fused);
    if (target.stack->merges_matmuls) merge_sibling_matmuls(module.computations[id], fused);
    find_cached_traffic(module.computations[id], *target.chip, fused);
    result.memory = plan_memory(module, id, fused, scratch, *target.chip);
    scratch[id] = result.memory.peak;
    result.steps[id] = std::move(fused.steps);
  }
  return result;
}

const CompilerStack& usual_stack(const Module& program, const Chip& chip) {
  const bool from_torch = annotation(program.attributes, "stack").starts_with("torch");
  return find_compiler_stack(from_torch && chip.kind != ChipKind::tpu ? "torch-compile" : "xla");
}

}  // namespace flopcast
