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

// Where no roles are given, weights are told from an optimizer's state by reaching a matmul.
Count gradient_bytes(const Module& module) {
  const Computation& entry = module.main();
  std::vector<bool> multiplied(entry.size());
  for (Id id = entry.size(); id-- > 0;) {
    const OpClass kind = op_class(entry[id].opcode);
    if (!multiplied[id] && kind != OpClass::matrix && entry[id].opcode != Opcode::while_) continue;
    for (const Id operand : entry[id].operands) multiplied[operand] = true;
  }
  const std::vector<bool> updated = donated(module);
  const bool donates = std::ranges::count(updated, true) > 0;
  Count bytes = 0;
  for (std::size_t number = 0; number < updated.size(); ++number) {
    const Instruction& parameter = entry[entry.parameters[number]];
    const std::string_view role = annotation(parameter.attributes, "role");
    const bool is_weight = role.empty() ? multiplied[entry.parameters[number]] : role == "weight";
    if (is_weight && is_float(parameter.shape.type) && (updated[number] || !donates)) {
      bytes = sum(bytes, parameter.shape.bytes());
    }
  }
  return bytes;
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
