#include <algorithm>
#include <map>
#include <set>

#include "flopcast/compiler/loops.hpp"
#include "flopcast/compiler/rewrite.hpp"

namespace flopcast {
namespace {

constexpr std::size_t recipe_limit = 32;  // Instructions; a causal mask takes about ten.

// The instructions that make a value from positions and scalar constants alone, or else none.
std::set<Id> recipe(const Computation& computation, Id value) {
  std::set<Id> steps{value};
  for (std::vector<Id> pending{value}; !pending.empty();) {
    const Instruction& step = computation[pending.back()];
    pending.pop_back();
    const bool cheap = step.opcode == Opcode::iota || is_elementwise(step.opcode) ||
                       op_class(step.opcode) == OpClass::view ||
                       (step.opcode == Opcode::constant && step.shape.elements() == 1);
    if (!cheap || steps.size() > recipe_limit) return {};
    for (const Id operand : step.operands) {
      if (steps.insert(operand).second) pending.push_back(operand);
    }
  }
  return steps;
}

// By instruction: how often it is used other than to take one of its parts.
std::vector<Count> whole_uses(const Computation& computation) {
  std::vector<Count> uses(computation.size());
  ++uses[computation.root];
  for (const Instruction& user : computation.instructions) {
    if (user.opcode == Opcode::get_tuple_element) continue;
    for (const Id operand : user.operands) ++uses[operand];
  }
  return uses;
}

bool takes_part_of_state(const Computation& computation, const Instruction& instruction) {
  return instruction.opcode == Opcode::get_tuple_element &&
         instruction.operands[0] == computation.parameters[0];
}

// The parts that are sunk stay in the state as copies of a scalar, so that no index moves.
void sink(Computation& outer, Instruction& loop, Computation& condition, Computation& body) {
  Instruction& state = outer.instructions[loop.operands[0]];
  const auto scalar = std::ranges::find_if(state.operands, [&](Id id) {
    return !outer[id].shape.is_tuple() && outer[id].shape.dims.empty();
  });
  if (scalar == state.operands.end()) return;
  std::set<Count> tested;
  for (const Instruction& instruction : condition.instructions) {
    if (takes_part_of_state(condition, instruction)) tested.insert(instruction.index);
  }
  Computation rebuilt{.name = body.name};
  std::map<Count, Id> sunk;  // By part: where the body now makes it.
  for (std::size_t part = 0; part < state.operands.size(); ++part) {
    const Id value = state.operands[part];
    if (outer[value].shape.dims.empty() || tested.contains(Count(part)) || !passes_on(body, part))
      continue;
    std::map<Id, Id> copies;
    for (const Id step : recipe(outer, value)) {
      Instruction copy = outer[step];
      for (Id& operand : copy.operands) operand = copies[operand];
      copies[step] = rebuilt.add(std::move(copy));
    }
    if (copies.empty()) continue;
    sunk[Count(part)] = copies[value];
    state.operands[part] = *scalar;
    state.shape.parts[part] = outer[*scalar].shape;
  }
  if (sunk.empty()) return;

  std::vector<Id> placed;
  for (Instruction copy : body.instructions) {
    const bool is_root = placed.size() == body.root;
    if (is_root || copy.opcode == Opcode::parameter) copy.shape = state.shape;
    if (takes_part_of_state(body, copy))
      copy.shape = state.shape.parts[static_cast<std::size_t>(copy.index)];
    for (std::size_t i = 0; i < copy.operands.size(); ++i) {
      const Instruction& operand = body[copy.operands[i]];
      const bool made_here = takes_part_of_state(body, operand) && sunk.contains(operand.index) &&
                             !(is_root && operand.index == Count(i));
      copy.operands[i] = made_here ? sunk[operand.index] : placed[copy.operands[i]];
    }
    placed.push_back(rebuilt.add(std::move(copy)));
  }
  rebuilt.root = placed[body.root];
  body = std::move(rebuilt);
  loop.shape = condition.instructions[condition.parameters[0]].shape = state.shape;
}

}  // namespace

void sink_into_loops(Module& module) {
  std::vector<Count> callers(module.computations.size());
  bool has_loops = false;
  for (const Computation& computation : module.computations) {
    for (const Instruction& instruction : computation.instructions) {
      for (const Id callee : instruction.callees) ++callers[callee];
      has_loops = has_loops || instruction.opcode == Opcode::while_;
    }
  }
  if (!has_loops) return;
  remove_dead_work(module);
  const auto is_private = [&](Id callee) {
    const Computation& computation = module.computations[callee];
    return callers[callee] == 1 && whole_uses(computation)[computation.parameters[0]] == 0;
  };
  for (std::size_t i = module.computations.size(); i-- > 0;) {
    Computation& outer = module.computations[i];
    const std::vector<Count> uses = whole_uses(outer);
    for (Id id = 0; id < outer.size(); ++id) {
      Instruction& loop = outer.instructions[id];
      if (loop.opcode != Opcode::while_ || uses[id] > 0 || uses[loop.operands[0]] > 1) continue;
      if (outer[loop.operands[0]].opcode != Opcode::tuple ||
          !std::ranges::all_of(loop.callees, is_private))
        continue;
      sink(outer, loop, module.computations[loop.callees[0]], module.computations[loop.callees[1]]);
    }
  }
}

}  // namespace flopcast
