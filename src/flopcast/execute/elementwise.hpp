// One elementwise operation on a run of elements, with XLA's results in the corner cases.
#pragma once

#include <array>

#include "flopcast/execute/elements.hpp"
#include "flopcast/graph/opcode.hpp"

namespace flopcast {

enum class Comparison : std::uint8_t { eq, ne, ge, gt, le, lt };

struct Operation {
  Opcode opcode = Opcode::copy;
  ElementType from = ElementType::f32, to = ElementType::f32;  // As held; select's is its choices'.
  // As the program wrote them, for the operations that depend on the bits.
  ElementType written_from = from, written_to = to;
  Comparison comparison = Comparison::eq;
  bool total_order = false;
  int exponent_bits = 8, mantissa_bits = 23;  // Of reduce-precision.
  int random_bits = 32;                       // Of stochastic-convert.
  RangeTally* tally = nullptr;
};

using Operands3 = std::array<const std::byte*, 3>;

// Refuses an operation that the type does not have, even for no elements.
void apply(const Operation& operation, Count n, const Operands3& in, std::byte* out);

// An integer that sorts as the float does, with -0 below 0 and the NaNs at the ends.
inline Count order_key(double value) {
  const auto raw = std::bit_cast<Count>(value);
  return raw < 0 ? raw ^ std::numeric_limits<Count>::max() : raw;
}

}  // namespace flopcast
