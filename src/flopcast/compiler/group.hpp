// What fusion knows of a set of instructions that would run as one kernel.
#pragma once

#include <algorithm>

#include "flopcast/compiler/compiled.hpp"

namespace flopcast {

// The longest row that a core keeps on chip between reducing it and using the result.
inline constexpr Count resident_row_limit = 32768;

struct FusionGroup {
  StepKind kind = StepKind::free;
  Id anchor = 0, position = 0;
  Count domain = 0;  // The elements that its loop visits.
  Count rows = 0;    // The results of its reductions.
  bool windowed = false;

  bool reduces() const { return kind == StepKind::reduction || kind == StepKind::norm; }
  bool multiplies() const { return kind == StepKind::matmul || kind == StepKind::convolution; }
  bool keeps_rows() const {
    return !windowed && domain / std::max<Count>(rows, 1) <= resident_row_limit;
  }
};

// One instruction that is not inlined.
FusionGroup group_alone(const Computation& graph, Id id);

}  // namespace flopcast
