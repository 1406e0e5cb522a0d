// The cycles that C[m,n] = A[m,k] B[k,n] takes on a systolic array that never waits for memory.
// A property test holds this closed form equal to the register-level simulation.
//
// Two of the three dimensions are laid on the array, a tile ("fold") at a time, and the third
// streams through. Every cycle is counted, from the first load to the last result leaving.
#pragma once

#include <algorithm>

#include "flopcast/core/count.hpp"

namespace flopcast {

// What stays in the cells: B (weight), C (output) or A (input).
enum class Dataflow : std::uint8_t { weight_stationary, output_stationary, input_stationary };

struct SystolicArray {
  Count rows = 128, columns = 128;
  Dataflow dataflow = Dataflow::weight_stationary;
  // Each cell has a second register, so that one tile loads or drains while another computes.
  bool double_buffered = false;
};

struct GemmShape {
  Count m = 1, n = 1, k = 1;
};

struct Folding {
  Count along_rows = 0, along_columns = 0, streamed = 0;  // The three dimensions, by role.
  Count row_folds = 0, column_folds = 0;

  Count folds() const { return product(row_folds, column_folds); }
};

constexpr Folding fold(const SystolicArray& array, const GemmShape& shape) {
  Folding folding{shape.k, shape.n, shape.m};
  if (array.dataflow == Dataflow::output_stationary) folding = {shape.m, shape.n, shape.k};
  if (array.dataflow == Dataflow::input_stationary) folding = {shape.k, shape.m, shape.n};
  folding.row_folds = ceil_div(folding.along_rows, array.rows);
  folding.column_folds = ceil_div(folding.along_columns, array.columns);
  return folding;
}

// One fold alone. The stationary tile shifts in (or out) a row a cycle, and the stream's last
// vector must cross the array's diagonal.
inline Count fold_latency(const SystolicArray& array, Count streamed) {
  return sum(array.rows, streamed, array.rows - 1, array.columns - 1);
}

// From the start of one fold to the start of the next. A short stream cannot hide the tile's shift.
inline Count fold_interval(const SystolicArray& array, Count streamed) {
  return array.double_buffered ? std::max(streamed, array.rows) : fold_latency(array, streamed);
}

inline Count array_cycles(const SystolicArray& array, Count folds, Count streamed) {
  return sum(product(folds - 1, fold_interval(array, streamed)), fold_latency(array, streamed));
}

inline Count array_cycles(const SystolicArray& array, const GemmShape& shape) {
  const Folding folding = fold(array, shape);
  return array_cycles(array, folding.folds(), folding.streamed);
}

}  // namespace flopcast
