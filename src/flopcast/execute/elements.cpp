#include "flopcast/execute/elements.hpp"

#include <cmath>
#include <cstring>

#include "flopcast/core/vectorised.hpp"
#include "flopcast/execute/views.hpp"

namespace flopcast {
namespace {

using enum ElementType;

constexpr float infinity = std::numeric_limits<float>::infinity();

template <class Element>
Element& as(const std::byte* element) {
  return *reinterpret_cast<Element*>(const_cast<std::byte*>(element));
}

// E8M0 is an exponent alone: it has no zero and no sign, and ties go up.
std::uint32_t exponent_bits(float value) {
  if (!(value > 0)) return 255;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return bits < 0x600000U ? 0 : std::min((bits + 0x400000U) >> 23, 255U);
}

float exponent_value(std::uint64_t bits) {
  return bits == 255 ? encoding::nan : std::ldexp(1.0F, static_cast<int>(bits) - 127);
}

// Multiplying by this moves a format's smallest exponent onto fp32's.
float exponent_shift(const Encoding& format) { return 0x1p-126F / format.smallest_normal; }

std::uint32_t float_bits(ElementType type, float value) {
  if (type == f8e8m0fnu) return exponent_bits(value);
  const Encoding& format = encoding_of(type);
  const std::uint32_t top = 1U << (bits(type) - 1), sign = std::signbit(value) ? top : 0;
  const std::uint32_t unit = 1U << format.mantissa_bits, ones = top - unit;
  if (std::isinf(value)) return sign | ones;
  if (std::isnan(value)) {
    if (!format.negative_zero || type == f4e2m1fn) return top;
    return sign | (format.overflow == infinity ? ones | unit / 2 : top - 1);
  }
  const auto shifted = std::bit_cast<std::uint32_t>(std::abs(value) * exponent_shift(format));
  return sign | shifted >> (23 - format.mantissa_bits);
}

float float_value(ElementType type, std::uint32_t raw) {
  if (type == f8e8m0fnu) return exponent_value(raw & 255);
  const Encoding& format = encoding_of(type);
  const std::uint32_t top = 1U << (bits(type) - 1), magnitude = raw & (top - 1);
  const bool negative = (raw & top) != 0;
  if (negative && magnitude == 0 && !format.negative_zero) return encoding::nan;
  float size = std::bit_cast<float>(magnitude << (23 - format.mantissa_bits));
  size /= exponent_shift(format);
  if (size > format.largest) {
    size = magnitude % (1U << format.mantissa_bits) == 0 ? infinity : encoding::nan;
  }
  return std::copysign(size, negative ? -1.0F : 1.0F);
}

Count wrapped(ElementType type, std::uint64_t value) {
  if (type == pred) return static_cast<Count>(value & 1);
  const int unused = 64 - bits(type);
  return is_signed(type) ? static_cast<Count>(value << unused) >> unused
                         : static_cast<Count>(value << unused >> unused);
}

Count saturated(ElementType type, double value) {
  if (type == pred) return value != 0 ? 1 : 0;
  const int magnitude = bits(type) - (is_signed(type) ? 1 : 0);
  const std::uint64_t largest = magnitude == 0 ? 0 : ~std::uint64_t{0} >> (64 - magnitude);
  const double limit = std::ldexp(1.0, magnitude);
  if (value >= limit) return static_cast<Count>(largest);
  if (value >= 0) return static_cast<Count>(static_cast<std::uint64_t>(value));
  if (std::isnan(value) || !is_signed(type)) return 0;
  return value <= -limit ? static_cast<Count>(~largest) : static_cast<Count>(value);
}

// An inexact result gets an odd last bit, so that rounding it again is as good as rounding once.
float rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  auto raw = std::bit_cast<std::uint32_t>(nearest);
  if (nearest == value || std::isnan(value)) return nearest;
  if (std::abs(nearest) > std::abs(value)) --raw;
  return std::bit_cast<float>(raw | 1);
}

double real_value(ElementType type, const std::byte* element) {
  if (storage_of(type) == Storage::single) return as<float>(element);
  if (storage_of(type) != Storage::integer) return as<double>(element);
  return type == u64 ? static_cast<double>(as<std::uint64_t>(element))
                     : static_cast<double>(as<Count>(element));
}

void convert_one(ElementType from, ElementType to, const std::byte* in, std::byte* out) {
  const double value = real_value(from, in);
  switch (storage_of(to)) {
    case Storage::single:
      as<float>(out) = to == f32 ? static_cast<float>(value) : rounded_to_odd(value);
      return;
    case Storage::wide: as<double>(out) = value; return;
    case Storage::integer: as<Count>(out) = saturated(to, value); return;
    case Storage::complex: as<Complex>(out) = value; return;
  }
}

// Keeps the order in memory, so that a transposed operand is not transposed for real.
Tensor mapped(const Tensor& tensor, ElementType type,
              const std::function<void(Count, const std::byte*, std::byte*)>& map) {
  const Dims order = memory_order(tensor);
  const Tensor source = dense(transposed(tensor, order)), result = allocate(type, source.dims);
  for_pieces(source.elements(), elements_per_task,
             [&](Count first, Count count) { map(count, source.at(first), result.at(first)); });
  return transposed(result, inverse(order));
}

}  // namespace

const Encoding& encoding_of(ElementType type) {
  switch (type) {
    case f4e2m1fn: return encoding::e2m1;
    case f8e3m4: return encoding::e3m4;
    case f8e4m3: return encoding::e4m3;
    case f8e4m3fn: return encoding::e4m3fn;
    case f8e4m3fnuz: return encoding::e4m3fnuz;
    case f8e4m3b11fnuz: return encoding::e4m3b11fnuz;
    case f8e5m2: return encoding::e5m2;
    case f8e5m2fnuz: return encoding::e5m2fnuz;
    case f16: return encoding::fp16;
    case bf16: return encoding::bf16;
    default: return encoding::fp32;
  }
}

bool fits(const Encoding& narrow, const Encoding& wide) {
  return narrow.mantissa_bits <= wide.mantissa_bits && narrow.largest <= wide.largest &&
         narrow.smallest_normal >= wide.smallest_normal;
}

FLOPCAST_VECTORISED void round_values(const Encoding& format, Count n, const float* in, float* out,
                                      RangeTally* tally, bool keep_extremes) {
  const Encoding local = format;
  const float extreme = keep_extremes ? 1e38F : infinity;
  // Halfway from the largest value to the one that would follow it.
  const float limit =
      local.largest + std::ldexp(0.5F, std::ilogb(local.largest) - local.mantissa_bits);
  int overflows = 0, underflows = 0;
#pragma omp simd reduction(+ : overflows, underflows)
  for (Count i = 0; i < n; ++i) {
    const float size = std::abs(in[i]);
    const bool ordinary = size < extreme, finite = size < infinity;
    const float value = finite & !ordinary ? std::copysign(local.largest, in[i]) : in[i];
    const float rounded = round_to(local, value);
    overflows += ordinary & ((size > limit) | !(std::abs(rounded) < infinity));
    underflows += (size > 0) & (rounded == 0);
    out[i] = rounded;
  }
  if (tally != nullptr) tally->add(overflows, underflows);
}

void settle(ElementType type, Count n, std::byte* elements, RangeTally* tally) {
  float* floats = &as<float>(elements);
  if (type == f8e8m0fnu) {
    for (Count i = 0; i < n; ++i) floats[i] = exponent_value(exponent_bits(floats[i]));
  } else if (is_float(type) && type < f32) {
    round_values(encoding_of(type), n, floats, floats, tally);
  } else if (type == c64) {
    double* parts = &as<double>(elements);
    for (Count i = 0; i < 2 * n; ++i) parts[i] = static_cast<float>(parts[i]);
  } else if (type == pred || (is_integer(type) && bits(type) < 64)) {
    Count* integers = &as<Count>(elements);
    const int unused = type == pred ? 63 : 64 - bits(type);
    const auto mask = static_cast<Count>(~std::uint64_t{0} >> (is_signed(type) ? 0 : unused));
#pragma omp simd
    for (Count i = 0; i < n; ++i) integers[i] = (integers[i] << unused >> unused) & mask;
  }
}

void convert(ElementType from, ElementType to, Count n, const std::byte* in, std::byte* out,
             RangeTally* tally) {
  const Count in_width = stored_bytes(from), out_width = stored_bytes(to);
  if (storage_of(from) == storage_of(to) && to != pred) {
    std::memcpy(out, in, n * in_width);
  } else if (storage_of(from) == Storage::single && to == f64) {
#pragma omp simd
    for (Count i = 0; i < n; ++i) (&as<double>(out))[i] = (&as<float>(in))[i];
  } else {
    for (Count i = 0; i < n; ++i) convert_one(from, to, in + i * in_width, out + i * out_width);
  }
  settle(to, n, out, tally);
}

Tensor converted(const Tensor& tensor, ElementType type, RangeTally* tally) {
  if (tensor.type == type) return tensor;
  if (type == f32 && storage_of(tensor.type) == Storage::single) {
    Tensor widened = tensor;
    widened.type = type;
    return widened;
  }
  return mapped(tensor, type, [&](Count n, const std::byte* in, std::byte* out) {
    convert(tensor.type, type, n, in, out, tally);
  });
}

Tensor stored_as(const Tensor& tensor, ElementType type, RangeTally* tally) {
  if (type >= f32 || tensor.type == type) return converted(tensor, type, tally);
  return mapped(converted(tensor, f32), type, [&](Count n, const std::byte* in, std::byte* out) {
    round_values(encoding_of(type), n, &as<float>(in), &as<float>(out), tally, true);
  });
}

std::uint64_t to_bits(ElementType type, const std::byte* element) {
  if (type == f32) return as<std::uint32_t>(element);
  if (storage_of(type) == Storage::single) return float_bits(type, as<float>(element));
  if (type != c64) return as<std::uint64_t>(element) & ~std::uint64_t{0} >> (64 - bits(type));
  const std::complex<float> narrow(as<Complex>(element));
  return std::bit_cast<std::uint64_t>(narrow);
}

void from_bits(ElementType type, std::uint64_t raw, std::byte* element) {
  const auto low = static_cast<std::uint32_t>(raw), high = static_cast<std::uint32_t>(raw >> 32);
  if (type == f32) {
    as<std::uint32_t>(element) = low;
  } else if (storage_of(type) == Storage::single) {
    as<float>(element) = float_value(type, low);
  } else if (type == c64) {
    as<Complex>(element) = {std::bit_cast<float>(low), std::bit_cast<float>(high)};
  } else {
    as<Count>(element) = wrapped(type, raw);
  }
}

Tensor scalar(ElementType type, double value) {
  const Tensor result = allocate(type, {});
  convert(f64, type, 1, reinterpret_cast<const std::byte*>(&value), result.at(0), nullptr);
  return result;
}

}  // namespace flopcast
