// The operations that are not elementwise. Each follows XLA's definition, and refuses attributes
// that make no sense.
#pragma once

#include "flopcast/core/error.hpp"
#include "flopcast/execute/formula.hpp"
#include "flopcast/execute/views.hpp"

namespace flopcast {

struct Call {
  const Computation& computation;
  const Instruction& instruction;
  std::vector<Tensor> operands;  // One that nothing else holds may be overwritten.
  const std::vector<Formula>& applied;
  const Arithmetic& arithmetic;
  RangeTally& tally;
  bool in_attention = false;

  // Of the result, or of one of several.
  const Shape& shape(std::size_t part = 0) const;
  ElementType type(std::size_t part = 0) const { return arithmetic.held(shape(part).type); }
  const Formula& formula(std::size_t position = 0) const;
  Tensor result(std::vector<Tensor> parts) const;  // A tuple only if the instruction's shape is.
};

inline void expect(bool holds, const char* problem) {
  if (!holds) throw UserError(problem);
}

std::vector<ElementType> types_of(std::span<const Tensor> tensors);

// movement.cpp
Tensor rearrange(Call& call);  // Every view and movement.
Tensor iota(ElementType type, const Dims& dims, Count axis);
Tensor bitcast(const Tensor& tensor, const Shape& from, const Shape& to);
Tensor change_width(const Tensor& tensor, const Shape& from, const Shape& to);  // Little-endian.
Tensor concatenate(const std::vector<Tensor>& tensors, ElementType type, Count axis);

// indexing.cpp
Tensor gather(Call& call);
Tensor scatter(Call& call);
Tensor sort(Call& call);
Tensor top_k(Call& call);

// reduction.cpp
Tensor reduce(Call& call);
Tensor reduce_window(Call& call);
Tensor select_and_scatter(Call& call);

// batch_norm.cpp
Tensor batch_norm(Call& call);

// products.cpp
Tensor dot(Call& call);
Tensor ragged_dot(Call& call);
Tensor convolution(Call& call);

// linear_algebra.cpp
Tensor fft(Call& call);
Tensor cholesky(Call& call);
Tensor triangular_solve(Call& call);

// special_functions.cpp
std::optional<Tensor> special_function(const Call& call);

// random.cpp
Tensor random_numbers(Call& call, std::uint64_t stream);
Tensor random_bits(Call& call);

// operations.cpp. `stream` makes each random operation of a run differ from the others.
Tensor evaluate(Call& call, std::uint64_t stream);

}  // namespace flopcast
