// Rounding to the number formats that chips compute in. Every value of every format here is also a
// float, so floats carry them all. Rounding is to the nearest value, and ties go to the even one.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>

namespace flopcast {

struct Encoding {
  int mantissa_bits = 23;
  float smallest_normal = 0x1p-126F;  // Below it, values are evenly spaced.
  float largest = std::numeric_limits<float>::max();
  float overflow = std::numeric_limits<float>::infinity();  // What a larger value becomes.
  bool negative_zero = true;

  constexpr bool operator==(const Encoding&) const = default;
};

// The 8- and 4-bit floats follow the OCP's OFP8 and MX specifications; those ending in "uz" are
// AMD's and Graphcore's, with one zero and one NaN. Integers are symmetric.
namespace encoding {
inline constexpr float nan = std::numeric_limits<float>::quiet_NaN();
inline constexpr Encoding fp32{};
inline constexpr Encoding tf32{10, 0x1p-126F, 0x1.ffcp127F};
inline constexpr Encoding bf16{7, 0x1p-126F, 0x1.fep127F};
inline constexpr Encoding fp16{10, 0x1p-14F, 65504};
inline constexpr Encoding e5m2{2, 0x1p-14F, 57344};
inline constexpr Encoding e5m2fnuz{2, 0x1p-15F, 57344, nan, false};
inline constexpr Encoding e4m3fn{3, 0x1p-6F, 448, nan};
inline constexpr Encoding e4m3{3, 0x1p-6F, 240};
inline constexpr Encoding e4m3fnuz{3, 0x1p-7F, 240, nan, false};
inline constexpr Encoding e4m3b11fnuz{3, 0x1p-10F, 30, nan, false};
inline constexpr Encoding e3m4{4, 0x1p-2F, 15.5F};
inline constexpr Encoding e2m1{1, 1, 6, 6};
inline constexpr Encoding int8{7, 128, 127, 127, false};
inline constexpr Encoding int4{3, 8, 7, 7, false};
}  // namespace encoding

// Free of branches, so that a loop over it becomes vector instructions.
constexpr float round_to(const Encoding& format, float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t sign = bits & 0x80000000U, size_bits = bits ^ sign;
  const auto size = std::bit_cast<float>(size_bits);
  const std::uint32_t unit = 1U << (23 - format.mantissa_bits), dropped = unit - 1;
  const std::uint32_t odd = (size_bits >> (23 - format.mantissa_bits)) & dropped & 1;
  const auto normal = std::bit_cast<float>((size_bits + (dropped >> 1) + odd) & ~dropped);
  // Adding a number whose last bit is the subnormals' spacing makes the processor do the rounding.
  const float carrier = format.smallest_normal * static_cast<float>(unit);
  const float subnormal = (size + carrier) - carrier;
  float rounded = size < format.smallest_normal ? subnormal : normal;
  rounded = rounded > format.largest ? format.overflow : rounded;
  const std::uint32_t kept_sign = (rounded != 0) | format.negative_zero ? sign : 0;
  const auto result = std::bit_cast<float>(std::bit_cast<std::uint32_t>(rounded) | kept_sign);
  return value != value ? value : result;
}

}  // namespace flopcast
