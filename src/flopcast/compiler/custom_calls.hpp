// Calls that leave HLO for a library or a hand-written kernel.
#pragma once

#include <optional>

#include "flopcast/catalog/chip.hpp"
#include "flopcast/compiler/compiled.hpp"

namespace flopcast {

enum class CallKind : std::uint8_t {
  matmul,
  convolution,
  input_gradient,  // Of a convolution.
  filter_gradient,
  attention,
  top_k,
  random_bits,
  allocation,   // An empty buffer, which costs no time.
  stated_cost,  // A Pallas kernel with a cost estimate.
  opaque
};

CallKind call_kind(const Instruction& call);

// The kernel of an attention call, or of one that states its cost.
std::optional<Launch> library_call(const Computation& computation, const Instruction& call);

// The FLOPs of those two; zero for any other call.
Count call_flops(const Computation& computation, const Instruction& call);

// The one kind of chip that a hand-written kernel runs on; absent for what any compiler can
// replace.
std::optional<ChipKind> written_for(const Instruction& call);

// An elementwise function that StableHLO names and HLO spells out, such as erfc.
bool is_special_function(const Instruction& instruction);

// Of a custom call, its target; of an unknown operation, its name.
std::string_view operation_name(const Instruction& instruction);

}  // namespace flopcast
