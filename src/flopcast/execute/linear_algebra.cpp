// Fourier transforms and triangular systems. They are worked in complex fp64 on every chip.
#include <unsupported/Eigen/FFT>

#include "flopcast/core/text.hpp"
#include "flopcast/execute/operations.hpp"

namespace flopcast {
namespace {

Tensor complex_copy(const Tensor& tensor) { return owned(converted(tensor, ElementType::c128)); }

Tensor transform_axis(const Tensor& tensor, Count axis, bool inverted) {
  const Dims order = concatenated({other_axes(tensor.rank(), {axis}), {axis}});
  const Tensor rows = complex_copy(transposed(tensor, order));
  const Count n = tensor.dims[axis];
  for_pieces(
      n < 2 ? 0 : rows.elements() / n, elements_per_task / (n + 1), [&](Count first, Count count) {
        Eigen::FFT<double> transform;
        for (Complex* row = rows.data<Complex>() + first * n; count-- > 0; row += n) {
          const std::vector<Complex> source(row, row + n);
          inverted ? transform.inv(row, source.data(), n) : transform.fwd(row, source.data(), n);
        }
      });
  return transposed(rows, inverse(order));
}

// The whole spectrum of real rows, from its first half.
Tensor mirrored(const Tensor& half, Count n) {
  const Count last = half.rank() - 1, missing = n - half.dims[last];
  const Tensor rest = complex_copy(reversed(sliced(half, last, 1, missing), last));
  for (Complex& value : std::span(rest.data<Complex>(), rest.elements())) value = std::conj(value);
  return concatenate({converted(half, ElementType::c128), rest}, ElementType::c128, last);
}

Tensor flipped(const Tensor& matrices) {
  expect(matrices.rank() >= 2, "it needs matrices");
  Dims order = counting(matrices.rank());
  std::swap(order.end()[-1], order.end()[-2]);
  return transposed(matrices, order);
}

Count side_of(const Tensor& matrices) {
  expect(flipped(matrices).dims == matrices.dims, "its matrices are not square");
  return matrices.dims.back();
}

// In place, from the lower triangle. Whether the matrix is positive definite.
bool factorise(Complex* a, Count n) {
  for (Count i = 0; i < n; ++i) {
    for (Count j = 0; j <= i; ++j) {
      Complex rest = a[i * n + j];
      for (Count k = 0; k < j; ++k) rest -= a[i * n + k] * std::conj(a[j * n + k]);
      if (i == j && !(rest.real() > 0)) return false;
      a[i * n + j] = i == j ? std::sqrt(rest.real()) : rest / a[j * n + j];
    }
    std::fill(a + i * n + i + 1, a + (i + 1) * n, 0);
  }
  return true;
}

struct Triangle {
  bool lower, unit_diagonal, conjugated;
};

// Overwrites b[n, columns] with the x of a x = b.
void substitute(const Triangle& triangle, const Complex* a, Complex* b, Count n, Count columns) {
  for (Count step = 0; step < n; ++step) {
    const Count i = triangle.lower ? step : n - 1 - step;
    const auto at = [&](Count j) {
      return triangle.conjugated ? std::conj(a[i * n + j]) : a[i * n + j];
    };
    for (Count j = triangle.lower ? 0 : i + 1; j < (triangle.lower ? i : n); ++j) {
      for (Count c = 0; c < columns; ++c) b[i * columns + c] -= at(j) * b[j * columns + c];
    }
    for (Count c = 0; c < columns && !triangle.unit_diagonal; ++c) b[i * columns + c] /= at(i);
  }
}

}  // namespace

Tensor fft(Call& call) {
  const std::size_t kind =
      choose("fft_type", word(call.instruction, "fft_type"), {"FFT", "IFFT", "RFFT", "IRFFT"});
  const Dims lengths = integers(call.instruction, "fft_length");
  Tensor values = call.operands[0];
  const Count last = values.rank() - 1;
  expect(!lengths.empty() && std::ssize(lengths) <= values.rank(), "its fft_length does not fit");
  for (Count axis = values.rank() - std::ssize(lengths); axis <= last; ++axis) {
    if (kind == 3 && axis == last) values = mirrored(values, lengths.back());
    values = transform_axis(values, axis, kind % 2 == 1);
  }
  if (kind == 2) values = sliced(values, last, 0, lengths.back() / 2 + 1);
  return converted(values, call.type(), &call.tally);
}

Tensor cholesky(Call& call) {
  const bool lower = word(call.instruction, "lower") == "true";
  const Count n = side_of(call.operands[0]);
  const Tensor factors = complex_copy(lower ? call.operands[0] : flipped(call.operands[0]));
  for_pieces(n == 0 ? 0 : factors.elements() / (n * n), 1, [&](Count matrix, Count) {
    Complex* a = factors.data<Complex>() + matrix * n * n;
    if (!factorise(a, n)) std::fill_n(a, n * n, encoding::nan);
  });
  return converted(lower ? factors : flipped(factors), call.type(), &call.tally);
}

Tensor triangular_solve(Call& call) {
  const auto set = [&](const char* key) { return word(call.instruction, key) == "true"; };
  const std::string_view use = word(call.instruction, "transpose_a");
  // x a = b is a' x' = b'.
  const bool left = set("left_side"), flips = (use == "TRANSPOSE" || use == "ADJOINT") == left;
  const Triangle triangle{set("lower") != flips, set("unit_diagonal"), use == "ADJOINT"};
  const Count n = side_of(call.operands[0]);
  const Tensor a = complex_copy(flips ? flipped(call.operands[0]) : call.operands[0]);
  const Tensor b = complex_copy(left ? call.operands[1] : flipped(call.operands[1]));
  expect(b.rank() == a.rank() && std::equal(a.dims.begin(), a.dims.end() - 1, b.dims.begin()),
         "its operands differ in size");
  const Count columns = b.dims.back();
  for_pieces(n == 0 ? 0 : a.elements() / (n * n), 1, [&](Count matrix, Count) {
    substitute(triangle, a.data<Complex>() + matrix * n * n,
               b.data<Complex>() + matrix * n * columns, n, columns);
  });
  return converted(left ? b : flipped(b), call.type(), &call.tally);
}

}  // namespace flopcast
