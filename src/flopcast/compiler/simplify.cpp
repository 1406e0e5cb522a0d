#include <algorithm>
#include <memory_resource>
#include <unordered_set>

#include "flopcast/compiler/loops.hpp"
#include "flopcast/compiler/rewrite.hpp"
#include "flopcast/compiler/source.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {
namespace {

// Points every user at the value that `stand_in` gives for its operand.
template <class StandIn>
void forward_values(Computation& computation, StandIn stand_in) {
  std::vector<Id> forwarded(computation.size());
  for (Id id = 0; id < computation.size(); ++id) {
    for (Id& operand : computation.instructions[id].operands) operand = forwarded[operand];
    forwarded[id] = stand_in(id);
  }
  computation.root = forwarded[computation.root];
}

// A bitcast after it would see a difference in layout.
bool same_storage(const Shape& a, const Shape& b) {
  return a == b && a.minor_to_major == b.minor_to_major;
}

Id tuple_part(const Module& module, const Computation& computation, Id id) {
  const auto part = static_cast<std::size_t>(computation[id].index);
  const Instruction* whole = &computation[computation[id].operands[0]];
  if (whole->opcode == Opcode::while_ && passes_on(module.computations[whole->callees[1]], part)) {
    whole = &computation[whole->operands[0]];
  }
  return whole->opcode == Opcode::tuple ? whole->operands[part] : id;
}

bool is_annotation(const Instruction& call) {
  const std::string_view target = word(call, "custom_call_target");
  return target == "Sharding" || target == "LayoutConstraint" || target.starts_with("xla.sdy.") ||
         target == "annotate_device_placement";
}

// Given that its result has the shape of its first operand.
bool changes_nothing(const Instruction& instruction) {
  using enum Opcode;
  switch (instruction.opcode) {
    case reshape:
    case bitcast:
    case convert:
    case slice:
    case domain:
    case add_dependency: return true;
    case broadcast:
    case transpose: return std::ranges::is_sorted(integers(instruction, "dimensions"));
    case concatenate: return instruction.operands.size() == 1;
    default: return false;
  }
}

Id simplified(const Module& module, Computation& computation, Id id) {
  Instruction& instruction = computation.instructions[id];
  if (instruction.operands.empty()) return id;
  if (instruction.opcode == Opcode::get_tuple_element) return tuple_part(module, computation, id);
  Id& input = instruction.operands[0];
  if (instruction.opcode == Opcode::reshape && computation[input].opcode == Opcode::reshape) {
    input = computation[input].operands[0];
  }
  if (instruction.opcode == Opcode::custom_call && is_annotation(instruction)) {
    return instruction.shape == computation[input].shape ? input : id;
  }
  const bool same = same_storage(instruction.shape, computation[input].shape);
  return same && changes_nothing(instruction) ? input : id;
}

bool has_side_effect(const Instruction& instruction) {
  return instruction.opcode == Opcode::unknown ||
         (word(instruction, "custom_call_has_side_effect") == "true" &&
          !is_annotation(instruction));
}

bool may_be_shared(const Instruction& instruction) {
  using enum Opcode;
  const OpClass kind = op_class(instruction.opcode);
  if (instruction.opcode == constant) return has_values(instruction);
  if (instruction.opcode == rng || instruction.opcode == custom_call ||
      instruction.opcode == opt_barrier || kind == OpClass::collective ||
      kind == OpClass::control || kind == OpClass::unknown) {
    return false;
  }
  // PyTorch's checkpointing has no barrier: it runs the same matmuls again.
  return !in_attention_operator(instruction) &&
         !(kind == OpClass::matrix && from_torch(instruction));
}

struct SameValue {
  const Computation* computation;

  std::size_t operator()(Id id) const {
    const Instruction& instruction = (*computation)[id];
    const std::hash<std::string_view> of_text;
    std::size_t hash = of_text(instruction.literal);
    const auto mix = [&](auto part) { hash = (hash ^ std::size_t(part)) * 0x9e3779b97f4a7c15; };
    mix(instruction.opcode);
    mix(instruction.index);
    for (const Id operand : instruction.operands) mix(operand);
    for (const Id callee : instruction.callees) mix(callee);
    for (const Count size : instruction.shape.dims) mix(size);
    for (const Attribute& given : instruction.attributes) mix(of_text(given.value));
    return hash;
  }

  bool operator()(Id first, Id second) const {
    const Instruction &a = (*computation)[first], &b = (*computation)[second];
    return a.opcode == b.opcode && a.operands == b.operands && a.literal == b.literal &&
           a.index == b.index && same_storage(a.shape, b.shape) && a.callees == b.callees &&
           a.attributes == b.attributes && a.origin.op_type == b.origin.op_type;
  }
};

void remove_dead_work(Computation& computation, const std::vector<bool>& effectful) {
  std::vector<bool> live(computation.size());
  live[computation.root] = true;
  for (Id id = computation.size(); id-- > 0;) {
    const Instruction& instruction = computation[id];
    live[id] =
        live[id] || instruction.opcode == Opcode::parameter || has_side_effect(instruction) ||
        std::ranges::any_of(instruction.callees, [&](Id callee) { return effectful[callee]; });
    if (!live[id]) continue;
    for (const Id operand : instruction.operands) live[operand] = true;
  }
  std::vector<Id> placed(computation.size());
  Id kept = 0;
  for (Id id = 0; id < live.size(); ++id) {
    if (!live[id]) continue;
    for (Id& operand : computation.instructions[id].operands) operand = placed[operand];
    if (kept != id) computation.instructions[kept] = std::move(computation.instructions[id]);
    placed[id] = kept++;
  }
  computation.instructions.resize(kept);
  for (Id& parameter : computation.parameters) parameter = placed[parameter];
  computation.root = placed[computation.root];
}

}  // namespace

void simplify(Module& module) {
  for (Computation& computation : module.computations) {
    forward_values(computation, [&](Id id) { return simplified(module, computation, id); });
  }
}

void remove_repeats(Module& module) {
  for (Computation& computation : module.computations) {
    const SameValue same{&computation};
    std::pmr::monotonic_buffer_resource arena;
    std::pmr::unordered_set<Id, SameValue, SameValue> seen(computation.size(), same, same, &arena);
    forward_values(computation, [&](Id id) {
      return may_be_shared(computation[id]) ? *seen.insert(id).first : id;
    });
  }
}

void remove_barriers(Module& module) {
  for (Computation& computation : module.computations) {
    forward_values(computation, [&](Id id) {
      const Instruction& instruction = computation[id];
      if (instruction.opcode == Opcode::opt_barrier) return instruction.operands[0];
      const bool part = instruction.opcode == Opcode::get_tuple_element;
      return part ? tuple_part(module, computation, id) : id;
    });
  }
}

void remove_dead_work(Module& module) {
  std::vector<bool> effectful;
  for (Computation& computation : module.computations) {
    remove_dead_work(computation, effectful);
    effectful.push_back(std::ranges::any_of(computation.instructions, has_side_effect));
  }
}

}  // namespace flopcast
