// A matmul's operand as the matrix units see it.
#pragma once

#include "flopcast/execute/arithmetic.hpp"
#include "flopcast/execute/elements.hpp"

namespace flopcast {

// Tensors that add up to the rounded operand, the largest first. A scaled format's values are
// multiplied by their scales again, which differs from scaling the sums only by fp32's rounding.
// A channel's scale spans `summed`; blocks run along `blocked`.
std::vector<Tensor> operand_pieces(const Tensor& operand, const Multiplier& multiplier,
                                   const Dims& summed, const Dims& blocked, RangeTally& tally);

}  // namespace flopcast
