// Batches of matrix products on strided operands, in tiles on all cores. The tiles depend on the
// shapes alone, so the sums do not depend on the number of threads.
#pragma once

#include "flopcast/execute/tensor.hpp"

namespace flopcast {

// The axes of an operand that count its matrices, its rows or columns, and what is summed over.
struct MatrixAxes {
  Dims batch, free, summed;
};

struct Factors {
  Tensor lhs, rhs;
};

// The sum of the products of `terms`, which are all alike, as [batch..., lhs free..., rhs free...].
// With a `depth`, products are added in order, that many at a time, as a systolic array does.
Tensor multiply_matrices(const std::vector<Factors>& terms, const MatrixAxes& lhs,
                         const MatrixAxes& rhs, Count depth);

}  // namespace flopcast
