#include "flopcast/training/passes.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "flopcast/core/error.hpp"
#include "flopcast/model/ops.hpp"

namespace flopcast::training {
namespace {

// Assumed: with a balancing loss the busiest of 128 experts gets about 1.5 times the mean load.
constexpr double trained_routing_skew = 0.1;

Sharding sharding_of(const Job& job, const Layout& layout) {
  const Axis tensor{layout.tp, 1};
  return {.tensor = tensor,
          .context = {layout.cp, layout.tp},
          .expert = {layout.ep, 1},
          .expert_tensor = layout.ep > 1 ? Axis{} : tensor,
          .sequence_parallel = job.recipe.sequence_parallel};
}

Matmul input_gradient(Matmul forward) {
  std::swap(forward.n, forward.k);
  return forward;
}

// Each expert sums over its own rows.
Matmul weight_gradient(const Matmul& forward) {
  Matmul gradient = forward;
  gradient.batch = forward.batch * forward.groups;
  gradient.groups = 1;
  gradient.m = forward.k;
  gradient.k = ceil_div(forward.m, forward.groups);
  return gradient;
}

CollectiveOp transposed(CollectiveOp op) {
  if (op == CollectiveOp::all_gather) return CollectiveOp::reduce_scatter;
  return op == CollectiveOp::reduce_scatter ? CollectiveOp::all_gather : op;
}

// Adds ops to a section, with their gradients.
class Differentiator {
 public:
  Differentiator(const Job& job, PassesCache& device, Section& section, Count copies,
                 const Layer* layer = nullptr)
      : job_(job),
        device_(device),
        section_(section),
        layer_(layer),
        times_(static_cast<double>(copies)) {}

  void add(const Ops& ops) {
    for (const Op& op : ops) {
      const auto parameters = times_ * static_cast<double>(op.parameters);
      (op.routed ? section_.routed_parameters : section_.dense_parameters) += parameters;
      section_.kept += times_ * Bytes(op.kept_bytes);
      note_size(op);
      std::visit([&](const auto& kernel) { derive(op, slot_of(op), kernel); }, op.kernel);
      if (op.role == Role::out || op.role == Role::mlp_out) last_result_ = slot_of(op);
    }
  }

 private:
  Slot slot_of(const Op& op) const {
    if (layer_ == nullptr) return Slot::glue;
    switch (op.role) {
      case Role::qkv: return Slot::qkv;
      case Role::attention:
      case Role::context_exchange: return Slot::context;
      case Role::out:
        return layer_->parallel && !layer_->norm_after_mixer ? Slot::unused_out : Slot::out;
      case Role::mlp_in: return Slot::mlp_in;
      // A router's weight, like a norm, needs the result that it scales.
      case Role::mlp_out:
        return op.routed || layer_->norm_after_mlp ? Slot::mlp_out : Slot::unused_mlp_out;
      default: return Slot::glue;
    }
  }

  void note_size(const Op& op) {
    const Bytes result = times_ * Bytes(op.output_bytes);
    if (op.role == Role::mlp_in) section_.sizes[Tensor::mlp_in] += result;
    if (op.role == Role::mlp_out && op.routed) section_.sizes[Tensor::mlp_out] += result;
    if (op.role != Role::attention || op.kept_bytes == 0) return;
    section_.sizes[Tensor::context] += result;
    section_.sizes[Tensor::qkv] += std::max(Bytes{}, times_ * Bytes(op.kept_bytes) - result);
  }

  void run(Slot slot, Effort effort, const Kernel& kernel, double repeats = 1) {
    const KernelCost cost = device_.cost(kernel);
    Tally& tally = section_.work[slot];
    tally.time[effort] += times_ * repeats * cost.time;
    tally.energy += times_ * repeats * cost.energy;
    tally.kernels += times_ * repeats;
    if (effort == Effort::experts) tally.expert_matmuls += times_ * repeats;
  }

  // Narrowing writes a tensor twice, once transposed for the other matmul that reads it.
  void narrow(const Op& op, Slot slot, Count elements, Format format) {
    run(slot, op.routed ? Effort::routing : Effort::casts,
        Stream{bytes_of(elements, Format::bf16), 2 * bytes_of(elements, format), 2 * elements});
  }

  void derive(const Op& op, Slot slot, Matmul matmul) {
    const bool narrowed = bits(matmul.activations) < 16;
    const Effort dense = narrowed ? Effort::narrow_matmul : Effort::matmul;
    const Effort effort = op.routed ? Effort::experts : dense;
    if (op.routed && dispatches_by_matmul()) {
      matmul.batch = std::exchange(matmul.groups, 1);
      matmul.m = ceil_div(matmul.m, matmul.batch);
      matmul.routed = false;
    }
    matmul.quantises_input = false;
    if (narrowed) {
      narrow(op, slot, product(matmul.batch, matmul.m, matmul.k), matmul.activations);
      narrow(op, Slot::backward, product(matmul.batch, matmul.m, matmul.n), matmul.activations);
    }
    run(slot, effort, matmul);
    run(Slot::backward, effort, input_gradient(matmul));
    if (op.routed && layer_->experts.each.bias) {
      // A grouped matmul has no epilogue: its bias is added, and that gradient summed, in passes.
      run(slot, Effort::routing, Stream{op.output_bytes, op.output_bytes, op.output_bytes});
      run(Slot::backward, Effort::routing, Stream{op.output_bytes, 0, op.output_bytes});
    }
    if (job_.method == Method::full) {
      const Count weights = bytes_of(op.parameters, matmul.output);
      run(Slot::backward, effort, weight_gradient(matmul));
      run(Slot::backward, Effort::weight_passes, Stream{weights, weights, op.parameters});
      return;
    }
    if (layer_ == nullptr || op.role == Role::router) return;
    if (!op.routed) add_adapter(slot, matmul);
    if (job_.method == Method::qlora) {
      const Stream widen{bytes_of(op.parameters, Format::int4),
                         bytes_of(op.parameters, Format::bf16), 4 * op.parameters};
      run(slot, Effort::casts, widen);
      run(Slot::backward, Effort::casts, widen);
    }
  }

  void add_adapter(Slot slot, const Matmul& frozen) {
    const Count rank = job_.adapter_rank;
    const Format base = frozen.output;
    const Matmul down{frozen.batch, frozen.m, rank, frozen.k, base, base, base};
    const Matmul up{frozen.batch, frozen.m, frozen.n, rank, base, base, base};
    for (const Matmul& half : {down, up}) {
      run(slot, Effort::matmul, half);
      run(Slot::backward, Effort::matmul, input_gradient(half));
      run(Slot::backward, Effort::matmul, weight_gradient(half));
    }
    const Count result = bytes_of(product(frozen.batch, frozen.m, frozen.n), base);
    const Count input = bytes_of(product(frozen.batch, frozen.m, frozen.k), base);
    run(slot, Effort::streaming, Stream{2 * result, result, result});
    run(Slot::backward, Effort::streaming, Stream{2 * input, input, input});
    section_.adapter_parameters +=
        times_ * static_cast<double>(product(frozen.batch, rank, frozen.n + frozen.k));
  }

  void derive(const Op& /*op*/, Slot slot, Attention attention) {
    if (!job_.recipe.fused_attention) return add_unfused(slot, attention);
    Effort effort = attention.qk_dim > 128 ? Effort::wide_attention : Effort::attention;
    if (attention.qk_dim <= 64) effort = Effort::narrow_attention;
    run(slot, effort, attention);
    attention.backward = true;
    run(Slot::backward, effort, attention);
  }

  // Two batched matmuls over every pair, masked or not, with the scores in memory between them.
  void add_unfused(Slot slot, const Attention& a) {
    const Count heads = product(a.batch, a.heads), pairs = product(heads, a.q_len, a.kv_len);
    const Count scores = bytes_of(pairs, a.format);
    for (const Matmul& matmul :
         {Matmul{heads, a.q_len, a.kv_len, a.qk_dim, a.format, a.format, a.format},
          Matmul{heads, a.q_len, a.v_dim, a.kv_len, a.format, a.format, a.format}}) {
      run(slot, Effort::matmul, matmul);
      run(Slot::backward, Effort::matmul, input_gradient(matmul));
      run(Slot::backward, Effort::matmul, weight_gradient(matmul));
    }
    run(slot, Effort::streaming, Stream{scores, scores, 5 * pairs});
    run(Slot::backward, Effort::streaming, Stream{2 * scores, scores, 5 * pairs});
    section_.scores += times_ * Bytes(scores);
    section_.kept += times_ * Bytes(scores);
  }

  void derive(const Op& /*op*/, Slot slot, Scan scan) {
    run(slot, Effort::attention, scan);
    scan.backward = true;
    run(Slot::backward, Effort::attention, scan);
  }

  // The gradient reads the result's gradient and the kept input, and writes the input's gradient.
  void derive(const Op& op, Slot slot, const Stream& stream) {
    const Effort effort =
        op.routed || op.role == Role::router ? Effort::routing : Effort::streaming;
    run(slot, effort, stream);
    const Stream gradient{sum(stream.bytes_written, op.kept_bytes), stream.bytes_read,
                          2 * stream.operations};
    run(Slot::backward, effort, gradient);
  }

  // On a TPU, experts padded to a capacity are plain batched matmuls, and one-hot matrices move
  // each sequence's tokens to and from them.
  bool dispatches_by_matmul() const {
    return job_.recipe.capacity_factor > 0 && device_.chip().kind == ChipKind::tpu;
  }

  void derive(const Op& op, Slot slot, Gather gather) {
    if (op.routed && dispatches_by_matmul()) {
      const Matmul move{.m = gather.rows, .n = gather.row_bytes / 2, .k = job_.sequence_length};
      run(slot, Effort::matmul, move);
      run(Slot::backward, Effort::matmul, move, gather.scatter ? 2 : 1);
      return;
    }
    const Effort effort = op.routed ? Effort::routing : Effort::streaming;
    run(slot, effort, gather);
    gather.scatter = !gather.scatter;
    if (op.routed || job_.method == Method::full) run(Slot::backward, effort, gather);
  }

  // An exchange that completes a result is skipped with it. What was gathered is not kept, so the
  // backward pass gathers it again.
  void derive(const Op& op, Slot slot, const Collective& forward) {
    const bool gathers = forward.op == CollectiveOp::all_gather;
    Effort effort = Effort::context_exchange;
    if (op.role == Role::tensor_exchange) {
      effort = Effort::tensor_exchange;
      if (!gathers) slot = last_result_;
    } else if (op.role == Role::expert_exchange) {
      effort = Effort::expert_exchange;
      if (last_result_ == Slot::mlp_out) slot = last_result_;
    }
    Collective backward = forward;
    backward.op = transposed(forward.op);
    const Count copies = forward.op == CollectiveOp::all_to_all ? layer_->experts.top_k : 1;
    exchange({forward, effort, copies}, slot);
    exchange({backward, effort, copies}, Slot::backward);
    if (gathers) exchange({forward, effort, copies}, Slot::backward);
  }

  void exchange(const Exchange& wanted, Slot slot) {
    const auto key = [](const Exchange& one) {
      const Collective& c = one.collective;
      return std::tuple(c.op, c.bytes, c.ranks, c.stride, one.effort, one.copies);
    };
    auto& known = section_.exchanges;
    auto found = std::ranges::find(known, key(wanted), key);
    if (found == known.end()) found = known.insert(found, wanted);
    found->times[slot] += times_;
  }

  const Job& job_;
  PassesCache& device_;
  Section& section_;
  const Layer* layer_;
  double times_;
  Slot last_result_ = Slot::glue;
};

// A token crosses the network once for each domain that holds any of its experts, and the links
// inside a domain once for each such rank. Both kinds of link stream at once.
Seconds deduplicated_time(const Exchange& exchange, const Machine& machine) {
  const Collective& all = exchange.collective;
  const auto copies = static_cast<double>(exchange.copies);
  const auto reaching = [&](Count places) {
    const auto n = static_cast<double>(places);
    return static_cast<double>(all.bytes) / copies * n * (1 - std::pow(1 - 1 / n, copies));
  };
  const Count near = std::min(all.ranks, machine.device.chip().interconnect.domain_chips);
  const Count domains = ceil_div(all.ranks, near);
  const Seconds inside =
      machine.fabric.cost({all.op, std::llround(reaching(all.ranks)), near}).time;
  if (domains == 1) return inside;
  const Count leaving = std::llround(reaching(domains) * ratio(domains - 1, domains));
  return std::max(inside, machine.fabric.cost({CollectiveOp::send, leaving, 2, near}).time);
}

Section connected(const Section& section, const Machine& machine, const Stack& stack) {
  Section priced{.work = section.work,
                 .sizes = section.sizes,
                 .kept = section.kept,
                 .scores = section.scores,
                 .dense_parameters = section.dense_parameters,
                 .routed_parameters = section.routed_parameters,
                 .adapter_parameters = section.adapter_parameters};
  for (const Exchange& exchange : section.exchanges) {
    const CollectiveCost cost = exchange.copies > 1 && stack.deduplicates_tokens
                                    ? CollectiveCost{deduplicated_time(exchange, machine)}
                                    : machine.fabric.cost(exchange.collective);
    const bool remote = exchange.effort == Effort::tensor_exchange && cost.scale_out > Seconds{};
    for (std::size_t slot = 0; slot < slot_count; ++slot) {
      Tally& tally = priced.work.at(slot);
      tally.time[remote ? Effort::remote_tensor_exchange : exchange.effort] +=
          exchange.times.at(slot) * cost.time;
      tally.kernels += exchange.times.at(slot);
    }
  }
  return priced;
}

Passes price_passes(const Job& job, const Layout& layout, PassesCache& device) {
  const Architecture& model = *job.model;
  const std::optional<Format> format = precision_on(device.chip(), job.precision);
  if (!format) throw NoAnswer("it has no floating-point matrix units, so it cannot train");
  const Pass pass = pass_of(job, layout, *format);
  const Sequences sequences{layout.micro_batch, job.sequence_length, job.sequence_length};
  const Count tokens = product(layout.micro_batch, ceil_div(job.sequence_length, layout.cp));
  const Count own_tokens = job.recipe.sequence_parallel ? ceil_div(tokens, layout.tp) : tokens;
  const Bytes hidden(bytes_of(product(own_tokens, model.hidden), pass.precision.base));

  Passes passes{.depth = 0,
                .logits = ratio(product(tokens, model.vocabulary), layout.tp),
                .boundary = hidden * static_cast<double>(model.residual_streams),
                .precision = *format};
  Section& layers = passes.layers;
  const auto add_layer = [&](const Layer& layer) {
    const auto copies = static_cast<double>(layer.count);
    const double parameters_before = layers.parameters();
    const Bytes kept_before = layers.kept;
    Differentiator differentiator(job, device, layers, layer.count, &layer);
    differentiator.add(token_ops(model, layer, pass, tokens));
    differentiator.add(mixing_ops(model, layer, pass, sequences));
    layers.sizes[Tensor::input] += copies * passes.boundary;
    // A result that no gradient needs is not kept, whatever the policy names.
    if (!layer.parallel || layer.norm_after_mixer) layers.sizes[Tensor::out] += copies * hidden;
    if (layer.norm_after_mlp) layers.sizes[Tensor::mlp_out] += copies * hidden;
    passes.depth += layer.count;
    passes.largest_layer_parameters = std::max(passes.largest_layer_parameters,
                                               (layers.parameters() - parameters_before) / copies);
    passes.largest_layer_kept =
        std::max(passes.largest_layer_kept, (layers.kept - kept_before) / copies);
  };
  std::ranges::for_each(model.layers, add_layer);
  if (job.method == Method::full) std::ranges::for_each(model.prediction_layers, add_layer);

  // Every prediction layer runs the one head again.
  const Count heads = 1 + passes.depth - depth(model);
  Differentiator(job, device, passes.embedding, 1).add(embedding_ops(model, pass, tokens));
  Differentiator(job, device, passes.head, heads).add(head_ops(model, pass, tokens));
  passes.head.dense_parameters /= static_cast<double>(heads);
  return passes;
}

}  // namespace

Pass pass_of(const Job& job, const Layout& layout, Format format) {
  const Format base = bits(format) < 16 ? Format::bf16 : format;
  const Format attention = job.recipe.fp8_attention ? Format::fp8 : base;
  return {.sharding = sharding_of(job, layout),
          .precision = {base, format, format, format, format, attention, base},
          .routing_skew = job.recipe.balanced_routing ? 0 : trained_routing_skew,
          .capacity_factor = job.recipe.capacity_factor};
}

bool divides(const Job& job, const Layout& layout) {
  const bool experts_exist = layout.ep == 1 || routed_experts(*job.model) > 0;
  return experts_exist && job.sequence_length % layout.cp == 0 &&
         can_shard(*job.model, sharding_of(job, layout));
}

const Passes& PassesCache::of(const Layout& layout) {
  const std::array key{layout.tp, layout.cp, layout.ep, layout.micro_batch};
  auto found = passes_.find(key);
  if (found == passes_.end()) found = passes_.emplace(key, price_passes(job_, layout, *this)).first;
  return found->second;
}

KernelCost PassesCache::cost(const Kernel& kernel) {
  const auto* matmul = std::get_if<Matmul>(&kernel);
  if (matmul == nullptr) return device_.cost(kernel);
  const Count kind = 2 * bits(matmul->activations) + (matmul->routed ? 1 : 0);
  const auto [known, is_new] =
      matmuls_.try_emplace({matmul->m, matmul->n, matmul->k, matmul->batch, matmul->groups, kind});
  if (is_new) known->second = device_.cost(kernel);
  return known->second;
}

Passes connected(const Passes& passes, const Machine& machine, const Stack& stack) {
  return {connected(passes.layers, machine, stack),
          connected(passes.embedding, machine, stack),
          connected(passes.head, machine, stack),
          passes.depth,
          passes.logits,
          passes.largest_layer_parameters,
          passes.largest_layer_kept,
          passes.boundary,
          passes.precision};
}

}  // namespace flopcast::training
