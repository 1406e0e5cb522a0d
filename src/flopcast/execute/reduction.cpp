#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "flopcast/core/vectorised.hpp"
#include "flopcast/execute/operations.hpp"

namespace flopcast {
namespace {

constexpr Count row_lanes = 256, shortest_row = 32;

FLOPCAST_VECTORISED float sum_of(const float* values, Count n) {
  float total = 0;
#pragma omp simd reduction(+ : total)
  for (Count i = 0; i < n; ++i) total += values[i];
  return total;
}

FLOPCAST_VECTORISED float largest_of(const float* values, Count n, float largest) {
  int unordered = std::isnan(largest) ? 1 : 0;
#pragma omp simd reduction(max : largest) reduction(| : unordered)
  for (Count i = 0; i < n; ++i) {
    largest = values[i] > largest ? values[i] : largest;
    unordered |= std::isnan(values[i]) ? 1 : 0;
  }
  return unordered != 0 ? encoding::nan : largest;
}

// Several arrays reduced together. XLA leaves the order open; here it depends on the shapes alone.
class Reduction {
 public:
  Reduction(const Call& call, const std::vector<Tensor>& inputs, const Dims& axes)
      : formula_(call.formula()),
        inputs_(inputs),
        initial_(std::span(call.operands).last(inputs.size())) {
    const Dims others = other_axes(inputs[0].rank(), axes);
    for (const Tensor& input : inputs) {
      expect(input.dims == inputs[0].dims, "its operands differ in size");
      kept_.emplace_back(input, others);
      reduced_.emplace_back(input, axes);
      results_.push_back(allocate(call.type(results_.size()), picked(input.dims, others)));
    }
  }

  std::vector<Tensor> run(RangeTally& tally) {
    const Count length = reduced_[0].size(), outputs = kept_[0].size();
    const bool by_row = length >= shortest_row && (reduced_[0].step() == 1 || outputs < 8);
    const Count piece = elements_per_task / (length + 1);
    for_pieces(outputs, by_row ? piece : std::max(piece, row_lanes), [&](Count first, Count count) {
      Formula::Runner runner(formula_, by_row ? row_lanes : std::min(count, formula_lanes));
      for (Count at = first; at < first + count; at += by_row ? 1 : formula_lanes) {
        if (!by_row) across_outputs(runner, at, std::min(formula_lanes, first + count - at));
        if (by_row && !along_floats(runner, at)) along_row(runner, at);
      }
      for (const Tensor& result : results_) settle(result.type, count, result.at(first), &tally);
    });
    return results_;
  }

 private:
  Count width(std::size_t i) const { return stored_bytes(inputs_[i].type); }

  // Each lane is one output.
  void across_outputs(Formula::Runner& runner, Count first, Count n) const {
    const std::size_t count = inputs_.size();
    for (std::size_t i = 0; i < count; ++i) {
      runner.in[i] = runner.out[i] = results_[i].at(first);
      Walk({n}, {0}).read(initial_[i].at(0), width(i), 0, n, runner.out[i]);
    }
    for (Count tap = 0; tap < reduced_[0].size(); ++tap) {
      for (std::size_t i = 0; i < count; ++i) {
        runner.in[count + i] = kept_[i].fetch(inputs_[i].at(reduced_[i].offset(tap)), width(i),
                                              first, n, runner.scratch(count + i));
      }
      runner.run(n);
    }
  }

  // The lanes share one output's elements, and are then folded in halves.
  void along_row(Formula::Runner& runner, Count row) const {
    const std::size_t count = inputs_.size();
    const Count length = reduced_[0].size();
    Count lanes = std::min(length, row_lanes);
    for (Count first = 0; first < length; first += lanes) {
      const Count n = std::min(lanes, length - first);
      for (std::size_t i = 0; i < count; ++i) {
        runner.in[i] = runner.out[i] = runner.scratch(i);
        std::byte* target = runner.scratch(first == 0 ? i : count + i);
        reduced_[i].read(inputs_[i].at(kept_[i].offset(row)), width(i), first, n, target);
        runner.in[count + i] = target;
      }
      if (first > 0) runner.run(n);
    }
    for (; lanes > 1; lanes -= lanes / 2) {
      for (std::size_t i = 0; i < count; ++i) {
        runner.in[count + i] = runner.scratch(i) + (lanes - lanes / 2) * width(i);
      }
      runner.run(lanes / 2);
    }
    for (std::size_t i = 0; i < count; ++i) {
      runner.in[i] = initial_[i].at(0);
      runner.in[count + i] = runner.scratch(i);
      runner.out[i] = results_[i].at(row);
    }
    runner.run(1);
  }

  // The sums and maxima of norms and softmax.
  bool along_floats(Formula::Runner& runner, Count row) const {
    const std::optional<Opcode> opcode = formula_.single_operation();
    if (width(0) != 4 || (opcode != Opcode::add && opcode != Opcode::maximum)) return false;
    const Count length = reduced_[0].size();
    double result = *initial_[0].data<float>();
    for (Count first = 0; first < length; first += row_lanes) {
      const Count n = std::min(row_lanes, length - first);
      const auto* values = reinterpret_cast<const float*>(
          reduced_[0].fetch(inputs_[0].at(kept_[0].offset(row)), 4, first, n, runner.scratch(0)));
      result = opcode == Opcode::add ? result + sum_of(values, n)
                                     : largest_of(values, n, static_cast<float>(result));
    }
    results_[0].data<float>()[row] = static_cast<float>(result);
    return true;
  }

  const Formula& formula_;
  const std::vector<Tensor>& inputs_;
  std::span<const Tensor> initial_;
  std::vector<Walk> kept_, reduced_;
  std::vector<Tensor> results_;
};

// The arrays of a reduction, whose other operands are their initial values.
std::vector<Tensor> reduced_arrays(const Call& call) {
  const std::size_t count = call.operands.size() / 2;
  std::vector<ElementType> results;
  for (std::size_t i = 0; i < count; ++i) {
    results.push_back(call.type(i));
    const Tensor &array = call.operands[i], &initial = call.operands[count + i];
    expect(initial.rank() == 0 && storage_of(initial.type) == storage_of(array.type) &&
               storage_of(results[i]) == storage_of(array.type),
           "an initial value is not a scalar of its array's type");
  }
  call.formula().require(types_of(call.operands), results);
  return {call.operands.begin(), call.operands.begin() + Count(count)};
}

// The axis along which the window reaches back to the start, or on to the end, as cumsum's does.
std::optional<Count> cumulative_axis(const std::vector<WindowDim>& window, const Dims& dims) {
  std::optional<Count> found;
  for (Count axis = 0; axis < std::ssize(window); ++axis) {
    const WindowDim& dim = window[axis];
    if (dim.stride != 1 || dim.input_dilation != 1 || dim.window_dilation != 1 ||
        std::min(dim.pad_low, dim.pad_high) != 0 || dim.pad_low + dim.pad_high != dim.size - 1) {
      return std::nullopt;
    }
    if (dim.size == 1) continue;
    if (found || dim.size != dims[axis]) return std::nullopt;
    found = axis;
  }
  return found;
}

// In log2(length) passes, each joining runs twice as long as the last.
Tensor cumulative(const Call& call, Count axis, bool backwards) {
  const Tensor& input = call.operands[0];
  Tensor totals = call.formula().map({call.operands[1], backwards ? reversed(input, axis) : input},
                                     input.dims)[0];
  const Count length = input.dims[axis];
  for (Count reach = 1; reach < length; reach *= 2) {
    const Tensor later = sliced(totals, axis, reach, length - reach);
    copy_into(later,
              call.formula().map({sliced(totals, axis, 0, length - reach), later}, later.dims)[0]);
  }
  settle(totals.type, totals.elements(), totals.at(0), &call.tally);
  return backwards ? reversed(std::move(totals), axis) : totals;
}

}  // namespace

Tensor reduce(Call& call) {
  const std::vector<Tensor> arrays = reduced_arrays(call);
  Dims axes = integers(call.instruction, "dimensions");
  std::ranges::sort(axes);
  return call.result(Reduction(call, arrays, axes).run(call.tally));
}

Tensor reduce_window(Call& call) {
  std::vector<Tensor> arrays = reduced_arrays(call);
  const std::vector<WindowDim> window = window_dims(call.instruction);
  if (const auto axis = cumulative_axis(window, arrays[0].dims); axis && arrays.size() == 1) {
    return call.result({cumulative(call, *axis, window[*axis].pad_high > 0)});
  }
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    arrays[i] = windows(arrays[i], call.operands[arrays.size() + i], window);
  }
  const Count rank = std::ssize(window);
  return call.result(Reduction(call, arrays, counting(rank, rank)).run(call.tally));
}

Tensor select_and_scatter(Call& call) {
  const Tensor operand = dense(call.operands[0]), source = dense(call.operands[1]);
  const ElementType type = call.type();
  call.formula(0).require({operand.type, operand.type}, {ElementType::pred});
  call.formula(1).require({type, source.type}, {type});
  const Tensor numbered = reshaped(iota(ElementType::s64, {operand.elements()}, 0), operand.dims);
  const Tensor places =
      windows(numbered, scalar(ElementType::s64, -1), window_dims(call.instruction));
  const Dims outer = counting(operand.rank());
  expect(picked(places.dims, outer) == source.dims, "its source does not have a value a window");
  const Walk positions(places, outer), taps(places, counting(operand.rank(), operand.rank()));
  const Tensor result = allocate(type, operand.dims);
  copy_into(result, broadcast(call.operands[2], operand.dims));
  Formula::Runner keeps(call.formula(0), 1), adds(call.formula(1), 1);
  Count kept = 0;
  keeps.out[0] = reinterpret_cast<std::byte*>(&kept);
  Dims candidates(taps.size());
  for (Count window = 0; window < positions.size(); ++window) {
    taps.read(places.at(positions.offset(window)), sizeof(Count), 0, taps.size(),
              reinterpret_cast<std::byte*>(candidates.data()));
    Count chosen = -1;
    for (const Count candidate : candidates) {
      if (candidate >= 0 && chosen >= 0) {
        keeps.in[0] = operand.at(chosen);
        keeps.in[1] = operand.at(candidate);
        keeps.run(1);
      }
      if (candidate >= 0 && (chosen < 0 || kept == 0)) chosen = candidate;
    }
    if (chosen < 0) continue;
    adds.in[0] = adds.out[0] = result.at(chosen);
    adds.in[1] = source.at(window);
    adds.run(1);
  }
  return result;
}

}  // namespace flopcast
