#include "flopcast/compiler/matrix.hpp"

#include <algorithm>

#include "flopcast/compiler/custom_calls.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {
namespace {

constexpr Count enumerated_taps_limit = 1 << 12;

bool has_axes(const Shape& shape, const Dims& axes) {
  return std::ranges::all_of(axes,
                             [&](Count axis) { return 0 <= axis && axis < Count(shape.rank()); });
}

MatrixWork dot_work(const Shape& lhs, const Shape& rhs, const DotDims& dims) {
  const Count batch = extent(lhs, dims.lhs_batch), k = extent(lhs, dims.lhs_contracting);
  const Count shared = std::max<Count>(product(batch, k), 1);
  const Matmul matmul{batch, lhs.elements() / shared, rhs.elements() / shared, k};
  return {matmul, product(2, batch, matmul.m, matmul.n, k)};
}

// Each row meets one of the groups' matrices, unless the groups divide the contracted dimension.
MatrixWork ragged_work(const Computation& computation, const Instruction& dot) {
  MatrixWork result =
      dot_work(computation.operand_shape(dot, 0), computation.operand_shape(dot, 1), dot_dims(dot));
  if (integers(dot, "rhs_group_dims").empty()) return result;
  const Count groups = std::max<Count>(computation.operand_shape(dot, 2).elements(), 1);
  result.matmul.groups = groups;
  result.matmul.n /= groups;
  result.flops /= groups;
  return result;
}

// Pairs of an output position and a tap, along one axis.
Count counted_taps(Count input, Count output, const WindowDim& window) {
  const Count all = product(output, window.size);
  const Count span = sum(product(window.size - 1, window.window_dilation), 1);
  if (window.input_dilation == 1 && window.pad_low + window.pad_high < span) return all;
  if (all > enumerated_taps_limit) {
    return std::min(ceil_div(all, window.input_dilation),
                    product(input, std::min(output, window.size)));
  }
  const Count last = product(input - 1, window.input_dilation);
  Count real = 0;
  for (Count position = 0; position < output; ++position) {
    for (Count tap = 0; tap < window.size; ++tap) {
      const Count at =
          sum(product(position, window.stride), -window.pad_low, tap * window.window_dilation);
      real += at >= 0 && at <= last && at % window.input_dilation == 0 ? 1 : 0;
    }
  }
  return real;
}

std::optional<MatrixWork> convolution_work(const Instruction& convolution, const Shape& input,
                                           const Shape& kernel, const Shape& output) {
  const ConvolutionDims dims = convolution_dims(convolution);
  const std::vector<WindowDim> window = window_dims(convolution);
  for (const std::size_t rank :
       {input.rank(), kernel.rank(), output.rank(), dims.input_spatial.size() + 2,
        dims.kernel_spatial.size() + 2, dims.output_spatial.size() + 2}) {
    if (rank != window.size() + 2) return std::nullopt;
  }
  const Count groups = product(dims.feature_groups, dims.batch_groups);
  MatrixWork result{.is_convolution = true, .channels = kernel.dim(dims.kernel_input)};
  result.is_dense_3x3 =
      groups == 1 && window.size() == 2 && std::ranges::all_of(window, [](const WindowDim& dim) {
        return dim.size == 3 && dim.stride == 1 && dim.input_dilation == 1 &&
               dim.window_dilation == 1;
      });
  Matmul& matmul = result.matmul;
  matmul = {groups, output.dim(dims.output_batch), output.dim(dims.output_feature) / groups,
            result.channels};
  result.flops = product(2, groups, matmul.m, matmul.n, matmul.k);
  for (std::size_t i = 0; i < window.size(); ++i) {
    const Count positions = output.dim(dims.output_spatial[i]);
    const Count taps = counted_taps(input.dim(dims.input_spatial[i]), positions, window[i]);
    result.flops = product(result.flops, taps);
    matmul.m = product(matmul.m, positions);
    matmul.k = product(matmul.k, ceil_div(taps, std::max<Count>(positions, 1)));
  }
  const Count unfolded = product(groups, matmul.m, matmul.k);
  matmul.window = std::max<Count>(ceil_div(unfolded, std::max<Count>(input.elements(), 1)), 1);
  return result;
}

// cuDNN's backward calls carry the forward convolution's window and labels.
std::optional<MatrixWork> call_work(const Computation& computation, const Instruction& call) {
  if (call.operands.size() < 2) return std::nullopt;
  const Shape &a = computation.operand_shape(call, 0), &b = computation.operand_shape(call, 1);
  const Shape& result = call.shape.parts.empty() ? call.shape : call.shape.parts[0];
  switch (call_kind(call)) {
    case CallKind::matmul: {
      DotDims dims = dot_dims(call);
      if (dims.lhs_contracting.empty()) dims.lhs_contracting = {Count(a.rank()) - 1};
      if (!has_axes(a, dims.lhs_batch) || !has_axes(a, dims.lhs_contracting)) return std::nullopt;
      return dot_work(a, b, dims);
    }
    case CallKind::convolution: return convolution_work(call, a, b, result);
    case CallKind::input_gradient: return convolution_work(call, result, b, a);
    case CallKind::filter_gradient: return convolution_work(call, a, result, b);
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<MatrixWork> matrix_work(const Computation& computation,
                                      const Instruction& instruction) {
  const auto operand = [&](std::size_t i) -> const Shape& {
    return computation.operand_shape(instruction, i);
  };
  try {
    switch (instruction.opcode) {
      case Opcode::dot: return dot_work(operand(0), operand(1), dot_dims(instruction));
      case Opcode::ragged_dot: return ragged_work(computation, instruction);
      case Opcode::convolution:
        return convolution_work(instruction, operand(0), operand(1), instruction.shape);
      case Opcode::custom_call: return call_work(computation, instruction);
      default: return std::nullopt;
    }
  } catch (const UserError& error) {
    refuse("line {}: '{}' is invalid: {}", instruction.line, instruction.name, error.what());
  }
}

Count matrix_flops(const Computation& computation, const Instruction& instruction) {
  if (const auto matrix = matrix_work(computation, instruction)) return matrix->flops;
  return instruction.opcode == Opcode::custom_call ? call_flops(computation, instruction) : 0;
}

Format format_of(ElementType type) {
  if (type == ElementType::f16) return Format::fp16;
  if (type == ElementType::c64) return Format::fp32;
  const int width = bits(type);
  if (width > 16) return width > 32 ? Format::fp64 : Format::fp32;
  if (width == 16) return Format::bf16;
  if (is_float(type)) return width == 8 ? Format::fp8 : Format::fp4;
  return width == 8 ? Format::int8 : Format::int4;
}

}  // namespace flopcast
