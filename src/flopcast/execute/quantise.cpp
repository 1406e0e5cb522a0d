#include "flopcast/execute/quantise.hpp"

#include <algorithm>
#include <cmath>

#include "flopcast/core/vectorised.hpp"
#include "flopcast/execute/views.hpp"

namespace flopcast {
namespace {

constexpr float largest_float = std::numeric_limits<float>::max();
constexpr float smallest_scale = std::numeric_limits<float>::min();
constexpr Count columns_per_task = 256;

// Infinities and NaNs are left as they are, and do not set the scale.
[[gnu::always_inline]] inline float finite_size(float value) {
  return std::abs(value) <= largest_float ? std::abs(value) : 0;
}

FLOPCAST_VECTORISED float largest_size(const float* values, Count n) {
  float largest = 0;
#pragma omp simd reduction(max : largest)
  for (Count i = 0; i < n; ++i)
    largest = finite_size(values[i]) > largest ? finite_size(values[i]) : largest;
  return largest;
}

FLOPCAST_VECTORISED void keep_largest(const float* values, Count n, float* largest) {
#pragma omp simd
  for (Count i = 0; i < n; ++i)
    largest[i] = finite_size(values[i]) > largest[i] ? finite_size(values[i]) : largest[i];
}

// Values beyond the largest are clipped, which the scales make a matter of one rounding step at
// most.
FLOPCAST_VECTORISED Count round_scaled(const Encoding& format, const float* in, const float* scales,
                                       Count n, float* out) {
  Encoding clipping = format;
  clipping.overflow = format.largest;
  int underflows = 0;
#pragma omp simd reduction(+ : underflows)
  for (Count i = 0; i < n; ++i) {
    const float value = in[i], rounded = round_to(clipping, value / scales[i]) * scales[i];
    underflows += (value != 0) & (rounded == 0);
    out[i] = std::abs(value) <= largest_float ? rounded : value;
  }
  return underflows;
}

float scale_for(const Multiplier& multiplier, float group_largest, float tensor_largest) {
  const float top = multiplier.encoding.largest;
  float scale = group_largest / top;
  if (multiplier.scale_format == ScaleFormat::power_of_two && group_largest > 0) {
    scale = std::ldexp(1.0F, std::ilogb(group_largest) - std::ilogb(top));
  } else if (multiplier.scale_format == ScaleFormat::e4m3 && group_largest > 0) {
    const float outer = std::max(tensor_largest / (top * encoding::e4m3fn.largest), smallest_scale);
    scale = round_to(encoding::e4m3fn, std::min(scale / outer, encoding::e4m3fn.largest)) * outer;
  }
  return std::max(scale, smallest_scale);
}

// A dense tensor as [outer, length, inner], where `block` neighbours along `length` share a scale.
struct Groups {
  Count outer = 1, length = 1, inner = 1, block = 1;
};

class Scaler {
 public:
  Scaler(const Tensor& source, const Multiplier& multiplier, RangeTally& tally)
      : result(allocate(ElementType::f32, source.dims)),
        multiplier_(multiplier),
        tally_(tally),
        in_(source.data<float>()),
        out_(result.data<float>()),
        size_(source.elements()) {
    if (multiplier.scales != ScaleSpan::tensor && multiplier.scale_format != ScaleFormat::e4m3)
      return;
    std::vector<float> largest(ceil_div(size_, elements_per_task));
    for_pieces(size_, elements_per_task, [&](Count first, Count n) {
      largest[first / elements_per_task] = largest_size(in_ + first, n);
    });
    tensor_largest_ = largest_size(largest.data(), std::ssize(largest));
  }

  void whole() const {
    const std::vector<float> scales(elements_per_task, scale(tensor_largest_));
    for_pieces(size_, elements_per_task,
               [&](Count first, Count n) { tally_.add(0, round(first, scales, n)); });
  }

  void rows(const Groups& groups) const {
    for_pieces(groups.outer, elements_per_task / groups.length, [&](Count first, Count count) {
      std::vector<float> scales(groups.length);
      Count underflows = 0;
      for (Count start = first * groups.length; count-- > 0; start += groups.length) {
        for (Count at = 0; at < groups.length; at += groups.block) {
          const Count n = std::min(groups.block, groups.length - at);
          std::fill_n(&scales[at], n, scale(largest_size(in_ + start + at, n)));
        }
        underflows += round(start, scales, groups.length);
      }
      tally_.add(0, underflows);
    });
  }

  void columns(const Groups& groups) const {
    const Count strips = ceil_div(groups.inner, columns_per_task);
    for_pieces(groups.outer * strips, 1, [&](Count task, Count) {
      const Count column = task % strips * columns_per_task;
      const Count n = std::min(columns_per_task, groups.inner - column);
      const Count start = task / strips * groups.length * groups.inner + column;
      Count underflows = 0;
      for (Count first = 0; first < groups.length; first += groups.block) {
        const Count end = std::min(first + groups.block, groups.length);
        std::vector<float> scales(n);
        for (Count row = first; row < end; ++row)
          keep_largest(in_ + start + row * groups.inner, n, scales.data());
        for (float& largest : scales) largest = scale(largest);
        for (Count row = first; row < end; ++row)
          underflows += round(start + row * groups.inner, scales, n);
      }
      tally_.add(0, underflows);
    });
  }

  Tensor result;

 private:
  float scale(float largest) const { return scale_for(multiplier_, largest, tensor_largest_); }

  Count round(Count first, const std::vector<float>& scales, Count n) const {
    return round_scaled(multiplier_.encoding, in_ + first, scales.data(), n, out_ + first);
  }

  const Multiplier& multiplier_;
  RangeTally& tally_;
  const float* in_;
  float* out_;
  Count size_;
  float tensor_largest_ = 0;
};

Tensor scaled(const Tensor& operand, const Multiplier& multiplier, const Dims& axes,
              RangeTally& tally) {
  Dims order = memory_order(operand);
  auto start = std::ranges::search(order, axes).begin();
  if (start == order.end() && multiplier.scales != ScaleSpan::tensor) {
    order = concatenated({other_axes(operand.rank(), axes), axes});
    start = order.end() - std::ssize(axes);
  }
  const Tensor source = dense(transposed(operand, order));
  const Scaler scaler(source, multiplier, tally);
  if (multiplier.scales == ScaleSpan::tensor) {
    scaler.whole();
  } else {
    Groups groups{.outer = Walk(operand, {order.begin(), start}).size(),
                  .length = Walk(operand, axes).size()};
    groups.inner = source.elements() / (groups.outer * groups.length);
    groups.block = multiplier.scales == ScaleSpan::block ? multiplier.block : groups.length;
    groups.inner == 1 ? scaler.rows(groups) : scaler.columns(groups);
  }
  return transposed(scaler.result, inverse(order));
}

std::vector<Tensor> split_up(const Tensor& operand, const Multiplier& multiplier,
                             RangeTally& tally) {
  const Dims order = memory_order(operand);
  const Tensor source = dense(transposed(operand, order));
  std::vector<Tensor> pieces(multiplier.pieces);
  for (Tensor& piece : pieces) piece = allocate(ElementType::f32, source.dims);
  for_pieces(source.elements(), elements_per_task, [&](Count first, Count n) {
    const float* rest = source.data<float>() + first;
    std::vector<float> left(pieces.size() > 1 ? n : 0);
    for (const Tensor& piece : pieces) {
      float* out = piece.data<float>() + first;
      round_values(multiplier.encoding, n, rest, out, &piece == pieces.data() ? &tally : nullptr);
      for (Count i = 0; i < std::ssize(left); ++i)
        left[i] = std::isfinite(out[i]) ? rest[i] - out[i] : 0;
      rest = left.data();
    }
  });
  for (Tensor& piece : pieces) piece = transposed(std::move(piece), inverse(order));
  return pieces;
}

}  // namespace

std::vector<Tensor> operand_pieces(const Tensor& operand, const Multiplier& multiplier,
                                   const Dims& summed, const Dims& blocked, RangeTally& tally) {
  if (storage_of(operand.type) != Storage::single || operand.elements() == 0 ||
      fits(encoding_of(operand.type), multiplier.encoding)) {
    return {operand};
  }
  if (multiplier.scales == ScaleSpan::none) return split_up(operand, multiplier, tally);
  return {
      scaled(operand, multiplier, multiplier.scales == ScaleSpan::block ? blocked : summed, tally)};
}

}  // namespace flopcast
