// Looking at a tensor's elements in another order, and copying them out of it.
#pragma once

#include <functional>

#include "flopcast/execute/tensor.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {

// Where the elements of a view lie, taken in row-major order. Axes that follow on from each other
// in memory are merged, so that the runs are as long as they can be.
class Walk {
 public:
  Walk(const Dims& dims, const Dims& strides);
  explicit Walk(const Tensor& tensor) : Walk(tensor.dims, tensor.strides) {}
  Walk(const Tensor& tensor, const Dims& axes);

  Count size() const { return size_; }
  bool is_line() const { return dims_.size() == 1; }  // One stride reaches every element.
  Count step() const { return strides_.back(); }      // Within a run.
  Count run() const { return dims_.back(); }
  Count offset(Count index) const;

  // Elements first .. first + count of the view that starts at `base`, each of `width` bytes.
  void read(const std::byte* base, Count width, Count first, Count count, std::byte* packed) const;
  void write(std::byte* base, Count width, Count first, Count count, const std::byte* packed) const;

  // As read, but points into the view itself where they lie side by side.
  const std::byte* fetch(const std::byte* base, Count width, Count first, Count count,
                         std::byte* scratch) const;

 private:
  Dims dims_, strides_;
  Count size_ = 1;
};

// Calls body(first, count) for consecutive pieces of `size` items, on all cores.
void for_pieces(Count size, Count piece, const std::function<void(Count, Count)>& body);
inline constexpr Count elements_per_task = 16384;

Dims picked(const Dims& values, const Dims& positions);
Dims concatenated(std::initializer_list<Dims> lists);
Dims counting(Count count, Count first = 0);
Dims other_axes(Count rank, const Dims& axes);  // Refuses repeated or unknown axes.
Dims inverse(const Dims& order);

Tensor transposed(Tensor tensor, const Dims& order);
Tensor broadcast(Tensor tensor, const Dims& dims, const Dims& axes = {});
Tensor sliced(Tensor tensor, Count axis, Count start, Count size, Count stride = 1);
Tensor reversed(Tensor tensor, Count axis);
Tensor reshaped(Tensor tensor, const Dims& dims);  // A copy only where strides cannot express it.

// The positions of a window along every axis, followed by its taps along every axis.
Tensor windows(const Tensor& tensor, const Tensor& padding, const std::vector<WindowDim>& window);
Tensor padded(const Tensor& tensor, const Tensor& padding, const std::vector<PadDim>& edges);

// Of equal sizes and storage.
void copy_into(const Tensor& target, const Tensor& source);
Tensor dense(Tensor tensor);
Tensor owned(Tensor tensor);  // Dense, and safe to overwrite.

// The axes from the longest stride to the shortest.
Dims memory_order(const Tensor& tensor);

}  // namespace flopcast
