#include "flopcast/serving/step_work.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "flopcast/device/power.hpp"
#include "flopcast/device/resources.hpp"

namespace flopcast {
namespace {

constexpr unsigned line_bits = 2, plane_bits = 1;  // Four grid points an octave, and two.
constexpr std::size_t line_points = 128, plane_points = 64;
constexpr double largest_size = 1 << 30;

double real(Count count) { return static_cast<double>(count); }

// The grid points on either side of a size: the whole numbers with `bits` + 1 significant bits.
struct Between {
  std::size_t index;
  Count low, high;
  double weight;  // Of the higher.
};

Between between(double size, unsigned bits) {
  size = std::clamp(size, 1.0, largest_size);
  const auto whole = static_cast<std::uint64_t>(size);
  const auto shift = std::max<std::uint64_t>(std::bit_width(whole), bits + 1) - bits - 1;
  const auto low = static_cast<Count>(whole >> shift << shift), gap = Count{1} << shift;
  return {(shift << bits) + (whole >> shift), low, low + gap, (size - real(low)) / real(gap)};
}

double bucket(double size, Count smallest) {
  const auto whole = static_cast<std::uint64_t>(std::ceil(size));
  return real(std::max(smallest, static_cast<Count>(std::bit_ceil(whole))));
}

Machine machine_of(const Replica& replica, const Calibration& calibration) {
  return {
      Device(*replica.chip, calibration),
      Fabric(*replica.chip, calibration,
             {.chips = replica.chips(), .scale_out = replica.scale_out, .engine_kernels = true})};
}

Format arithmetic_of(const Kernel& kernel) {
  if (const auto* matmul = std::get_if<Matmul>(&kernel)) return matmul->activations;
  const auto* attention = std::get_if<Attention>(&kernel);
  return attention != nullptr ? attention->format : Format::bf16;
}

Activity activity_of(const Kernel& kernel, const Resources& device) {
  if (std::holds_alternative<Collective>(kernel)) return {};
  const Work done = work(kernel);
  return {Flops(done.matrix_flops) / device.peak(arithmetic_of(kernel)),
          Flops(done.vector_operations) / device.vector_rate,
          Bytes(done.bytes_read + done.bytes_written) / device.bandwidth};
}

// Arithmetic and transfers overlap, so most of the time is the slower one's.
double memory_share(const Activity& activity) {
  const double against = activity.matrix / activity.memory;
  return 1 / (1 + against * against);
}

void add_time(StepWork& total, const Op& op, const KernelCost& cost, const Activity& activity,
              double copies, bool decoding) {
  const double floor = copies * std::max(activity.matrix, activity.memory).value();
  const double start = copies * std::min(cost.latency, cost.time).value();
  const double rest = copies * cost.time.value() - start;
  if (std::holds_alternative<Collective>(op.kernel)) {
    total[Part::exchange_starts] += start;
    total[Part::exchanges] += rest;
  } else if (std::holds_alternative<Matmul>(op.kernel)) {
    total[Part::starts] += start;
    const double reading = memory_share(activity);
    total[op.routed ? Part::expert_floor : Part::weight_floor] += floor * reading;
    if (op.routed) total[Part::arithmetic_floor] += floor * (1 - reading);
    total[op.routed ? Part::expert_reads : Part::weight_reads] += rest * reading;
    total[op.routed ? Part::expert_matmuls : Part::matmuls] += rest * (1 - reading);
  } else if (std::holds_alternative<Scan>(op.kernel)) {
    total[Part::attention_starts] += start;
    total[Part::recurrence] += rest;
  } else if (op.role == Role::attention) {
    total[Part::attention_starts] += start;
    total[decoding ? Part::cache_floor : Part::arithmetic_floor] += floor;
    total[decoding ? Part::decode_attention : Part::prompt_attention] += rest;
  } else {
    total[Part::starts] += start;
    total[op.role == Role::permute ? Part::permutes
          : op.role == Role::loss  ? Part::sampling
                                   : Part::passes] += rest;
  }
}

// Many short prompts, or a chunk of a long one, whose queries attend `reach` positions on average.
Sequences prompts_of(Count tokens, Count reach) {
  const Count prompts = std::max<Count>(1, tokens / (2 * reach)),
              length = ceil_div(tokens, prompts);
  return {prompts, length, std::max(length, reach + length / 2)};
}

}  // namespace

bool is_graph(const Engine& engine, const EngineStep& step) {
  return engine.graph_tokens == 0 || (step.tokens <= real(engine.graph_tokens) &&
                                      (engine.graphs_prompts || step.prompt_tokens == 0));
}

// vLLM captures graphs for 1, 2 and 4 tokens, then eights to 256, then sixteens.
double padded_tokens(const Engine& engine, const EngineStep& step, double tokens) {
  if (engine.smallest_bucket > 0) return bucket(tokens, engine.smallest_bucket);
  if (engine.graph_tokens == 0 || !is_graph(engine, step)) return tokens;
  if (tokens <= 8) return bucket(tokens, 1);
  const double multiple = tokens <= 256 ? 8 : 16;
  return std::ceil(tokens / multiple) * multiple;
}

StepKernels::StepKernels(const Architecture& model, const Replica& replica,
                         const Calibration& calibration, double routing_skew)
    : model_(&model),
      replica_(replica),
      pass_{Phase::decode, sharding_of(replica.layout), replica.precision, routing_skew},
      machine_(machine_of(replica, calibration)),
      has_experts_(routed_experts(model) > 0),
      nodes_(1) {
  if (!replica.engine->block_scales) pass_.precision.scaling = Scaling::tensor;
  if (replica.speculation.draft_tokens == 0) return;
  draft_model_ = std::make_shared<Architecture>(drafter(model, replica.speculation));
  Replica drafting = replica;
  drafting.speculation = {};
  drafting.layout.pp = 1;
  draft_ = std::make_unique<StepKernels>(*draft_model_, drafting, calibration, routing_skew);
}

void StepKernels::add_ops(StepWork& total, Ops ops, double copies, Table table) const {
  const Resources device(*replica_.chip);
  for (Op& op : ops) {
    if (op.routed != (table == Table::routed_tokens)) continue;
    // Engines narrow an input with scales from the checkpoint, in one pass.
    if (auto* matmul = std::get_if<Matmul>(&op.kernel);
        matmul != nullptr && matmul->quantises_input) {
      matmul->quantises_input = false;
      const Count elements = product(matmul->batch, matmul->m, matmul->k);
      const Stream narrowing{bytes_of(elements, Format::bf16),
                             bytes_of(elements, matmul->activations), elements};
      total[Part::starts] += copies * machine_.cost(narrowing).time.value();
      total[Part::kernels] += copies;
    }
    if (auto* attention = std::get_if<Attention>(&op.kernel))
      attention->paged &= replica_.engine->paged;
    const Activity activity = activity_of(op.kernel, device);
    add_time(total, op, machine_.cost(op.kernel), activity, copies, table == Table::decode_mixing);
    total[Part::kernels] += copies;
    total[Part::matrix_busy] += copies * activity.matrix.value();
    total[Part::vector_busy] += copies * activity.vector.value();
    total[Part::memory_busy] += copies * activity.memory.value();
  }
}

// A batch passes through every stage, and each takes as long as the fullest.
StepWork StepKernels::price(Table table, Count size, Count length) const {
  const Architecture& model = *model_;
  const ReplicaLayout& layout = replica_.layout;
  const double evened = ratio(round_up(depth(model), layout.pp), depth(model));
  Pass pass = pass_;
  if (table == Table::prompt_tokens || table == Table::prompt_mixing) pass.phase = Phase::prefill;
  StepWork total;
  if (table == Table::head) {
    add_ops(total, head_ops(model, pass, size), 1, table);
    return total;
  }
  const Count verified = replica_.speculation.draft_tokens + 1;
  for (const Layer& layer : model.layers) {
    Ops ops = table == Table::decode_mixing
                  ? mixing_ops(model, layer, pass, {size, verified, length + verified})
              : table == Table::prompt_mixing
                  ? mixing_ops(model, layer, pass, prompts_of(size, length))
                  : token_ops(model, layer, pass, size);
    add_ops(total, std::move(ops), evened * real(layer.count), table);
  }
  if (table != Table::decode_tokens && table != Table::prompt_tokens) return total;
  add_ops(total, embedding_ops(model, pass, size), 1, table);
  if (layout.pp > 1) {
    const Count bytes = bytes_of(product(size, model.hidden), pass.precision.base);
    const Collective send{CollectiveOp::send, ceil_div(bytes, layout.tp), layout.pp,
                          layout.tp * layout.dp};
    add_ops(total, {{Role::tensor_exchange, send}}, real(layout.pp - 1), table);
  }
  return total;
}

const StepWork& StepKernels::node(Table table, std::size_t slot, Count size, Count length) {
  auto& slots = slots_[static_cast<std::size_t>(table)];
  if (slots.empty())
    slots.resize(table < Table::decode_mixing ? line_points : plane_points * plane_points);
  if (slots[slot] == 0) {
    nodes_.push_back(price(table, size, length));
    slots[slot] = static_cast<std::uint16_t>(nodes_.size() - 1);
  }
  return nodes_[slots[slot]];
}

void StepKernels::add_line(StepWork& total, Table table, double size, double times) {
  const Between at = between(size, line_bits);
  total.add(node(table, at.index, at.low, 0), times * (1 - at.weight));
  if (at.weight > 0) total.add(node(table, at.index + 1, at.high, 0), times * at.weight);
}

void StepKernels::add_plane(StepWork& total, Table table, double size, double length) {
  const Between x = between(size, plane_bits), y = between(length, plane_bits);
  const auto add_row = [&](std::size_t index, Count count, double times) {
    const std::size_t slot = index * plane_points + y.index;
    total.add(node(table, slot, count, y.low), times * (1 - y.weight));
    if (y.weight > 0) total.add(node(table, slot + 1, count, y.high), times * y.weight);
  };
  add_row(x.index, x.low, 1 - x.weight);
  if (x.weight > 0) add_row(x.index + 1, x.high, x.weight);
}

// Experts get the tokens of all attention ranks. Padding is routed like any token, but being all
// alike it touches few experts.
void StepKernels::add_experts(StepWork& total, const EngineStep& step, double padded) {
  const ReplicaLayout& layout = replica_.layout;
  const Engine& engine = *replica_.engine;
  const double mean = engine.routes_padding ? padded
                      : layout.dp > 1       ? step.group_tokens / real(layout.dp * layout.pp)
                                            : step.tokens;
  const bool alike = engine.smallest_bucket > 0 || is_graph(engine, step);
  StepWork experts;
  const double padding = alike ? std::max(0.0, padded - mean) : 0;
  add_line(experts, Table::routed_tokens, mean + std::min(1.0, padding / real(layout.dp)));
  if (padding > 1) {
    constexpr double many = 8192;  // Tokens enough that each further one costs only its rows.
    add_line(experts, Table::routed_tokens, 2 * many, padding / many);
    add_line(experts, Table::routed_tokens, many, -padding / many);
  }
  if (engine.permutes_all_tokens) experts[Part::permutes] *= real(layout.ep);
  total.add(experts, 1);
}

StepWork StepKernels::work(const EngineStep& step) {
  const Engine& engine = *replica_.engine;
  const double tokens = padded_tokens(engine, step, step.tokens);
  const double drafts = real(replica_.speculation.draft_tokens);
  StepWork total;
  add_line(total, step.prompt_tokens > 0 ? Table::prompt_tokens : Table::decode_tokens, tokens);
  if (has_experts_) add_experts(total, step, tokens);
  add_line(total, Table::head, padded_tokens(engine, step, step.samples + drafts * step.decodes));
  if (step.decodes > 0) add_plane(total, Table::decode_mixing, step.decodes, step.context);
  if (step.prompt_tokens > 0) {
    add_plane(total, Table::prompt_mixing, step.prompt_tokens, step.prompt_reach);
  }
  if (!draft_) return total;
  // The drafter follows the step's tokens once, then runs alone for each further draft.
  total.add(draft_->work(step), 1);
  if (step.decodes > 0 && drafts > 1) {
    const double ranks = real(replica_.layout.dp);
    total.add(draft_->work({step.decodes, ranks * step.decodes, step.decodes, step.context, 0, 0,
                            step.decodes}),
              drafts - 1);
  }
  return total;
}

}  // namespace flopcast
