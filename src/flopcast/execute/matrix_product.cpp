#include "flopcast/execute/matrix_product.hpp"

#include <blis.h>

#include <array>
#include <atomic>

#include "flopcast/core/work_loop.hpp"
#include "flopcast/execute/views.hpp"

namespace flopcast {
namespace {

struct Matrix {
  std::byte* data;
  Count free_step, summed_step;
  Tensor copy;  // Where the operand's own strides would not do.
};

class Operand {
 public:
  Operand(const Tensor& tensor, const MatrixAxes& axes)
      : batch(tensor, axes.batch),
        free(tensor, axes.free),
        summed(tensor, axes.summed),
        tensor_(tensor) {}

  // Rows first .. first + count of one matrix. Copying a convolution's windows unrolls them.
  Matrix tile(Count matrix, Count first, Count count) const {
    std::byte* base = tensor_.at(batch.offset(matrix));
    const Count width = stored_bytes(tensor_.type), depth = summed.size();
    if (free.is_line() && summed.is_line()) {
      const Count across = count == 1 ? depth * summed.step() : free.step();
      const Count along = depth == 1 ? count * free.step() : summed.step();
      if ((along == 1 && across >= depth) || (across == 1 && along >= count)) {
        return {base + first * free.step() * width, across, along};
      }
    }
    const Tensor copy = allocate(tensor_.type, {count, depth});
    const auto cost = [](const Walk& walk) {
      return double(std::abs(walk.step())) + 8.0 / double(walk.run());
    };
    if (cost(summed) <= cost(free)) {
      for (Count row = 0; row < count; ++row) {
        summed.read(base + free.offset(first + row) * width, width, 0, depth, copy.at(row * depth));
      }
      return {copy.at(0), depth, 1, copy};
    }
    for (Count k = 0; k < depth; ++k) {
      free.read(base + summed.offset(k) * width, width, first, count, copy.at(k * count));
    }
    return {copy.at(0), 1, count, copy};
  }

  Walk batch, free, summed;

 private:
  const Tensor& tensor_;
};

// BLIS knows processors by model, and gives a newer one plain C although its vector kernels would
// run.
cntx_t* kernels() {
  static cntx_t* const chosen = [] {
    bli_init();
#ifdef __x86_64__
    if (bli_arch_query_id() == BLIS_ARCH_GENERIC && __builtin_cpu_supports("avx2")) {
      return bli_gks_lookup_nat_cntx(__builtin_cpu_supports("avx512vl") ? BLIS_ARCH_SKX
                                                                        : BLIS_ARCH_HASWELL);
    }
#endif
    return bli_gks_query_cntx();
  }();
  return chosen;
}

struct Tile {
  Count m, n, k;
  std::byte* result;
  Count result_step;
  bool adds;      // To what the result holds.
  bool in_order;  // BLIS's kernels for small operands split the sums; its packed ones do not.
};

template <class Element, class Gemm>
void call_blas(Gemm gemm, const Tile& tile, const Matrix& a, const Matrix& b) {
  Element one{}, kept{};
  if constexpr (std::is_floating_point_v<Element>) {
    one = 1;
  } else {
    one.real = 1;
  }
  if (tile.adds) kept = one;
  rntm_t settings = BLIS_RNTM_INITIALIZER;
  if (tile.in_order || (b.summed_step == 1 && tile.m > 16)) bli_rntm_disable_l3_sup(&settings);
  const auto as = [](std::byte* data) { return reinterpret_cast<Element*>(data); };
  gemm(BLIS_NO_TRANSPOSE, BLIS_NO_TRANSPOSE, tile.m, tile.n, tile.k, &one, as(a.data), a.free_step,
       a.summed_step, as(b.data), b.summed_step, b.free_step, &kept, as(tile.result),
       tile.result_step, 1, kernels(), &settings);
}

// No BLAS has integers. These wrap.
void multiply_integers(const Tile& tile, const Matrix& a, const Matrix& b) {
  const auto as = [](std::byte* data) { return reinterpret_cast<std::uint64_t*>(data); };
  for (Count i = 0; i < tile.m; ++i) {
    std::uint64_t* row = as(tile.result) + i * tile.result_step;
    if (!tile.adds) std::fill_n(row, tile.n, 0);
    for (Count p = 0; p < tile.k; ++p) {
      const std::uint64_t factor = as(a.data)[i * a.free_step + p * a.summed_step];
      const std::uint64_t* other = as(b.data) + p * b.summed_step;
      for (Count j = 0; j < tile.n; ++j) row[j] += factor * other[j * b.free_step];
    }
  }
}

void multiply_tile(Storage storage, const Tile& tile, const Matrix& a, const Matrix& b) {
  switch (storage) {
    case Storage::single: return call_blas<float>(bli_sgemm_ex, tile, a, b);
    case Storage::wide: return call_blas<double>(bli_dgemm_ex, tile, a, b);
    case Storage::complex: return call_blas<dcomplex>(bli_zgemm_ex, tile, a, b);
    case Storage::integer: return multiply_integers(tile, a, b);
  }
}

// Large tiles pack their operands less often, and small ones give every core some.
std::pair<Count, Count> tile_sizes(Count matrices, Count m, Count n, Count k) {
  constexpr Count largest_side = 512, smallest_side = 64, panel = 16;
  constexpr double smallest_task = 1 << 20, wanted_tasks = 4;
  const double work = double(matrices) * double(m) * double(n) * double(k);
  const double task = std::max(smallest_task, work / wanted_tasks);
  Count rows = m, columns = n;
  for (;;) {
    Count& side = rows > columns ? rows : columns;
    const bool large =
        side > largest_side || double(rows) * double(columns) * double(k) > task * 1.2;
    if (!large || side <= smallest_side) return {rows, columns};
    side = round_up(ceil_div(side, 2), panel);
  }
}

}  // namespace

Tensor multiply_matrices(const std::vector<Factors>& terms, const MatrixAxes& lhs,
                         const MatrixAxes& rhs, Count depth) {
  const Storage storage = storage_of(terms[0].lhs.type);
  constexpr std::array types{ElementType::f32, ElementType::f64, ElementType::s64,
                             ElementType::c128};
  const ElementType type = types[static_cast<std::size_t>(storage)];
  const Dims dims = concatenated({picked(terms[0].lhs.dims, concatenated({lhs.batch, lhs.free})),
                                  picked(terms[0].rhs.dims, rhs.free)});
  std::vector<std::pair<Operand, Operand>> operands;
  for (const Factors& term : terms)
    operands.emplace_back(Operand(term.lhs, lhs), Operand(term.rhs, rhs));
  const Count matrices = operands[0].first.batch.size(), k = operands[0].first.summed.size();
  const Count m = operands[0].first.free.size(), n = operands[0].second.free.size();
  if (product(matrices, m, n) == 0 || k == 0) return zeros(type, dims);
  const Tensor result = allocate(type, dims);
  const auto sizes = tile_sizes(matrices, m, n, k);
  const Count rows = sizes.first, columns = sizes.second, down = ceil_div(m, rows),
              across = ceil_div(n, columns);
  const Count fold = depth > 0 ? depth : k, width = stored_bytes(type),
              tiles = matrices * down * across;
  std::atomic<Count> done = 0;
  for_pieces(tiles, (Count{1} << 18) / (rows * columns) / k, [&](Count first, Count count) {
    for (Count index = first; index < first + count; ++index) {
      const Count matrix = index / (down * across);
      const Count row = index % down * rows, column = index / down % across * columns;
      Tile tile{std::min(rows, m - row),
                std::min(columns, n - column),
                0,
                result.at((matrix * m + row) * n + column),
                n,
                false,
                depth > 0};
      for (const auto& [left, right] : operands) {
        Matrix a = left.tile(matrix, row, tile.m), b = right.tile(matrix, column, tile.n);
        for (Count start = 0; start < k; start += fold, tile.adds = true) {
          tile.k = std::min(fold, k - start);
          multiply_tile(storage, tile, a, b);
          a.data += tile.k * a.summed_step * width;
          b.data += tile.k * b.summed_step * width;
        }
      }
    }
    if (double(tiles) * double(rows * columns) * double(k) > 1e10) {
      report_progress("multiplying large matrices", ratio(done += count, tiles));
    }
  });
  return result;
}

}  // namespace flopcast
