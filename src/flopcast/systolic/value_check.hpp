// Runs seeded random operands through the registers, and compares with a product computed directly.
#pragma once

#include "flopcast/core/format.hpp"
#include "flopcast/systolic/registers.hpp"

namespace flopcast {

struct ValueCheck {
  Count cycles = 0;
  Count outputs = 0, wrong_outputs = 0;  // Compared bit for bit.
};

inline constexpr Count checked_elements_limit = Count{1} << 28;  // Of A, B and C together.

// `format` is int8, bf16, fp16 or fp8 (E4M3).
ValueCheck check_values(const SystolicArray& array, const GemmShape& shape, Format format);

// A case small enough to follow by eye: operands of one digit, and every cycle's registers.
struct Wavefront {
  SystolicArray array;
  GemmShape shape;
  std::vector<std::int32_t> a, b;
  ArrayRun<std::int32_t> run;
};

inline constexpr Count drawn_side_limit = 16, drawn_cycles_limit = 1000;

Wavefront trace_wavefront(const SystolicArray& array, const GemmShape& shape);

}  // namespace flopcast
