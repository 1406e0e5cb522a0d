#include "flopcast/systolic/value_check.hpp"

#include <random>

#include "flopcast/core/error.hpp"
#include "flopcast/core/rounding.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/vectorised.hpp"

namespace flopcast {
namespace {

// Uniform over (-range, range), then rounded.
template <class Number>
std::vector<Number> random_operand(Count size, const Encoding& format, float range, int seed) {
  std::minstd_rand random(seed);
  std::vector<Number> values(size);
  for (Number& value : values) {
    const float unit = static_cast<float>(random()) * 0x1p-30F - 1;
    value = static_cast<Number>(round_to(format, range * unit));
  }
  return values;
}

// Sums in the array's order, `depth` products at a time, so that floats agree to the bit.
template <class Number>
FLOPCAST_VECTORISED std::vector<Number> direct_product(const GemmShape& shape, const Number* a,
                                                       const Number* b, Count depth) {
  std::vector<Number> c(shape.m * shape.n), partial(shape.n);
  for (Count first = 0; first < shape.k; first += depth) {
    for (Count i = 0; i < shape.m; ++i) {
      std::fill(partial.begin(), partial.end(), 0);
      for (Count p = first; p < std::min(first + depth, shape.k); ++p) {
        const Number factor = a[i * shape.k + p];
#pragma omp simd
        for (Count j = 0; j < shape.n; ++j) partial[j] += factor * b[p * shape.n + j];
      }
#pragma omp simd
      for (Count j = 0; j < shape.n; ++j) c[i * shape.n + j] += partial[j];
    }
  }
  return c;
}

template <class Number>
ValueCheck check(const SystolicArray& array, const GemmShape& shape, const Encoding& format,
                 float range) {
  const auto a = random_operand<Number>(shape.m * shape.k, format, range, 1);
  const auto b = random_operand<Number>(shape.k * shape.n, format, range, 2);
  const auto run = run_registers<Number>(array, shape, a, b);
  const Count depth = array.dataflow == Dataflow::output_stationary ? shape.k : array.rows;
  const auto expected = direct_product(shape, a.data(), b.data(), depth);
  ValueCheck result{.cycles = run.cycles, .outputs = std::ssize(expected)};
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (run.product[i] != expected[i]) ++result.wrong_outputs;
  }
  return result;
}

}  // namespace

ValueCheck check_values(const SystolicArray& array, const GemmShape& shape, Format format) {
  const Count elements =
      sum(product(shape.m, shape.k), product(shape.k, shape.n), product(shape.m, shape.n));
  if (elements > checked_elements_limit) {
    refuse("a {}x{}x{} matmul holds more than the limit of {} values; leave out --values", shape.m,
           shape.n, shape.k, show_count(checked_elements_limit));
  }
  switch (format) {
    case Format::int8: return check<std::int32_t>(array, shape, encoding::int8, 127);
    case Format::bf16: return check<float>(array, shape, encoding::bf16, 4);
    case Format::fp16: return check<float>(array, shape, encoding::fp16, 4);
    case Format::fp8: return check<float>(array, shape, encoding::e4m3fn, 448);
    default: refuse("the array's cells multiply int8, bf16, fp16 or fp8, not {}", name(format));
  }
}

Wavefront trace_wavefront(const SystolicArray& array, const GemmShape& shape) {
  const Count cycles = array_cycles(array, shape);
  if (std::max(array.rows, array.columns) > drawn_side_limit || cycles > drawn_cycles_limit) {
    refuse(
        "a drawing holds up to {0}x{0} cells and {1} cycles, and this is {2}x{3} for {4}. "
        "Try --gemm 4x4x4 --size 4x4",
        drawn_side_limit, show_count(drawn_cycles_limit), array.rows, array.columns,
        show_count(cycles));
  }
  std::minstd_rand random(1);
  const auto digits = [&](Count size) {
    std::vector<std::int32_t> values(size);
    for (auto& value : values) value = static_cast<std::int32_t>(random() % 4 + 1);
    return values;
  };
  Wavefront wavefront{array, shape, digits(shape.m * shape.k), digits(shape.k * shape.n)};
  wavefront.run = run_registers<std::int32_t>(array, shape, wavefront.a, wavefront.b, true);
  return wavefront;
}

}  // namespace flopcast
