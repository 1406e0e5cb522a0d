// How a chip wants tensors and matmuls arranged, and the padding that this costs.
#pragma once

#include "flopcast/compiler/compiled.hpp"
#include "flopcast/compiler/matrix.hpp"
#include "flopcast/compiler/target.hpp"

namespace flopcast {

// A TPU stores two axes in whole tiles; the compiler picks the two that waste least.
Count stored_bytes(const Shape& shape, const Chip& chip);

// What a matmul or convolution multiplies in. Operands in fp32 are narrowed as the stack, the
// instruction's own precision or the target's says.
Format arithmetic_format(const Computation& computation, const Instruction& instruction,
                         const Target& target);

struct ArrangedMatmul {
  Matmul matmul;
  double fill = 1;  // The share of the matrix unit's work that is not padding.
};

// Turns the product round where that fills a systolic array better, packs narrow groups side by
// side, pads channels as tensor cores need, and without those shortens 3x3 windows by Winograd.
ArrangedMatmul arrange(const MatrixWork& work, const Chip& chip, bool may_turn);

// Whether images are stored channel by channel where the chip's matrix units want them pixel by
// pixel, so that each convolution transposes its input and its result.
bool needs_relayout(const Module& module, const Instruction& convolution, Format format,
                    const Target& target);

}  // namespace flopcast
