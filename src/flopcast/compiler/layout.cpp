#include "flopcast/compiler/layout.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "flopcast/compiler/source.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {
namespace {

// Tensor cores load 16 bytes at a time, and cuDNN's narrowest tile has 32 columns.
constexpr Count channel_multiple = 8, narrowest_tile = 32;
constexpr Count sublanes = 8;

// Winograd's F(2x2, 3x3) does 4 multiplications for 9, and about 1.5 more in its transforms.
constexpr double winograd_share = 5.5 / 9;

double padding(Count size, Count multiple) {
  return size == 0 ? 1 : ratio(ceil_div(size, multiple), size) * static_cast<double>(multiple);
}

// Tiles of fewer rows exist for the shortest axes.
double sublane_padding(Count size) {
  const auto fitted = static_cast<Count>(std::bit_ceil(static_cast<std::uint64_t>(size)));
  return padding(size, std::min(fitted, sublanes));
}

double array_padding(const Matmul& matmul, Count side) {
  return padding(matmul.m, sublanes) * padding(matmul.n, side) * padding(matmul.k, side);
}

}  // namespace

Count stored_bytes(const Shape& shape, const Chip& chip) {
  if (shape.is_tuple()) {
    Count total = 0;
    for (const Shape& part : shape.parts) total = sum(total, stored_bytes(part, chip));
    return total;
  }
  if (chip.kind != ChipKind::tpu || chip.vector_lanes == 0 || shape.rank() < 2)
    return shape.bytes();
  // Readers can index two neighbouring axes as one, so with three or more those may share a tile.
  const Count last_two = product(shape.dims.back(), shape.dims[shape.rank() - 2]);
  double least = shape.rank() > 2 ? padding(last_two, chip.vector_lanes) : HUGE_VAL;
  for (std::size_t lane = 0; lane < shape.rank() && least > 1; ++lane) {
    for (std::size_t row = 0; row < shape.rank(); ++row) {
      if (row == lane) continue;
      least = std::min(
          least, padding(shape.dims[lane], chip.vector_lanes) * sublane_padding(shape.dims[row]));
    }
  }
  const double bytes = least * static_cast<double>(shape.bytes());
  if (bytes > 0x1p62) refuse_overflow();
  return least > 1 ? std::llround(bytes) : shape.bytes();
}

Format arithmetic_format(const Computation& computation, const Instruction& instruction,
                         const Target& target) {
  const Format format = std::max(format_of(computation.operand_shape(instruction, 0).type),
                                 format_of(computation.operand_shape(instruction, 1).type),
                                 [](Format a, Format b) { return bits(a) < bits(b); });
  if (format != Format::fp32) return format;
  if (target.precision && bits(*target.precision) == 32) return *target.precision;
  const std::string_view asked = word(instruction, "operand_precision");
  const std::string_view algorithm = word(instruction, "algorithm");
  if (contains(asked, "highest") || algorithm == "dot_f32_f32_f32" || algorithm.ends_with("x6") ||
      target.chip->kind == ChipKind::cpu) {
    return Format::fp32;
  }
  if (contains(asked, "high") || contains(algorithm, "tf32") || algorithm.ends_with("x3")) {
    return Format::tf32;
  }
  if (target.is_tpu() || contains(algorithm, "bf16")) return Format::bf16;
  return instruction.opcode == Opcode::convolution ? target.stack->convolution
                                                   : target.stack->matmul;
}

ArrangedMatmul arrange(const MatrixWork& work, const Chip& chip, bool may_turn) {
  const bool systolic = chip.array_size > 0 && chip.kind == ChipKind::tpu;
  const Count side = systolic ? chip.array_size : narrowest_tile;
  Matmul matmul = work.matmul;
  Count channels = work.channels;
  if (work.is_convolution && matmul.batch > 1) {
    const Count packed = std::clamp<Count>(side / std::max<Count>(matmul.n, 1), 1, matmul.batch);
    matmul.batch = ceil_div(matmul.batch, packed);
    matmul.n *= packed;
    matmul.k = product(matmul.k, packed);
    channels = product(channels, packed);
  }
  if (chip.kind == ChipKind::gpu && channels > 0 && bits(matmul.activations) <= 16) {
    const Count multiple =
        channels <= channel_multiple / 2 ? channel_multiple / 2 : channel_multiple;
    matmul.k = product(matmul.k / channels, round_up(channels, multiple));
  }
  const bool plain_cores = matmul.activations == Format::fp32 ||
                           (matmul.activations == Format::tf32 && !chip.has(Format::tf32));
  if (chip.kind == ChipKind::gpu && plain_cores && work.is_dense_3x3) {
    matmul.k = static_cast<Count>(std::ceil(winograd_share * static_cast<double>(matmul.k)));
    matmul.window =
        std::max<Count>(std::llround(winograd_share * static_cast<double>(matmul.window)), 1);
  }
  if (systolic && may_turn && !work.is_convolution && matmul.groups == 1) {
    Matmul turned = matmul;
    std::swap(turned.m, turned.n);
    // A few rows cannot hide the loading of the next tile, so a slight gain is no reason to turn.
    if (1.2 * array_padding(turned, side) < array_padding(matmul, side)) matmul = turned;
  }
  const double done = static_cast<double>(product(2, matmul.batch, matmul.m, matmul.n, matmul.k)) *
                      (systolic ? array_padding(matmul, side) : 1);
  return {matmul, done > 0 ? std::min(1.0, static_cast<double>(work.flops) / done) : 1};
}

bool needs_relayout(const Module& module, const Instruction& convolution, Format format,
                    const Target& target) {
  if (target.stack->chooses_layouts || target.is_tpu()) return false;
  if (target.chip->kind == ChipKind::gpu) {
    // Plain cores take either layout, and so does a window of one pixel, which is a matmul.
    if (format == Format::fp32 || format == Format::fp64 || !target.chip->has(format)) return false;
    const auto is_point = [](const WindowDim& dim) { return dim.size == 1 && dim.stride == 1; };
    if (std::ranges::all_of(window_dims(convolution), is_point)) return false;
  }
  const bool written_last =
      annotation(module.attributes, "layout") == "nhwc" ||
      (!from_torch(convolution) && word(convolution, "dim_labels").ends_with('f'));
  return !target.channels_last.value_or(written_last);
}

}  // namespace flopcast
