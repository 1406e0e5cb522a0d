// Dots and convolutions, as matrix products in the chosen arithmetic.
#include <algorithm>

#include "flopcast/execute/matrix_product.hpp"
#include "flopcast/execute/operations.hpp"
#include "flopcast/execute/quantise.hpp"

namespace flopcast {
namespace {

using Pieces = std::vector<Tensor>;

// The type that both operands are multiplied in. Small integers are exact in the BLAS's fp64.
ElementType working_type(const Call& call) {
  const ElementType lhs = call.operands[0].type, rhs = call.operands[1].type, result = call.type();
  if (storage_of(result) == Storage::complex) return ElementType::c128;
  if (storage_of(result) != Storage::integer) return std::max(result, ElementType::f32);
  return bits(lhs) <= 8 && bits(rhs) <= 8 ? ElementType::f64 : ElementType::s64;
}

Pieces pieces_of(Call& call, const Tensor& operand, const Dims& summed, const Dims& blocked) {
  const ElementType type = working_type(call);
  return operand_pieces(
      storage_of(operand.type) == storage_of(type) ? operand : converted(operand, type),
      call.arithmetic.multiplier(call.instruction, call.in_attention), summed, blocked, call.tally);
}

// Products of two small pieces are left out, and the smallest of the rest come first.
Tensor multiply(Call& call, const Pieces& lhs, const Pieces& rhs, const MatrixAxes& left,
                const MatrixAxes& right) {
  std::vector<Factors> terms;
  for (std::size_t rank = std::max(lhs.size(), rhs.size()); rank-- > 0;) {
    for (std::size_t i = 0; i <= rank; ++i) {
      if (i < lhs.size() && rank - i < rhs.size()) terms.push_back({lhs[i], rhs[rank - i]});
    }
  }
  Tensor sums = multiply_matrices(terms, left, right, call.arithmetic.array_depth);
  if (storage_of(call.type()) == Storage::integer) sums = converted(sums, ElementType::s64);
  return converted(sums, call.type(), &call.tally);
}

MatrixAxes axes_of(const Tensor& operand, const Dims& batch, const Dims& summed) {
  return {batch, other_axes(operand.rank(), concatenated({batch, summed})), summed};
}

Tensor contract(Call& call, const Tensor& lhs, const Tensor& rhs, const DotDims& dims) {
  expect(picked(lhs.dims, dims.lhs_batch) == picked(rhs.dims, dims.rhs_batch) &&
             picked(lhs.dims, dims.lhs_contracting) == picked(rhs.dims, dims.rhs_contracting),
         "its operands differ in their batch or contracting dimensions");
  const MatrixAxes left = axes_of(lhs, dims.lhs_batch, dims.lhs_contracting);
  const MatrixAxes right = axes_of(rhs, dims.rhs_batch, dims.rhs_contracting);
  return multiply(call, pieces_of(call, lhs, left.summed, left.summed),
                  pieces_of(call, rhs, right.summed, right.summed), left, right);
}

// An axis as [groups, the rest].
Tensor grouped(Tensor tensor, Count axis, Count groups) {
  expect(tensor.dims[axis] % groups == 0, "a dimension is not a multiple of its group count");
  tensor.dims[axis] /= groups;
  tensor.strides.insert(tensor.strides.begin() + axis, tensor.strides[axis] * tensor.dims[axis]);
  tensor.dims.insert(tensor.dims.begin() + axis, groups);
  return tensor;
}

// [group, batch, feature, positions..., taps...]
Tensor patches(const Tensor& input, const ConvolutionDims& dims,
               const std::vector<WindowDim>& window) {
  std::vector<WindowDim> whole(input.rank());
  Dims order = concatenated({{dims.input_batch, dims.input_feature}, dims.input_spatial});
  for (std::size_t i = 0; i < window.size(); ++i) {
    whole[dims.input_spatial[i]] = window[i];
    order.push_back(input.rank() + dims.input_spatial[i]);
  }
  const Tensor view = transposed(windows(input, zeros(input.type, {}), whole), order);
  if (dims.batch_groups > 1) return grouped(view, 0, dims.batch_groups);
  return transposed(grouped(view, 1, dims.feature_groups),
                    concatenated({{1, 0}, counting(view.rank() - 1, 2)}));
}

// [group, output feature, input feature, taps...]
Tensor filters(Tensor kernel, const ConvolutionDims& dims, const std::vector<WindowDim>& window) {
  for (std::size_t i = 0; i < window.size(); ++i) {
    if (window[i].reversed) kernel = reversed(std::move(kernel), dims.kernel_spatial[i]);
  }
  const Dims order = concatenated({{dims.kernel_output, dims.kernel_input}, dims.kernel_spatial});
  return grouped(transposed(std::move(kernel), order), 0, dims.feature_groups * dims.batch_groups);
}

}  // namespace

Tensor dot(Call& call) {
  return contract(call, call.operands[0], call.operands[1], dot_dims(call.instruction));
}

Tensor ragged_dot(Call& call) {
  const Tensor &lhs = call.operands[0], &rhs = call.operands[1];
  const Tensor sizes = dense(converted(call.operands[2], ElementType::s64));
  const DotDims dims = dot_dims(call.instruction);
  const Count ragged = integer(call.instruction, "lhs_ragged_dims", -1);
  other_axes(lhs.rank(), {ragged});
  if (std::ranges::count(dims.lhs_batch, ragged) > 0) return contract(call, lhs, rhs, dims);
  expect(sizes.rank() == 1, "it is run only with one list of group sizes");
  const auto position = [&](const Dims& axes) {
    return std::ranges::find(axes, ragged) - axes.begin();
  };
  const Count summed = position(dims.lhs_contracting);
  const bool splits_sum = summed < std::ssize(dims.lhs_contracting);
  const Count group_axis = splits_sum ? 0 : integer(call.instruction, "rhs_group_dims", -1);
  const Count axis =
      splits_sum ? 0
                 : position(concatenated(
                       {dims.lhs_batch, axes_of(lhs, dims.lhs_batch, dims.lhs_contracting).free}));
  const Tensor result = zeros(call.type(), call.shape().dims);
  picked(result.dims, {axis});
  for (Count group = 0, start = 0; group < sizes.elements(); ++group) {
    const Count size = std::clamp<Count>(sizes.data<Count>()[group], 0, lhs.dims[ragged] - start);
    const Count rhs_axis = splits_sum ? picked(dims.rhs_contracting, {summed})[0] : group_axis;
    other_axes(rhs.rank(), {rhs_axis});
    const Tensor theirs =
        splits_sum ? sliced(rhs, rhs_axis, start, size) : sliced(rhs, rhs_axis, group, 1);
    const Tensor target =
        splits_sum ? sliced(result, 0, group, 1) : sliced(result, axis, start, size);
    copy_into(target, reshaped(contract(call, sliced(lhs, ragged, start, size), theirs, dims),
                               target.dims));
    start += size;
  }
  return result;
}

Tensor convolution(Call& call) {
  const ConvolutionDims dims = convolution_dims(call.instruction);
  const std::vector<WindowDim> window = window_dims(call.instruction);
  expect(dims.feature_groups == 1 || dims.batch_groups == 1,
         "it has both feature and batch groups");
  const Count spatial = std::ssize(window), rank = spatial + 2;
  Pieces inputs =
      pieces_of(call, call.operands[0], other_axes(rank, {dims.input_batch}), {dims.input_feature});
  Pieces kernels = pieces_of(call, call.operands[1], other_axes(rank, {dims.kernel_output}),
                             {dims.kernel_input});
  for (Tensor& input : inputs) input = patches(input, dims, window);
  for (Tensor& kernel : kernels) kernel = filters(kernel, dims, window);
  // The features come last or first among the sums, and in the result, as they do in memory.
  const auto summed = [&](Count first_tap) {
    const Dims taps = counting(spatial, first_tap);
    return dims.kernel_input >= rank - 2 && spatial > 1 ? concatenated({taps, {2}})
                                                        : concatenated({{2}, taps});
  };
  const MatrixAxes pixels{{0}, concatenated({{1}, counting(spatial, 3)}), summed(3 + spatial)};
  const MatrixAxes features{{0}, {1}, summed(3)};
  Tensor result = dims.output_feature == rank - 1
                      ? transposed(multiply(call, inputs, kernels, pixels, features),
                                   concatenated({{0, rank}, counting(spatial + 1, 1)}))
                      : multiply(call, kernels, inputs, features, pixels);
  const Dims order = concatenated({{dims.output_feature, dims.output_batch}, dims.output_spatial});
  return transposed(reshaped(std::move(result), picked(call.shape().dims, order)), inverse(order));
}

}  // namespace flopcast
