// The functions that neural networks spend their time in, without branches, so that loops over them
// become vector instructions. The fp32 ones are within 3 units in the last place.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace flopcast::vector_math {

// e^x = 2^power (1 + fraction)
struct Exponential {
  float fraction;
  std::int32_t power;
};

[[gnu::always_inline]] inline float two_to(std::int32_t power) {
  return std::bit_cast<float>((power + 127) << 23);
}

[[gnu::always_inline]] inline Exponential split_exponential(float x) {
  constexpr float whole = 0x1.8p23F;  // Adding it leaves the nearest integer in the last bits.
  constexpr float ln2_high = 0x1.62ep-1F, ln2_low = 3.19461849e-5F;
  const float shifted = x * 1.44269504F + whole, power = shifted - whole;
  const float r = (x - power * ln2_high) - power * ln2_low;
  const float tail =
      1.F / 2 +
      r * (1.F / 6 + r * (1.F / 24 + r * (1.F / 120 + r * (1.F / 720 + r * (1.F / 5040)))));
  return {r + r * r * tail,
          std::bit_cast<std::int32_t>(shifted) - std::bit_cast<std::int32_t>(whole)};
}

[[gnu::always_inline]] inline float exp(float x) {
  const bool vanishes = x < -104;  // Computing a zero through subnormals would be slow.
  const Exponential e = split_exponential(vanishes ? 0 : x > 89 ? 89 : x);
  const std::int32_t half = e.power >> 1;
  return vanishes ? 0 : (1 + e.fraction) * two_to(half) * two_to(e.power - half);
}

[[gnu::always_inline]] inline float tanh(float x) {
  const float size = std::abs(x);
  const Exponential e = split_exponential(size > 10 ? 20 : 2 * size);
  const float scale = two_to(e.power), less_one = e.fraction * scale + (scale - 1);
  return std::copysign(less_one / (less_one + 2), x);
}

// Least-squares fits at Chebyshev nodes: erf(x) / x below 1, and log(erfc(x)) from 1 to 4.
[[gnu::always_inline]] inline float erf(float x) {
  const float size = std::abs(x), u = x * x, t = (size > 4 ? 4 : size) - 1;
  const float near =
      0.12837917F +
      u * (-0.376126269F +
           u * (0.112835973F +
                u * (-0.0268543242F +
                     u * (0.00518930358F + u * (-0.000801878221F + u * 7.88225511e-5F)))));
  const float high =
      0.0100399063F + t * (-0.00200464449F + t * (2.85697645e-4F - t * 2.09397723e-5F));
  const float log_tail =
      -1.84960551F + t * (-2.63896748F + t * (-0.843107611F + t * (-0.0415606714F + t * high)));
  const Exponential e = split_exponential(log_tail);
  const float far = 1 - (1 + e.fraction) * two_to(e.power);
  return std::copysign(size < 1 ? size + size * near : far, x);
}

inline double exp(double x) { return std::exp(x); }
inline double tanh(double x) { return std::tanh(x); }
inline double erf(double x) { return std::erf(x); }

}  // namespace flopcast::vector_math
