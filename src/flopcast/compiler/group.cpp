#include "flopcast/compiler/group.hpp"

#include "flopcast/compiler/custom_calls.hpp"
#include "flopcast/compiler/dataflow.hpp"
#include "flopcast/compiler/matrix.hpp"

namespace flopcast {
namespace {

using enum StepKind;

StepKind call_step(const Computation& graph, const Instruction& call) {
  switch (call_kind(call)) {
    case CallKind::allocation: return StepKind::free;
    case CallKind::top_k:
    case CallKind::random_bits: return library;
    default: return library_call(graph, call) ? library : unknown;
  }
}

StepKind kind_alone(const Computation& graph, const Instruction& instruction) {
  using enum Opcode;
  if (const auto matrix = matrix_work(graph, instruction)) {
    return matrix->is_convolution ? StepKind::convolution : matmul;
  }
  if (only_holds(instruction)) return StepKind::free;
  if (instruction.opcode == custom_call) return call_step(graph, instruction);
  if (is_special_function(instruction)) return elementwise;
  if (instruction.opcode == rng || instruction.opcode == batch_norm_inference) return elementwise;
  switch (op_class(instruction.opcode)) {
    case OpClass::reduction: return reduction;
    case OpClass::library: return library;
    case OpClass::collective: return collective;
    case OpClass::control: return instruction.opcode == while_ ? loop : branch;
    case OpClass::structure: return StepKind::free;
    case OpClass::matrix:
    case OpClass::unknown: return StepKind::unknown;
    default: return elementwise;
  }
}

}  // namespace

FusionGroup group_alone(const Computation& graph, Id id) {
  const Instruction& instruction = graph[id];
  const Shape& result =
      instruction.shape.parts.empty() ? instruction.shape : instruction.shape.parts[0];
  FusionGroup group{
      .kind = kind_alone(graph, instruction), .anchor = id, .domain = result.elements()};
  if (instruction.opcode == Opcode::dynamic_update_slice) {
    group.domain = graph.operand_shape(instruction, 1).elements();
  } else if (group.kind == reduction) {
    group.rows = group.domain;
    group.domain = graph.operand_shape(instruction, 0).elements();
    group.windowed = instruction.opcode != Opcode::reduce;
  }
  return group;
}

}  // namespace flopcast
