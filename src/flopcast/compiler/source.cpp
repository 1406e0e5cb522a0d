#include "flopcast/compiler/source.hpp"

#include <algorithm>

#include "flopcast/graph/attributes.hpp"

namespace flopcast {
namespace {

template <class Test>
bool any_instruction(const Module& module, Test test) {
  return std::ranges::any_of(module.computations, [&](const Computation& computation) {
    return std::ranges::any_of(computation.instructions, test);
  });
}

}  // namespace

std::vector<bool> donated(const Module& module) {
  std::vector<bool> flags(module.main().parameters.size());
  for (const Count number : donated_parameters(module)) {
    if (number >= 0 && number < Count(flags.size())) flags[static_cast<std::size_t>(number)] = true;
  }
  return flags;
}

bool is_training(const Module& module) {
  const std::string_view mode = annotation(module.attributes, "mode");
  if (!mode.empty()) return mode == "train";
  const std::vector<bool> updated = donated(module);
  return 2 * std::ranges::count(updated, true) > Count(updated.size()) ||
         any_instruction(module, [](const Instruction& instruction) {
           return contains(instruction.origin.op_name, "transpose(jvp(") ||
                  contains(instruction.origin.op_name, "gradient_tape/");
         });
}

bool awaits_partitioning(const Module& module) {
  if (device_count(module) == 1 || !attribute(module.attributes, "is_scheduled").empty()) {
    return false;
  }
  return !any_instruction(module, [](const Instruction& instruction) {
    return op_class(instruction.opcode) == OpClass::collective ||
           instruction.opcode == Opcode::partition_id;
  });
}

}  // namespace flopcast
