// Exact work counts: 64-bit integers whose sums and products refuse to overflow.
#pragma once

#include <cstdint>

namespace flopcast {

using Count = std::int64_t;

[[noreturn]] void refuse_overflow();

template <class... Rest>
Count product(Count first, Rest... rest) {
  if ((__builtin_mul_overflow(first, static_cast<Count>(rest), &first) || ...)) refuse_overflow();
  return first;
}

template <class... Rest>
Count sum(Count first, Rest... rest) {
  if ((__builtin_add_overflow(first, static_cast<Count>(rest), &first) || ...)) refuse_overflow();
  return first;
}

constexpr Count ceil_div(Count n, Count divisor) { return n / divisor + (n % divisor > 0 ? 1 : 0); }
constexpr Count round_up(Count n, Count multiple) { return ceil_div(n, multiple) * multiple; }

constexpr double ratio(Count n, Count divisor) {
  return static_cast<double>(n) / static_cast<double>(divisor);
}

}  // namespace flopcast
