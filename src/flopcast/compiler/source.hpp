// What a program says about where it came from: its framework's operators, the parts that its
// arguments play, and whether it trains.
#pragma once

#include "flopcast/graph/graph.hpp"

namespace flopcast {

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool from_torch(const Instruction& instruction) {
  return instruction.origin.op_type.starts_with("aten.");
}

// Whether both are parts of one call of a framework's operator.
inline bool same_operator(const Instruction& a, const Instruction& b) {
  return !a.origin.op_type.empty() && a.origin.op_type == b.origin.op_type &&
         a.origin.op_name == b.origin.op_name;
}

// A part of an operator that every stack runs as one fused attention kernel.
inline bool in_attention_operator(const Instruction& instruction) {
  return contains(instruction.origin.op_type, "scaled_dot_product");
}

// The parameters whose memory a result takes over, by their number.
std::vector<bool> donated(const Module& module);

// By its annotation; without one, by gradients in its names or by updating most of its arguments.
bool is_training(const Module& module);

// What data-parallel replicas add up each step: one gradient for each weight that is trained.
Count gradient_bytes(const Module& module);

// Whether it is sharded over devices but still has the shapes of the whole, and no collectives.
bool awaits_partitioning(const Module& module);

}  // namespace flopcast
