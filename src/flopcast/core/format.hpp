// Number formats of tensors. Scales of quantised formats are counted by whoever stores them.
#pragma once

#include <array>
#include <string_view>

#include "flopcast/core/count.hpp"

namespace flopcast {

enum class Format : std::uint8_t { fp64, fp32, tf32, bf16, fp16, fp8, fp4, int8, int4 };

inline constexpr std::array all_formats{Format::fp64, Format::fp32, Format::tf32,
                                        Format::bf16, Format::fp16, Format::fp8,
                                        Format::fp4,  Format::int8, Format::int4};

constexpr int bits(Format format) {
  constexpr std::array widths{64, 32, 32, 16, 16, 8, 4, 8, 4};
  return widths[static_cast<std::size_t>(format)];
}

inline Count bytes_of(Count elements, Format format) {
  return ceil_div(product(elements, bits(format)), 8);
}

std::string_view name(Format format);

// Also takes the usual other spellings: bfloat16, float32, e4m3, nvfp4 ...
Format parse_format(std::string_view text);

}  // namespace flopcast
