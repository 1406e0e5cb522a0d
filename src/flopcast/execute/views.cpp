#include "flopcast/execute/views.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "flopcast/core/error.hpp"
#include "flopcast/core/vectorised.hpp"
#include "flopcast/core/work_loop.hpp"

namespace flopcast {
namespace {

constexpr std::size_t most_axes = 64;  // Merged axes have two elements or more.

template <class Word>
[[gnu::always_inline]] inline void copy_run(Word* to, Count to_step, const Word* from,
                                            Count from_step, Count count) {
  if (to_step == 1 && from_step == 1) {
#pragma omp simd
    for (Count i = 0; i < count; ++i) to[i] = from[i];
  } else if (to_step == 1 && from_step == 0) {
    const Word value = *from;
#pragma omp simd
    for (Count i = 0; i < count; ++i) to[i] = value;
  } else if (to_step == 1 && from_step == 2) {
#pragma omp simd
    for (Count i = 0; i < count; ++i) to[i] = from[2 * i];
  } else {
    for (Count i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }
}

template <class Word>
FLOPCAST_VECTORISED void move_words(const Dims& dims, const Dims& strides, Word* view, Count first,
                                    Count count, Word* packed, bool writes) {
  std::array<Count, most_axes> index;
  const std::size_t last = dims.size() - 1;
  for (std::size_t axis = last + 1; axis-- > 0;) {
    index[axis] = axis == 0 || first == 0 ? first : first % dims[axis];
    if (axis > 0 && first > 0) first /= dims[axis];
    view += index[axis] * strides[axis];
  }
  const Count step = strides[last];
  for (Count skipped = index[last];; skipped = 0) {
    const Count run = std::min(count, dims[last] - skipped);
    copy_run(writes ? view : packed, writes ? step : 1, writes ? packed : view, writes ? 1 : step,
             run);
    if ((count -= run) == 0) return;
    packed += run;
    view -= skipped * step;
    for (std::size_t axis = last; axis-- > 0;) {
      view += strides[axis];
      if (++index[axis] < dims[axis]) break;
      view -= dims[axis] * strides[axis];
      index[axis] = 0;
    }
  }
}

void move(const Dims& dims, const Dims& strides, const std::byte* view, Count width, Count first,
          Count count, const std::byte* packed, bool writes) {
  if (count == 0) return;
  const auto as = [&]<class Word>(Word) {
    move_words(dims, strides, reinterpret_cast<Word*>(const_cast<std::byte*>(view)), first, count,
               reinterpret_cast<Word*>(const_cast<std::byte*>(packed)), writes);
  };
  if (width == 4) return as(std::uint32_t{});
  if (width == 8) return as(std::uint64_t{});
  as(std::array<std::uint64_t, 2>{});
}

}  // namespace

Walk::Walk(const Dims& dims, const Dims& strides) {
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    size_ = product(size_, dims[axis]);
    if (dims[axis] <= 1 || size_ == 0) continue;
    if (!dims_.empty() && strides_.back() == dims[axis] * strides[axis]) {
      dims_.back() *= dims[axis];
      strides_.back() = strides[axis];
    } else {
      dims_.push_back(dims[axis]);
      strides_.push_back(strides[axis]);
    }
  }
  if (dims_.empty()) dims_ = strides_ = {1};
}

Walk::Walk(const Tensor& tensor, const Dims& axes)
    : Walk(picked(tensor.dims, axes), picked(tensor.strides, axes)) {}

Count Walk::offset(Count index) const {
  Count position = 0;
  for (std::size_t axis = dims_.size(); --axis > 0; index /= dims_[axis]) {
    position += index % dims_[axis] * strides_[axis];
  }
  return position + index * strides_[0];
}

void Walk::read(const std::byte* base, Count width, Count first, Count count,
                std::byte* packed) const {
  move(dims_, strides_, base, width, first, count, packed, false);
}

void Walk::write(std::byte* base, Count width, Count first, Count count,
                 const std::byte* packed) const {
  move(dims_, strides_, base, width, first, count, packed, true);
}

const std::byte* Walk::fetch(const std::byte* base, Count width, Count first, Count count,
                             std::byte* scratch) const {
  if (step() == 1 && first % run() + count <= run()) return base + offset(first) * width;
  read(base, width, first, count, scratch);
  return scratch;
}

void for_pieces(Count size, Count piece, const std::function<void(Count, Count)>& body) {
  if (size == 0) return;
  piece = std::max<Count>(piece, 1);
  parallel_for(ceil_div(size, piece), [&](std::size_t task) {
    const Count first = static_cast<Count>(task) * piece;
    body(first, std::min(piece, size - first));
  });
}

Dims picked(const Dims& values, const Dims& positions) {
  Dims result;
  for (const Count position : positions) {
    if (position < 0 || position >= std::ssize(values)) refuse("it has no dimension {}", position);
    result.push_back(values[position]);
  }
  return result;
}

Dims concatenated(std::initializer_list<Dims> lists) {
  Dims all;
  for (const Dims& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Dims counting(Count count, Count first) {
  Dims numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Dims other_axes(Count rank, const Dims& axes) {
  Dims others = counting(rank);
  for (const Count axis : axes) {
    if (std::erase(others, axis) == 0) refuse("dimension {} is repeated or unknown", axis);
  }
  return others;
}

Dims inverse(const Dims& order) {
  Dims positions(order.size());
  for (Count i = 0; i < std::ssize(order); ++i) positions[order[i]] = i;
  return positions;
}

Tensor transposed(Tensor tensor, const Dims& order) {
  tensor.dims = picked(tensor.dims, order);
  tensor.strides = picked(tensor.strides, order);
  return tensor;
}

Tensor broadcast(Tensor tensor, const Dims& dims, const Dims& axes) {
  if (axes.size() != tensor.dims.size()) refuse("an operand has the wrong number of dimensions");
  Dims strides(dims.size());
  for (Count i = 0; i < tensor.rank(); ++i) {
    if (tensor.dims[i] == 1) continue;
    if (tensor.dims[i] != dims[axes[i]]) refuse("dimension {} changes its size", i);
    strides[axes[i]] = tensor.strides[i];
  }
  tensor.dims = dims;
  tensor.strides = std::move(strides);
  return tensor;
}

Tensor sliced(Tensor tensor, Count axis, Count start, Count size, Count stride) {
  if (size < 0 || (size > 0 && (start < 0 || start + (size - 1) * stride >= tensor.dims[axis]))) {
    refuse("a range lies outside its operand");
  }
  if (size > 0) tensor.offset += start * tensor.strides[axis];
  tensor.dims[axis] = size;
  if (size > 1) tensor.strides[axis] *= stride;
  return tensor;
}

Tensor reversed(Tensor tensor, Count axis) {
  tensor.offset += std::max<Count>(tensor.dims[axis] - 1, 0) * tensor.strides[axis];
  tensor.strides[axis] *= -1;
  return tensor;
}

Tensor reshaped(Tensor tensor, const Dims& dims) {
  if (Tensor{.dims = dims}.elements() != tensor.elements()) refuse("it changes its size");
  Dims strides(dims.size());
  Count old = tensor.rank(), left = 1, stride = 1;  // What is left of the old axes being split.
  for (Count axis = std::ssize(dims); axis-- > 0 && tensor.elements() > 0;) {
    while (left % dims[axis] != 0) {
      if (tensor.dims[--old] == 1) continue;
      if (left == 1) stride = tensor.strides[old];
      if (tensor.strides[old] != stride * left) return reshaped(dense(std::move(tensor)), dims);
      left *= tensor.dims[old];
    }
    strides[axis] = stride;
    stride *= dims[axis];
    left /= dims[axis];
  }
  tensor.dims = dims;
  tensor.strides = std::move(strides);
  return tensor;
}

Tensor padded(const Tensor& tensor, const Tensor& padding, const std::vector<PadDim>& edges) {
  const auto adds = [](const PadDim& edge) { return (edge.low | edge.high | edge.interior) != 0; };
  if (std::ranges::none_of(edges, adds)) return tensor;
  Dims dims;
  for (const auto& [low, high, interior] : edges) {
    const Count size = tensor.dims[dims.size()];
    if (interior < 0) refuse("its interior padding is negative");
    const Count gaps = product(std::max<Count>(size - 1, 0), interior);
    dims.push_back(std::max<Count>(sum(low, size, gaps, high), 0));
  }
  const Tensor result = allocate(tensor.type, dims);
  copy_into(result, broadcast(padding, dims));
  Tensor source = tensor, target = result;
  for (Count axis = 0; axis < tensor.rank(); ++axis) {
    const Count low = edges[axis].low, pitch = edges[axis].interior + 1;
    const Count first = ceil_div(std::max<Count>(-low, 0), pitch);
    const Count end = ceil_div(std::max<Count>(dims[axis] - low, 0), pitch);
    const Count count = std::min(end, tensor.dims[axis]) - first;
    if (count <= 0) return result;
    source = sliced(std::move(source), axis, first, count);
    target = sliced(std::move(target), axis, low + first * pitch, count, pitch);
  }
  copy_into(target, source);
  return result;
}

Tensor windows(const Tensor& tensor, const Tensor& padding, const std::vector<WindowDim>& window) {
  if (std::ssize(window) != tensor.rank()) refuse("its window needs a size for each dimension");
  std::vector<PadDim> edges;
  for (const WindowDim& dim : window) {
    edges.push_back({dim.pad_low, dim.pad_high, dim.input_dilation - 1});
  }
  Tensor view = padded(tensor, padding, edges);
  for (Count axis = 0; axis < tensor.rank(); ++axis) {
    const WindowDim& dim = window[axis];
    const Count room = view.dims[axis] - (product(dim.size - 1, dim.window_dilation) + 1);
    view.dims.push_back(dim.size);
    view.strides.push_back(product(view.strides[axis], dim.window_dilation));
    view.dims[axis] = room < 0 ? 0 : room / dim.stride + 1;
    view.strides[axis] = product(view.strides[axis], dim.stride);
  }
  return view;
}

void copy_into(const Tensor& target, const Tensor& source) {
  if (target.dims != source.dims || storage_of(target.type) != storage_of(source.type)) {
    refuse("its operands differ in type or size");
  }
  const Walk to(target), from(source);
  const Count width = stored_bytes(target.type);
  for_pieces(to.size(), elements_per_task, [&](Count first, Count count) {
    if (to.is_line() && to.step() == 1) {
      return from.read(source.at(0), width, first, count, target.at(first));
    }
    const Tensor scratch = allocate(target.type, {count});
    to.write(target.at(0), width, first, count,
             from.fetch(source.at(0), width, first, count, scratch.at(0)));
  });
}

Tensor dense(Tensor tensor) {
  if (tensor.is_dense()) return tensor;
  Tensor copy = allocate(tensor.type, tensor.dims);
  copy_into(copy, tensor);
  return copy;
}

Tensor owned(Tensor tensor) {
  if (tensor.is_dense() && tensor.memory.use_count() == 1) return tensor;
  Tensor copy = allocate(tensor.type, tensor.dims);
  copy_into(copy, tensor);
  return copy;
}

Dims memory_order(const Tensor& tensor) {
  Dims order = counting(tensor.rank());
  std::ranges::sort(order, {},
                    [&](Count axis) { return std::pair(-std::abs(tensor.strides[axis]), axis); });
  return order;
}

}  // namespace flopcast
