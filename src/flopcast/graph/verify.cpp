#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/graph/attributes.hpp"
#include "flopcast/graph/formats.hpp"

namespace flopcast {
namespace {

void require(bool holds, const char* problem) {
  if (!holds) throw UserError(problem);
}

void check_shape(const Shape& shape) {
  if (shape.rank() > rank_limit) refuse("it has more than {} dimensions", rank_limit);
  Count bound = 128;  // The widest element; a zero must not hide an overflow among the others.
  for (const Count size : shape.dims) bound = product(bound, std::max<Count>(size, 1));
  for (const Shape& part : shape.parts) check_shape(part);
}

// The sizes of `axes`, which must be distinct axes of `shape`.
Dims sizes_of(const Shape& shape, const Dims& axes) {
  Dims sizes;
  std::uint64_t seen = 0;
  for (const Count axis : axes) {
    if (axis < 0 || axis >= Count(shape.rank()) || ((seen >> axis) & 1) != 0) {
      refuse("dimension {} is repeated, or is not one of {}", axis, to_string(shape));
    }
    seen |= std::uint64_t{1} << axis;
    sizes.push_back(shape.dim(axis));
  }
  return sizes;
}

// Appends the sizes of every axis but `axes`.
void append_others(Dims& sizes, const Shape& shape, const Dims& axes) {
  sizes_of(shape, axes);
  for (Count axis = 0; axis < Count(shape.rank()); ++axis) {
    if (std::ranges::find(axes, axis) == axes.end()) sizes.push_back(shape.dim(axis));
  }
}

Dims joined(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Count window_positions(Count input, const WindowDim& window) {
  const Count padded = sum(input == 0 ? 0 : sum(product(input - 1, window.input_dilation), 1),
                           window.pad_low, window.pad_high);
  const Count span = sum(product(window.size - 1, window.window_dilation), 1);
  return padded < span ? 0 : sum(padded, -span) / window.stride + 1;
}

class Verifier {
 public:
  Verifier(const Module& module, const Computation& computation, const Instruction& instruction)
      : module_(module), computation_(computation), self_(instruction) {}

  void check() const {
    check_shape(self_.shape);
    if (!takes_operands(self_.opcode, self_.operands.size())) {
      refuse("{} does not take {} operands", name(self_.opcode), self_.operands.size());
    }
    require(std::ranges::find(self_.callees, no_id) == self_.callees.end(),
            "a computation that it needs is not named");
    if (is_elementwise(self_.opcode)) return elementwise();
    if (op_class(self_.opcode) == OpClass::collective) replica_groups(self_, 1);
    arrays();
    structure();
  }

 private:
  const Shape& in(std::size_t position) const {
    return computation_.operand_shape(self_, position);
  }

  // Of the first result, where there are several.
  const Shape& out() const {
    return self_.shape.parts.empty() ? self_.shape : self_.shape.parts[0];
  }

  void gives(const Dims& dims) const {
    if (dims == out().dims) return;
    refuse("its shape is written {}, but its operands give {}", to_string(out()),
           to_string({.type = out().type, .dims = dims}));
  }

  void elementwise() const {
    if (self_.opcode == Opcode::bitcast_convert) return;
    for (std::size_t i = 0; i < self_.operands.size(); ++i) {
      const bool bound = self_.operands.size() == 3 && in(i).dims.empty();
      if (!bound && !in(i).is_tuple()) gives(in(i).dims);
    }
  }

  void arrays() const {
    using enum Opcode;
    const auto axes = [&] { return integers(self_, "dimensions"); };
    switch (self_.opcode) {
      case broadcast:
        return require(sizes_of(out(), axes()).size() == in(0).rank(),
                       "it needs one of `dimensions` for each of its operand's");
      case reshape:
        return require(in(0).elements() == out().elements(), "it changes the number of elements");
      case transpose:
        require(in(0).rank() == out().rank(), "it changes the number of dimensions");
        return gives(sizes_of(in(0), axes()));
      case reverse: return sizes_of(in(0), axes()), gives(in(0).dims);
      case iota: return void(sizes_of(out(), {integer(self_, "iota_dimension", -1)}));
      case slice: return check_slice();
      case pad: return check_pad();
      case concatenate: return check_concatenate(axes());
      case dynamic_slice:
        return require(out().rank() == in(0).rank(), "it changes the number of dimensions");
      case dynamic_update_slice:
        require(in(1).rank() == in(0).rank(), "the update has another number of dimensions");
        return gives(in(0).dims);
      case reduce: return check_reduce(axes());
      case reduce_window: return check_reduce_window();
      case select_and_scatter: return window_dims(self_), gives(in(0).dims);
      case sort: return void(sizes_of(in(0), axes()));
      case dot: return check_dot();
      case ragged_dot: return void(sizes_of(in(0), dot_dims(self_).lhs_contracting));
      case convolution: return check_convolution();
      case gather:
        return require(integers(self_, "slice_sizes").size() == in(0).rank(),
                       "it needs one of `slice_sizes` for each dimension of its operand");
      case scatter: return require(self_.operands.size() % 2 == 1, "it lacks an operand");
      default: return;
    }
  }

  void check_slice() const {
    const std::vector<SliceDim> ranges = slice_dims(self_);
    require(ranges.size() == in(0).rank(), "it needs one range for each dimension");
    Dims sizes;
    for (const auto& [start, limit, stride] : ranges) {
      require(0 <= start && start <= limit && limit <= in(0).dims[sizes.size()] && stride > 0,
              "a range lies outside its operand");
      sizes.push_back(ceil_div(limit - start, stride));
    }
    gives(sizes);
  }

  void check_pad() const {
    const std::vector<PadDim> edges = pad_dims(self_);
    require(edges.size() == in(0).rank(), "it needs padding for each dimension");
    Dims sizes;
    for (const auto& [low, high, interior] : edges) {
      const Count size = in(0).dims[sizes.size()];
      sizes.push_back(sum(low, high, size, product(std::max<Count>(size - 1, 0), interior)));
    }
    gives(sizes);
  }

  void check_concatenate(const Dims& axes) const {
    require(sizes_of(out(), axes).size() == 1, "it needs exactly one of `dimensions`");
    const auto axis = static_cast<std::size_t>(axes[0]);
    Count total = 0;
    for (std::size_t i = 0; i < self_.operands.size(); ++i) {
      total = sum(total, sizes_of(in(i), axes)[0]);
      Dims sizes = in(i).dims;
      sizes[axis] = i + 1 == self_.operands.size() ? total : out().dims[axis];
      gives(sizes);
    }
  }

  void check_reduce(const Dims& axes) const {
    require(self_.callees.size() == 1, "it needs to_apply");
    require(self_.operands.size() % 2 == 0, "it needs one initial value for each input");
    Dims kept;
    append_others(kept, in(0), axes);
    gives(kept);
  }

  void check_reduce_window() const {
    require(self_.callees.size() == 1, "it needs to_apply");
    const std::vector<WindowDim> window = window_dims(self_);
    require(window.size() == in(0).rank(), "its window needs a size for each dimension");
    Dims sizes;
    for (const WindowDim& dim : window) {
      sizes.push_back(window_positions(in(0).dims[sizes.size()], dim));
    }
    gives(sizes);
  }

  void check_dot() const {
    const DotDims dims = dot_dims(self_);
    Dims sizes = sizes_of(in(0), dims.lhs_batch);
    if (sizes != sizes_of(in(1), dims.rhs_batch) ||
        sizes_of(in(0), dims.lhs_contracting) != sizes_of(in(1), dims.rhs_contracting)) {
      refuse("{} and {} differ in their batch or contracting dimensions", to_string(in(0)),
             to_string(in(1)));
    }
    append_others(sizes, in(0), joined(dims.lhs_batch, dims.lhs_contracting));
    append_others(sizes, in(1), joined(dims.rhs_batch, dims.rhs_contracting));
    gives(sizes);
  }

  void check_convolution() const {
    const ConvolutionDims dims = convolution_dims(self_);
    const std::vector<WindowDim> window = window_dims(self_);
    const std::size_t rank = window.size() + 2;
    require(in(0).rank() == rank && in(1).rank() == rank && out().rank() == rank &&
                dims.input_spatial.size() == window.size() &&
                dims.kernel_spatial.size() == window.size() &&
                dims.output_spatial.size() == window.size(),
            "its shapes, window and dim_labels differ in their number of dimensions");
    require(
        in(0).dim(dims.input_feature) == product(in(1).dim(dims.kernel_input), dims.feature_groups),
        "the input's features are not the kernel's times feature_group_count");
    Dims sizes(rank);
    const auto at = [&](Count axis) -> Count& { return sizes[static_cast<std::size_t>(axis)]; };
    at(dims.output_batch) = in(0).dim(dims.input_batch) / dims.batch_groups;
    at(dims.output_feature) = in(1).dim(dims.kernel_output);
    for (std::size_t i = 0; i < window.size(); ++i) {
      require(window[i].size == in(1).dim(dims.kernel_spatial[i]), "its window is not its kernel");
      at(dims.output_spatial[i]) = window_positions(in(0).dim(dims.input_spatial[i]), window[i]);
    }
    gives(sizes);
  }

  void calls(std::size_t callee, std::size_t first, std::size_t count, const Shape& result) const {
    const Computation& target = module_.computations[self_.callees[callee]];
    if (target.parameters.size() != count) {
      refuse("'{}' takes {} parameters, not {}", target.name, target.parameters.size(), count);
    }
    for (std::size_t i = 0; i < count; ++i) {
      if (target[target.parameters[i]].shape == in(first + i)) continue;
      refuse("parameter {} of '{}' is not a {}", i, target.name, to_string(in(first + i)));
    }
    if (target[target.root].shape != result) {
      refuse("'{}' does not return a {}", target.name, to_string(result));
    }
  }

  void structure() const {
    const std::size_t operands = self_.operands.size(), callees = self_.callees.size();
    switch (self_.opcode) {
      case Opcode::tuple:
        require(self_.shape.is_tuple() && self_.shape.parts.size() == operands,
                "its shape does not have one part for each operand");
        for (std::size_t i = 0; i < operands; ++i) {
          require(self_.shape.parts[i] == in(i), "a part of its shape is not that of its operand");
        }
        return;
      case Opcode::get_tuple_element:
        return require(self_.index < Count(in(0).parts.size()) &&
                           in(0).parts[static_cast<std::size_t>(self_.index)] == self_.shape,
                       "its operand has no part of that shape at that index");
      case Opcode::opt_barrier: return require(in(0) == self_.shape, "it changes the shape");
      case Opcode::call:
      case Opcode::fusion:
        require(callees == 1, "it does not name the computation that it calls");
        return calls(0, 0, operands, self_.shape);
      case Opcode::while_:
        require(callees == 2, "it needs a condition and a body");
        require(in(0) == self_.shape, "it changes the shape");
        calls(0, 0, 1, {.type = ElementType::pred});
        return calls(1, 0, 1, self_.shape);
      case Opcode::conditional:
        require(callees + 1 == operands, "it needs one operand for each branch");
        for (std::size_t i = 0; i < callees; ++i) calls(i, i + 1, 1, self_.shape);
        return;
      default: return;
    }
  }

  const Module& module_;
  const Computation& computation_;
  const Instruction& self_;
};

}  // namespace

void verify(const Module& module) {
  std::vector<int> depths;
  for (const Computation& computation : module.computations) {
    int depth = 1;
    for (Id id = 0; id < computation.size(); ++id) {
      const Instruction& instruction = computation[id];
      try {
        Verifier(module, computation, instruction).check();
        if (instruction.opcode == Opcode::parameter) {
          const auto number = static_cast<std::size_t>(instruction.index);
          require(computation.parameters[number] == id, "its number is used twice");
          require(number == 0 || computation.parameters[number - 1] != no_id,
                  "the parameter before it is missing");
        }
        for (const Id callee : instruction.callees) depth = std::max(depth, depths[callee] + 1);
        if (depth > program_nesting_limit) {
          refuse("calls are nested more than {} deep", program_nesting_limit);
        }
      } catch (const UserError& error) {
        refuse("{}, line {}: '{}' is invalid: {}", module.origin, instruction.line,
               instruction.name, error.what());
      }
    }
    depths.push_back(depth);
  }
}

}  // namespace flopcast
