#include <algorithm>
#include <numeric>

#include "flopcast/execute/operations.hpp"

namespace flopcast {
namespace {

// Starts are moved so that the block lies inside.
Tensor block_at(Tensor tensor, const Dims& sizes, std::span<const Tensor> starts) {
  Dims positions;
  for (const Tensor& start : starts) {
    expect(storage_of(start.type) == Storage::integer, "an index is not an integer");
    const Tensor values = dense(start);
    for (Count i = 0; i < values.elements(); ++i) {
      const Count value = values.data<Count>()[i];
      positions.push_back(value < 0 && !is_signed(start.type) ? std::numeric_limits<Count>::max()
                                                              : value);
    }
  }
  expect(std::ssize(positions) == tensor.rank(), "it needs one index for each dimension");
  for (Count axis = 0; axis < std::ssize(positions); ++axis) {
    const Count last = std::max<Count>(tensor.dims[axis] - sizes[axis], 0);
    tensor =
        sliced(std::move(tensor), axis, std::clamp<Count>(positions[axis], 0, last), sizes[axis]);
  }
  return tensor;
}

Dims major_to_minor(const Shape& shape) {
  const Dims& layout = shape.minor_to_major;
  const auto rank = static_cast<Count>(shape.rank());
  if (layout.empty()) return counting(rank);
  expect(other_axes(rank, layout).empty(), "a layout lacks a dimension");
  return {layout.rbegin(), layout.rend()};
}

// The type of a result that mixes tensors, which may have been stored in a narrower one.
ElementType common_type(const Call& call, std::size_t count) {
  const auto types = types_of(std::span(call.operands).first(count));
  expect(storage_of(types[0]) == storage_of(call.type()), "it changes the element type");
  return std::ranges::count(types, types[0]) == std::ssize(types) ? types[0] : call.type();
}

}  // namespace

Tensor iota(ElementType type, const Dims& dims, Count axis) {
  const Tensor line = allocate(ElementType::s64, {dims[axis]});
  std::iota(line.data<Count>(), line.data<Count>() + dims[axis], 0);
  return broadcast(converted(line, type), dims, {axis});
}

Tensor bitcast(const Tensor& tensor, const Shape& from, const Shape& to) {
  const Dims order = major_to_minor(to);
  Tensor physical = transposed(tensor, major_to_minor(from));
  if (from.type != to.type) physical = change_width(physical, from, {to.type, {to.elements()}});
  return transposed(reshaped(std::move(physical), picked(to.dims, order)), inverse(order));
}

Tensor change_width(const Tensor& tensor, const Shape& from, const Shape& to) {
  const int in_bits = bits(from.type), out_bits = bits(to.type);
  expect(in_bits <= 64 && out_bits <= 64 && in_bits > 0 && out_bits > 0 &&
             from.elements() * in_bits == to.elements() * out_bits,
         "it changes the number of bits");
  const Tensor source = dense(converted(tensor, from.type)), result = allocate(to.type, to.dims);
  for (Count i = 0; i < result.elements(); ++i) {
    std::uint64_t raw = 0;
    for (Count bit = 0; bit < out_bits; bit += in_bits) {
      const Count position = i * out_bits + bit;
      raw |= to_bits(from.type, source.at(position / in_bits)) >> (position % in_bits) << bit;
    }
    from_bits(to.type, raw, result.at(i));
  }
  return result;
}

Tensor concatenate(const std::vector<Tensor>& tensors, ElementType type, Count axis) {
  Dims dims = tensors[0].dims;
  dims[axis] = 0;
  for (const Tensor& tensor : tensors) dims[axis] += tensor.dims[axis];
  const Tensor result = allocate(type, dims);
  Count start = 0;
  for (const Tensor& tensor : tensors) {
    copy_into(sliced(result, axis, start, tensor.dims[axis]), tensor);
    start += tensor.dims[axis];
  }
  return result;
}

Tensor rearrange(Call& call) {
  const Instruction& self = call.instruction;
  const Dims axes = integers(self, "dimensions");
  const std::span<const Tensor> operands = call.operands;
  Tensor& first = call.operands[0];
  switch (self.opcode) {
    case Opcode::broadcast: return broadcast(std::move(first), self.shape.dims, axes);
    case Opcode::reshape: return reshaped(std::move(first), self.shape.dims);
    case Opcode::transpose: return transposed(std::move(first), axes);
    case Opcode::dynamic_slice: return block_at(first, self.shape.dims, operands.subspan(1));
    case Opcode::concatenate:
      return concatenate(call.operands, common_type(call, operands.size()), axes[0]);
    case Opcode::reverse:
      for (const Count axis : axes) first = reversed(std::move(first), axis);
      return std::move(first);
    case Opcode::slice: {
      Count axis = 0;
      for (const auto& [start, limit, stride] : slice_dims(self)) {
        first = sliced(std::move(first), axis++, start, ceil_div(limit - start, stride), stride);
      }
      return std::move(first);
    }
    case Opcode::pad:
      first.type = common_type(call, 2);
      return padded(first, operands[1], pad_dims(self));
    default:
      first.type = common_type(call, 2);
      first = owned(std::move(first));
      copy_into(block_at(first, operands[1].dims, operands.subspan(2)), operands[1]);
      return std::move(first);
  }
}

}  // namespace flopcast
