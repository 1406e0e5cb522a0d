#include "flopcast/compiler/library.hpp"

#include <algorithm>
#include <bit>

#include "flopcast/compiler/custom_calls.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {
namespace {

constexpr Count operations_per_random_word = 60;  // Threefry's 20 rounds make two words.
constexpr Count sorted_on_chip = 4096;            // Longer rows take a pass for each radix digit.
constexpr Count radix_passes = 4;

Count log2_of(Count size) { return Count(std::bit_width(static_cast<std::uint64_t>(size))); }

Count last_dim(const Shape& shape) { return shape.dims.empty() ? 1 : shape.dims.back(); }

Launch pass_with(Stream pass, Count operations, Count passes = 1) {
  return {Stream{product(pass.bytes_read, passes), product(pass.bytes_written, passes),
                 sum(pass.operations, operations)}};
}

// Moves `moved`, whose `window_axes` are the elements that one index reaches.
Gather indexed_rows(const Shape& moved, const Dims& window_axes, bool scatter) {
  Count row = 1;
  for (const Count axis : window_axes) {
    if (axis >= 0 && axis < Count(moved.rank())) row = product(row, moved.dim(axis));
  }
  return {moved.elements() / std::max<Count>(row, 1), ceil_div(product(row, bits(moved.type)), 8),
          scatter};
}

// A gather that reads all of its table anyway is a plain pass.
Launch gather_launch(const Computation& graph, const Instruction& gather, const Stream& pass) {
  if (graph.operand_shape(gather, 0).elements() <= gather.shape.elements()) {
    return {pass, Routine::shuffle};
  }
  return {indexed_rows(gather.shape, integers(gather, "offset_dims"), false), Routine::indexed};
}

std::vector<Launch> scatter_launches(const Computation& graph, const Instruction& scatter,
                                     bool in_place) {
  const Shape& updates = graph.operand_shape(scatter, scatter.operands.size() - 1);
  std::vector<Launch> launches{
      {indexed_rows(updates, integers(scatter, "update_window_dims"), true), Routine::indexed}};
  if (!in_place) {
    const bool fills = graph[scatter.operands[0]].opcode == Opcode::broadcast;
    const Count bytes = scatter.shape.bytes();
    launches.push_back({Stream{fills ? 0 : bytes, bytes}, Routine::pointwise});
  }
  return launches;
}

// A bitonic network: log2(n) stages of up to log2(n) compare-exchanges.
Launch sort_launch(const Computation& graph, const Instruction& sort, const Stream& pass) {
  const Count length = extent(graph.operand_shape(sort, 0), integers(sort, "dimensions"));
  const Count stages = log2_of(length);
  return pass_with(pass, product(sort.shape.elements(), stages, stages + 1) / 2,
                   length > sorted_on_chip ? radix_passes : 1);
}

}  // namespace

std::vector<Launch> library_launches(const Computation& computation, const Instruction& instruction,
                                     const Stream& pass, bool in_place) {
  const Shape& result = instruction.shape;
  const Shape& input =
      instruction.operands.empty() ? result : computation.operand_shape(instruction, 0);
  const Launch top_k = pass_with(pass, product(input.elements(), 4));
  const Launch random_bits =
      pass_with(pass, product(result.bytes() / 4, operations_per_random_word));
  switch (instruction.opcode) {
    case Opcode::gather: return {gather_launch(computation, instruction, pass)};
    case Opcode::scatter: return scatter_launches(computation, instruction, in_place);
    case Opcode::sort: return {sort_launch(computation, instruction, pass)};
    case Opcode::topk: return {top_k};
    case Opcode::rng_bit_generator: return {random_bits};
    case Opcode::fft: {
      const Dims lengths = integers(instruction, "fft_length");
      Count stages = 0;
      for (const Count length : lengths) stages += log2_of(length);
      return {pass_with(pass, product(3, result.elements(), stages),
                        std::max<Count>(std::ssize(lengths), 1))};
    }
    case Opcode::cholesky: return {pass_with(pass, product(input.elements(), last_dim(input)) / 6)};
    case Opcode::triangular_solve:
      return {pass_with(pass, product(result.elements(), last_dim(input)) / 2)};
    case Opcode::map: return {pass_with(pass, result.elements())};
    case Opcode::custom_call:
      if (call_kind(instruction) == CallKind::top_k) return {top_k};
      if (call_kind(instruction) == CallKind::random_bits) return {random_bits};
      return {library_call(computation, instruction).value_or(Launch{pass})};
    default: return {Launch{pass}};
  }
}

Collective collective_kernel(const Computation& computation, const Instruction& collective,
                             Count devices) {
  const auto [ranks, stride] = replica_groups(collective, devices);
  Count held = 0;
  for (const Id operand : collective.operands) held = sum(held, computation[operand].shape.bytes());
  switch (collective.opcode) {
    case Opcode::all_gather: return {CollectiveOp::all_gather, product(held, ranks), ranks, stride};
    case Opcode::all_reduce: return {CollectiveOp::all_reduce, held, ranks, stride};
    case Opcode::reduce_scatter: return {CollectiveOp::reduce_scatter, held, ranks, stride};
    case Opcode::all_to_all: return {CollectiveOp::all_to_all, held, ranks, stride};
    case Opcode::ragged_all_to_all:
      return {CollectiveOp::all_to_all, computation.operand_shape(collective, 0).bytes(), ranks,
              stride};
    default: return {CollectiveOp::send, held, ranks, stride};
  }
}

}  // namespace flopcast
