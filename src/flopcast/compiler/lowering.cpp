#include "flopcast/compiler/lowering.hpp"

#include <algorithm>
#include <bit>

#include "flopcast/compiler/custom_calls.hpp"
#include "flopcast/compiler/layout.hpp"
#include "flopcast/compiler/library.hpp"
#include "flopcast/compiler/loops.hpp"
#include "flopcast/compiler/source.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {
namespace {

// Vector operations an element: a special-function unit runs at a quarter of the rate, and a
// counter-based generator takes ten rounds for four numbers.
constexpr Count transcendental_operations = 4, random_operations = 16;

// Without a compiler, any kernel but a plain pass works out each element's address by dividing its
// index by sizes that it learns only when it runs. An estimate, which the fit scales.
constexpr Count addressing_operations = 50;

// PyTorch pools on a CPU in scalar code, measured at 3.5 ns a tap: this many vector operations.
constexpr Count scalar_pooling_operations = 32;

Count window_size(const Instruction& instruction) {
  Count size = 1;
  for (const WindowDim& dim : window_dims(instruction)) size = product(size, dim.size);
  return size;
}

Count vector_operations(const Computation& graph, const Instruction& instruction) {
  using enum Opcode;
  const auto elements = [&](std::size_t i) {
    return graph.operand_shape(instruction, i).elements();
  };
  const Count results = instruction.shape.elements();
  switch (instruction.opcode) {
    case copy: return 0;
    case rng: return product(results, random_operations);
    case reduce: return product(elements(0), instruction.operands.size() / 2);
    case reduce_window: {
      // A window as long as its axis is a running sum, which compilers turn into a tree.
      const auto taps = static_cast<std::uint64_t>(window_size(instruction));
      const bool scans = taps > 64 && results >= elements(0);
      return product(results, scans ? std::bit_width(taps) : taps);
    }
    case select_and_scatter: return product(2, elements(1), window_size(instruction));
    case batch_norm_inference:
    case batch_norm_training:
    case batch_norm_grad: return product(4, elements(0));
    default: break;
  }
  if (!is_elementwise(instruction.opcode) && !is_special_function(instruction)) return 0;
  const bool cheap = op_class(instruction.opcode) == OpClass::elementwise;
  return product(results, cheap ? 1 : transcendental_operations);
}

class Lowering {
 public:
  Lowering(const Module& module, Id computation, const Target& target, Fused& fused)
      : module_(module),
        graph_(module.computations[computation]),
        target_(target),
        fused_(fused),
        step_of_(graph_.size()),
        counted_(graph_.size()),
        donated_(computation == module.entry ? donated(module)
                                             : std::vector(graph_.parameters.size(), true)) {
    for (Id position = 0; position < fused.steps.size(); ++position) {
      for (const Id id : fused.steps[position].instructions) step_of_[id] = position;
    }
  }

  void lower(Step& step) {
    const Instruction& anchor = graph_[step.anchor];
    switch (step.kind) {
      case StepKind::free:
      case StepKind::branch: return;
      case StepKind::loop: step.trips = trip_count(module_, graph_, anchor); return;
      case StepKind::matmul:
      case StepKind::convolution: return lower_matrix(step);
      case StepKind::attention: return lower_attention(step);
      case StepKind::collective: return lower_collective(step);
      case StepKind::library:
      case StepKind::unknown:
        step.launches = library_launches(graph_, anchor, traffic(step), in_place(anchor));
        return;
      default: return lower_stream(step);
    }
  }

 private:
  Count bytes(Id id) const { return stored_bytes(graph_[id].shape, *target_.chip); }

  // Whether its first operand is a buffer that it may overwrite.
  bool in_place(const Instruction& update) const {
    if (update.operands.empty() || fused_.flow.inlined[update.operands[0]]) return false;
    const Instruction& buffer = graph_[update.operands[0]];
    return buffer.opcode != Opcode::parameter || donated_[static_cast<std::size_t>(buffer.index)];
  }

  bool updates_in_place(Id id) const {
    return graph_[id].opcode == Opcode::dynamic_update_slice && in_place(graph_[id]);
  }

  std::vector<Read> outside_reads(const Step& step) const {
    std::vector<Read> reads;
    for (const Id id : step.instructions) {
      if (fused_.flow.inlined[id]) continue;
      for (const Read& read : fused_.flow.reads[id]) {
        const bool untouched = updates_in_place(id) && read.window == graph_[id].operands[0];
        if (step_of_[read.source] != step_of_[id] && !untouched) reads.push_back(read);
      }
    }
    merge_reads(reads);
    return reads;
  }

  // Inlined work is counted once, for the first step that needs it.
  Count operations(const Step& step) {
    Count total = 0;
    for (std::vector<Id> pending = step.instructions; !pending.empty();) {
      const Id id = pending.back();
      pending.pop_back();
      if (counted_[id]) continue;
      counted_[id] = true;
      total = sum(total, vector_operations(graph_, graph_[id]));
      for (const Id operand : graph_[id].operands) {
        if (fused_.flow.inlined[operand]) pending.push_back(operand);
      }
    }
    return total;
  }

  Stream traffic(const Step& step) {
    Stream stream{.operations = operations(step)};
    const std::vector<Read> reads = outside_reads(step);
    for (auto read = reads.begin(); read != reads.end();) {
      const Id source = read->source;
      Count elements = 0;
      for (; read != reads.end() && read->source == source; ++read) {
        elements = sum(elements, read->elements);
      }
      const Shape& shape = graph_[source].shape;
      const Count part = elements < shape.elements()
                             ? ceil_div(product(elements, bits(shape.type)), 8)
                             : bytes(source);
      stream.bytes_read = sum(stream.bytes_read, part);
    }
    for (const Id id : step.instructions) {
      if (!fused_.written[id]) continue;
      const Id written = updates_in_place(id) ? graph_[id].operands[1] : id;
      stream.bytes_written = sum(stream.bytes_written, bytes(written));
    }
    return stream;
  }

  Routine streaming_routine(const Step& step) const {
    if (step.kind == StepKind::norm) return Routine::norm;
    const Opcode anchor = graph_[step.anchor].opcode;
    if (anchor == Opcode::reduce_window || anchor == Opcode::select_and_scatter)
      return Routine::pooling;
    if (step.kind == StepKind::reduction) return Routine::reduction;
    const Count elements = graph_[step.anchor].shape.elements();
    const bool generic =
        !target_.stack->fuses && !contains(graph_[step.anchor].origin.op_type, "batch_norm");
    const bool shuffles =
        anchor == Opcode::copy || op_class(anchor) == OpClass::movement ||
        std::ranges::any_of(outside_reads(step), [&](const Read& read) {
          const bool strided =
              read.window != read.source || (read.elements > 1 && read.elements < elements);
          return (read.transposed && 2 * read.elements > elements) || (generic && strided);
        });
    return shuffles ? Routine::shuffle : Routine::pointwise;
  }

  // The partitioner writes a reduce-scatter as an all-reduce of which each device keeps its slice.
  void lower_collective(Step& step) {
    Collective kernel = collective_kernel(graph_, graph_[step.anchor], device_count(module_));
    if (users_.empty()) users_ = users_of(graph_);
    const std::vector<Id>& users = users_[step.anchor];
    if (kernel.op == CollectiveOp::all_reduce && users.size() == 1 &&
        graph_[users[0]].opcode == Opcode::dynamic_slice &&
        graph_[users[0]].shape.bytes() == kernel.bytes / kernel.ranks) {
      kernel.op = CollectiveOp::reduce_scatter;
    }
    step.launches = {{kernel, Routine::collective}};
  }

  void lower_stream(Step& step) {
    Stream stream = traffic(step);
    const Routine routine = streaming_routine(step);
    if (!target_.stack->fuses && routine != Routine::pointwise &&
        target_.chip->kind == ChipKind::gpu) {
      const Instruction& anchor = graph_[step.anchor];
      const bool reduces = op_class(anchor.opcode) == OpClass::reduction;
      const Count elements = (reduces ? graph_.operand_shape(anchor, 0) : anchor.shape).elements();
      stream.operations = sum(stream.operations, product(elements, addressing_operations));
    }
    if (!target_.stack->fuses && routine == Routine::pooling &&
        target_.chip->kind == ChipKind::cpu) {
      stream.operations = product(stream.operations, scalar_pooling_operations);
    }
    step.launches = {{stream, routine}};
  }

  // The format that an operand is stored in, where it is widened on its way into the matmul.
  Format stored_format(Id operand, Format arithmetic) const {
    const std::vector<Read>& reads = fused_.flow.reads[operand];
    const Id source = fused_.flow.inlined[operand] && !reads.empty()
                          ? std::ranges::max(reads, {}, &Read::elements).source
                          : operand;
    const ElementType type = graph_[source].shape.type;
    return bits(type) < std::min(bits(arithmetic), 16) ? format_of(type) : arithmetic;
  }

  void set_formats(Matmul& matmul, const Instruction& anchor) const {
    const Shape& result = anchor.shape.parts.empty() ? anchor.shape : anchor.shape.parts[0];
    matmul.activations = arithmetic_format(graph_, anchor, target_);
    matmul.weights = stored_format(anchor.operands[1], matmul.activations);
    matmul.output = format_of(result.type);
    // A precision below 16 bits is for the products with weights.
    if (!target_.precision || bits(*target_.precision) >= 16 || matmul.batch > 1) return;
    matmul.weights = *target_.precision;
    matmul.scaling = target_.scaling;
    matmul.activations = Format::bf16;
    if (*target_.precision == Format::int4 || !target_.chip->has(*target_.precision)) return;
    matmul.quantises_input = bits(graph_.operand_shape(anchor, 0).type) > 8;
    matmul.activations = *target_.precision;
  }

  void lower_matrix(Step& step) {
    const Instruction& anchor = graph_[step.anchor];
    MatrixWork matrix = *matrix_work(graph_, anchor);
    Stream stream = traffic(step);
    Matmul& sizes = matrix.matmul;
    // With one column a group, or nothing to contract, the vector units do the work.
    const bool depthwise = matrix.is_convolution && sizes.batch > 1 && sizes.n <= 2;
    if (depthwise || matrix.flops == 0 || sizes.k == 1 ||
        (sizes.batch > 1 && sizes.m * sizes.n == 1)) {
      stream.operations = sum(stream.operations, matrix.flops / 2);
      step.launches = {{stream, depthwise ? Routine::depthwise_convolution : Routine::pointwise}};
      return;
    }
    set_formats(sizes, anchor);
    if (anchor.shape.type == ElementType::c64 || anchor.shape.type == ElementType::c128) {
      sizes.n *= 2;
      sizes.k *= 2;
    }
    auto [matmul, fill] = arrange(matrix, *target_.chip, sizes.weights == sizes.activations);
    // Where only a narrower copy of the result is kept, that is what is written.
    if (bits(matmul.output) > 16 && stream.bytes_written < work(matmul).bytes_written) {
      matmul.output = Format::bf16;
    }
    const Work least = work(matmul);
    const Count narrowed =
        target_.precision && bits(*target_.precision) < 16
            ? graph_.operand_shape(anchor, 1).bytes() -
                  bytes_of(graph_.operand_shape(anchor, 1).elements(), matmul.weights)
            : 0;
    matmul.fused_bytes = std::max<Count>(sum(stream.bytes_read, stream.bytes_written,
                                             -least.bytes_read, -least.bytes_written, -narrowed),
                                         0);
    step.matrix_fill = fill;
    const Routine convolution =
        sizes.batch > 1 ? Routine::grouped_convolution : Routine::convolution;
    step.launches = {{matmul, matrix.is_convolution ? convolution : Routine::matmul}};
    if (matrix.is_convolution && needs_relayout(module_, anchor, matmul.activations, target_)) {
      for (const Count moved : {stream.bytes_read, stream.bytes_written}) {
        step.launches.push_back({Stream{moved, moved}, Routine::relayout});
      }
    }
  }

  void lower_attention(Step& step) {
    const AttentionMatch& match = fused_.matches[fused_.attention[step.anchor]];
    Attention kernel = match.kernel;
    const Format arithmetic = arithmetic_format(graph_, graph_[match.scores], target_);
    if (kernel.format == Format::fp32) kernel.format = arithmetic;
    // An operator may widen its operands first, which no fused kernel does.
    for (const Read& read : outside_reads(step)) {
      const Shape& shape = graph_[read.source].shape;
      if (!match.is_operator || bits(shape.type) != 16 || !is_float(shape.type)) continue;
      kernel.format = kernel.kv_format = format_of(shape.type);
    }
    if (target_.is_tpu() && target_.chip->array_size > 0) {
      const Count side = target_.chip->array_size;
      step.matrix_fill = ratio(kernel.qk_dim + kernel.v_dim,
                               round_up(kernel.qk_dim, side) + round_up(kernel.v_dim, side));
    }
    step.launches = {{kernel, Routine::attention}};
  }

  const Module& module_;
  const Computation& graph_;
  const Target& target_;
  Fused& fused_;
  Users users_;  // Found when a collective first needs them.
  std::vector<Id> step_of_;
  std::vector<bool> counted_, donated_;
};

}  // namespace

void lower_steps(const Module& module, Id computation, const Target& target, Fused& fused) {
  Lowering lowering(module, computation, target, fused);
  for (Step& step : fused.steps) lowering.lower(step);
}

}  // namespace flopcast
