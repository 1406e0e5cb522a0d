// Dots, convolutions and libraries' calls of them, as the matmuls that they amount to.
#pragma once

#include <optional>

#include "flopcast/graph/graph.hpp"
#include "flopcast/kernel/kernel.hpp"

namespace flopcast {

struct MatrixWork {
  Matmul matmul;  // Its sizes only. A convolution's groups are the batch.
  Count flops = 0;
  bool is_convolution = false;
  bool is_dense_3x3 = false;  // With no stride, dilation or groups.
  Count channels = 0;         // Of a convolution: the input features that one group reads.
};

// A convolution's taps on its ordinary border count. Those that only dilation or wider padding
// adds do not: gradients, and TPUs' way of writing matmuls, are mostly such taps.
std::optional<MatrixWork> matrix_work(const Computation& computation,
                                      const Instruction& instruction);

// Also of attention calls and of kernels that state their cost; zero for anything else.
Count matrix_flops(const Computation& computation, const Instruction& instruction);

// The narrowest kernel format that holds the type.
Format format_of(ElementType type);

}  // namespace flopcast
