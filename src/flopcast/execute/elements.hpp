// What each element type can hold: rounding or wrapping to it, its bits, and conversions.
#pragma once

#include <atomic>

#include "flopcast/core/rounding.hpp"
#include "flopcast/execute/tensor.hpp"

namespace flopcast {

// Finite values that rounding made infinite or clipped, and others that it made zero.
struct RangeTally {
  std::atomic<Count> overflows = 0, underflows = 0;

  void add(Count over, Count under) {
    if (over > 0) overflows += over;
    if (under > 0) underflows += under;
  }
};

constexpr bool is_signed(ElementType type) {
  return type >= ElementType::s1 && type <= ElementType::s64;
}

// Of a float type; fp32's for any that is wider.
const Encoding& encoding_of(ElementType type);

// Whether every value of `narrow` is one of `wide`.
bool fits(const Encoding& narrow, const Encoding& wide);

// With `keep_extremes`, a value near fp32's largest becomes the format's largest. Masks use it to
// mean "the lowest number", and a model converted to the format would too.
void round_values(const Encoding& format, Count n, const float* in, float* out, RangeTally* tally,
                  bool keep_extremes = false);

// Makes freshly computed elements values of `type`, in place.
void settle(ElementType type, Count n, std::byte* elements, RangeTally* tally);

// As HLO's convert: floats round to nearest, and saturate on their way to integers.
void convert(ElementType from, ElementType to, Count n, const std::byte* in, std::byte* out,
             RangeTally* tally);
Tensor converted(const Tensor& tensor, ElementType type, RangeTally* tally = nullptr);

// A float tensor as a model converted to `type` would hold it.
Tensor stored_as(const Tensor& tensor, ElementType type, RangeTally* tally);

// The bits of a value of `type`, which is not c128.
std::uint64_t to_bits(ElementType type, const std::byte* element);
void from_bits(ElementType type, std::uint64_t bits, std::byte* element);

Tensor scalar(ElementType type, double value);

}  // namespace flopcast
