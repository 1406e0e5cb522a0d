#include <algorithm>
#include <cstring>
#include <utility>

#include "flopcast/execute/operations.hpp"

namespace flopcast {
namespace {

// The attributes that gather and scatter share, under each one's names for them.
struct IndexKeys {
  const char *map, *operand_batching, *index_batching;
};

// Where in an operand each index vector's window starts.
class Starts {
 public:
  Starts(const Instruction& self, const IndexKeys& keys, Tensor indices, const Tensor& operand,
         Dims window)
      : dims_(operand.dims),
        strides_(operand.strides),
        window_(std::move(window)),
        map_(integers(self, keys.map)),
        has_sign_(is_signed(indices.type)) {
    expect(storage_of(indices.type) == Storage::integer, "its indices are not integers");
    const Count vector_axis = integer(self, "index_vector_dim", indices.rank());
    if (vector_axis == indices.rank())
      indices = reshaped(indices, concatenated({indices.dims, {1}}));
    const Dims batch_axes = other_axes(indices.rank(), {vector_axis});
    const Dims shared = integers(self, keys.operand_batching),
               theirs = integers(self, keys.index_batching);
    other_axes(operand.rank(), concatenated({map_, shared}));
    expect(indices.dims[vector_axis] == std::ssize(map_),
           "its index vectors have the wrong length");
    expect(picked(dims_, shared) == picked(indices.dims, theirs), "its batching dimensions differ");
    for (Count axis = 0; axis < operand.rank(); ++axis) {
      expect(window_[axis] >= 0 && window_[axis] <= dims_[axis], "its window is too large");
    }
    Dims follows(indices.rank());
    for (std::size_t i = 0; i < shared.size(); ++i) follows[theirs[i]] = strides_[shared[i]];
    batch = picked(indices.dims, batch_axes);
    batching_ = Walk(batch, picked(follows, batch_axes));
    indices_ = dense(transposed(std::move(indices), concatenated({batch_axes, {vector_axis}})));
  }

  Count size() const { return batching_.size(); }

  // With the window moved inside the operand, and whether it was inside already.
  std::pair<Count, bool> at(Count position) const {
    const Count* index = indices_.data<Count>() + position * std::ssize(map_);
    Count offset = batching_.offset(position);
    bool inside = true;
    for (const Count axis : map_) {
      const Count last = dims_[axis] - window_[axis], wanted = *index++;
      const Count start = wanted < 0 && !has_sign_ ? last : std::clamp<Count>(wanted, 0, last);
      inside = inside && start == wanted;
      offset += start * strides_[axis];
    }
    return {offset, inside};
  }

  Dims batch;

 private:
  Dims dims_, strides_, window_, map_;
  bool has_sign_;
  Walk batching_{Dims{}, Dims{}};
  Tensor indices_;
};

// The order that puts `axis` last.
Dims rows_along(const Tensor& tensor, Count axis) {
  return concatenated({other_axes(tensor.rank(), {axis}), {axis}});
}

void pick_row(const Tensor& target, Count first, const Tensor& source, Count row_start,
              std::span<const Count> order) {
  for (const Count position : order) {
    std::memcpy(target.at(first++), source.at(row_start + position), stored_bytes(source.type));
  }
}

Count sort_key(const Tensor& tensor, Count i) {
  if (tensor.type == ElementType::f64) return order_key(tensor.data<double>()[i]);
  if (is_float(tensor.type)) return order_key(tensor.data<float>()[i]);
  return tensor.data<Count>()[i] ^ (tensor.type == ElementType::u64 ? Count{1} << 63 : 0);
}

}  // namespace

Tensor gather(Call& call) {
  const Instruction& self = call.instruction;
  const Tensor& operand = call.operands[0];
  const Dims sizes = integers(self, "slice_sizes"), offset_axes = integers(self, "offset_dims");
  const Starts starts(self,
                      {"start_index_map", "operand_batching_dims", "start_indices_batching_dims"},
                      call.operands[1], operand, sizes);
  const Dims dropped = concatenated(
      {integers(self, "collapsed_slice_dims"), integers(self, "operand_batching_dims")});
  const Dims kept = other_axes(operand.rank(), dropped);
  expect(picked(sizes, dropped) == Dims(dropped.size(), 1) || call.shape().elements() == 0,
         "a collapsed dimension's slice is not one element");
  expect(kept.size() == offset_axes.size(),
         "it needs one of `offset_dims` for each sliced dimension");
  const Walk slice(picked(sizes, kept), picked(operand.strides, kept));
  const Tensor result = allocate(operand.type, concatenated({starts.batch, picked(sizes, kept)}));
  for_pieces(starts.size(), elements_per_task / (slice.size() + 1), [&](Count first, Count count) {
    for (Count i = first; i < first + count; ++i) {
      slice.read(operand.at(starts.at(i).first), stored_bytes(operand.type), 0, slice.size(),
                 result.at(i * slice.size()));
    }
  });
  return transposed(result,
                    inverse(concatenated({other_axes(result.rank(), offset_axes), offset_axes})));
}

Tensor scatter(Call& call) {
  const Instruction& self = call.instruction;
  const std::size_t count = call.operands.size() / 2;
  const Dims window_axes = integers(self, "update_window_dims");
  const Dims order =
      concatenated({other_axes(call.operands.back().rank(), window_axes), window_axes});
  std::vector<Tensor> results, updates;
  for (std::size_t i = 0; i < count; ++i) {
    results.push_back(owned(converted(std::exchange(call.operands[i], {}), call.type(i))));
    updates.push_back(dense(transposed(call.operands[count + 1 + i], order)));
    expect(results[i].dims == results[0].dims && updates[i].dims == updates[0].dims,
           "its operands differ in size");
  }
  std::vector<ElementType> types = types_of(results);
  for (const Tensor& update : updates) types.push_back(update.type);
  call.formula().require(types, types_of(results));
  types.resize(count);
  expect(std::ranges::equal(types, types_of(updates), {}, storage_of, storage_of),
         "its updates have other types");
  const Dims spanned =
      other_axes(results[0].rank(), concatenated({integers(self, "inserted_window_dims"),
                                                  integers(self, "input_batching_dims")}));
  const Dims spans = picked(call.operands.back().dims, window_axes);
  expect(spanned.size() == spans.size(), "its window has the wrong number of dimensions");
  if (results[0].elements() == 0) return call.result(std::move(results));
  Dims sizes(results[0].rank(), 1);
  for (std::size_t i = 0; i < spans.size(); ++i) sizes[spanned[i]] = spans[i];
  const Starts starts(
      self,
      {"scatter_dims_to_operand_dims", "input_batching_dims", "scatter_indices_batching_dims"},
      call.operands[count], results[0], sizes);
  expect(updates[0].dims == concatenated({starts.batch, spans}),
         "its updates and indices differ in size");
  const Walk window(sizes, results[0].strides);
  Formula::Runner runner(call.formula(), std::min(window.size(), formula_lanes));
  for (Count position = 0; position < starts.size(); ++position) {
    const auto [offset, inside] = starts.at(position);
    for (Count first = 0; inside && first < window.size(); first += formula_lanes) {
      const Count n = std::min(formula_lanes, window.size() - first);
      for (std::size_t i = 0; i < count; ++i) {
        runner.out[i] = runner.scratch(i);
        window.read(results[i].at(offset), stored_bytes(types[i]), first, n, runner.out[i]);
        runner.in[count + i] = updates[i].at(position * window.size() + first);
      }
      runner.run(n);
      for (std::size_t i = 0; i < count; ++i) {
        window.write(results[i].at(offset), stored_bytes(types[i]), first, n, runner.out[i]);
      }
    }
  }
  return call.result(std::move(results));
}

Tensor sort(Call& call) {
  const Dims order = rows_along(
      call.operands[0], integer(call.instruction, "dimensions", call.operands[0].rank() - 1));
  std::vector<Tensor> rows, results;
  std::vector<ElementType> pairs;
  for (const Tensor& operand : call.operands) {
    expect(operand.dims == call.operands[0].dims, "its operands differ in size");
    rows.push_back(dense(transposed(operand, order)));
    results.push_back(allocate(operand.type, rows[0].dims));
    pairs.insert(pairs.end(), 2, operand.type);
  }
  call.formula().require(pairs, {ElementType::pred});
  const Count length = std::max<Count>(rows[0].dims.back(), 1);
  for_pieces(rows[0].elements() / length, formula_lanes / length, [&](Count first, Count count) {
    Formula::Runner runner(call.formula(), 1);
    Count less = 0;
    runner.out[0] = reinterpret_cast<std::byte*>(&less);
    for (Count start = first * length; start < (first + count) * length; start += length) {
      Dims positions = counting(length);
      std::stable_sort(positions.begin(), positions.end(), [&](Count a, Count b) {
        for (std::size_t i = 0; i < rows.size(); ++i) {
          runner.in[2 * i] = rows[i].at(start + a);
          runner.in[2 * i + 1] = rows[i].at(start + b);
        }
        runner.run(1);
        return less != 0;
      });
      for (std::size_t i = 0; i < rows.size(); ++i)
        pick_row(results[i], start, rows[i], start, positions);
    }
  });
  for (Tensor& result : results) result = transposed(std::move(result), inverse(order));
  return call.result(std::move(results));
}

Tensor top_k(Call& call) {
  expect(call.operands.size() == 1 && call.operands[0].rank() > 0 && call.shape().rank() > 0,
         "it needs one array");
  const Tensor rows = dense(call.operands[0]);
  const Count length = rows.dims.back(), k = call.shape().dims.back();
  expect(k <= length && storage_of(rows.type) != Storage::complex, "k is larger than its operand");
  const bool largest = word(call.instruction, "largest") != "false";
  Dims dims = rows.dims;
  dims.back() = k;
  const Tensor values = allocate(rows.type, dims), indices = allocate(ElementType::s32, dims);
  for_pieces(k == 0 ? 0 : rows.elements() / length, formula_lanes / (length + 1),
             [&](Count first, Count count) {
               std::vector<std::pair<Count, Count>> keyed(length);
               for (Count row = first; row < first + count; ++row) {
                 for (Count i = 0; i < length; ++i)
                   keyed[i] = {sort_key(rows, row * length + i) ^ (largest ? -1 : 0), i};
                 std::partial_sort(keyed.begin(), keyed.begin() + k, keyed.end());
                 const std::span<Count> best(indices.data<Count>() + row * k, k);
                 for (Count i = 0; i < k; ++i) best[i] = keyed[i].second;
                 pick_row(values, row * k, rows, row * length, best);
               }
             });
  return tuple_of({values, indices});
}

}  // namespace flopcast
