// One device's share of its chip, and the format in which it does a kernel's arithmetic.
#pragma once

#include "flopcast/catalog/chip.hpp"

namespace flopcast {

struct Resources {
  explicit Resources(const Chip& chip);

  Format arithmetic(Format wanted) const { return formats[static_cast<std::size_t>(wanted)]; }

  // The datasheet rate of matrix work that is asked for in `wanted`.
  FlopRate peak(Format wanted) const { return peaks[static_cast<std::size_t>(wanted)]; }

  double cores;
  Hertz clock;
  FlopRate vector_rate;  // Operations a second: a fused multiply-add counts once.
  Bandwidth bandwidth;
  Bytes core_memory, shared_cache;
  std::array<Format, all_formats.size()> formats{};
  std::array<FlopRate, all_formats.size()> peaks{};
};

}  // namespace flopcast
