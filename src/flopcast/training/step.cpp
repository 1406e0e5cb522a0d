#include "flopcast/training/step.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "flopcast/timeline/overlap.hpp"
#include "flopcast/training/memory.hpp"
#include "flopcast/training/state.hpp"

namespace flopcast::training {
namespace {

using Parts = By<Part, Seconds, part_count>;

// Five Newton-Schulz iterations of three matmuls, for each parameter and unit of hidden width.
constexpr double muon_flops = 25;

Seconds total(const Parts& parts) { return std::accumulate(parts.begin(), parts.end(), Seconds{}); }

void add(Parts& parts, const Parts& more, double times) {
  for (std::size_t i = 0; i < part_count; ++i) parts.at(i) += times * more.at(i);
}

// How much of each slot's forward work is done again.
By<Slot, double, slot_count> remade(const Recompute& recompute, const Stack& stack) {
  const auto unless_kept = [&](Tensor tensor) {
    return recompute.saved.has(tensor) || recompute.offloaded.has(tensor)
               ? 0
               : recompute.share_of_layers;
  };
  By<Slot, double, slot_count> again{};
  again[Slot::glue] = recompute.share_of_layers;
  again[Slot::qkv] = unless_kept(Tensor::qkv);
  again[Slot::context] = recompute.attention_only ? 1 : unless_kept(Tensor::context);
  again[Slot::out] = unless_kept(Tensor::out);
  again[Slot::mlp_in] = unless_kept(Tensor::mlp_in);
  again[Slot::mlp_out] = unless_kept(Tensor::mlp_out);
  if (!stack.skips_unused_recompute) {
    again[Slot::unused_out] = again[Slot::out];
    again[Slot::unused_mlp_out] = again[Slot::mlp_out];
  }
  return again;
}

// A pass's kernels, and what of its own exchanges they cannot hide.
Parts timed(const Tally& tally, const StepFit& fit) {
  const auto of = [&](Effort effort) { return tally.time[effort] * fit.slowdown[effort]; };
  Parts parts{};
  parts[Part::matmuls] = of(Effort::matmul) + of(Effort::narrow_matmul);
  parts[Part::experts] = of(Effort::experts) + of(Effort::routing);
  parts[Part::attention] =
      of(Effort::attention) + of(Effort::narrow_attention) + of(Effort::wide_attention);
  parts[Part::elementwise] = of(Effort::streaming) + of(Effort::casts) + of(Effort::weight_passes);
  const Seconds compute = total(parts);
  parts[Part::tensor_exchange] =
      exposed(of(Effort::tensor_exchange), parts[Part::matmuls] + of(Effort::experts),
              1 - fit.tensor_exposed);
  parts[Part::tensor_exchange] += of(Effort::remote_tensor_exchange);
  parts[Part::context_exchange] =
      exposed(of(Effort::context_exchange), parts[Part::attention], 1 - fit.context_exposed);
  parts[Part::expert_exchange] =
      exposed(of(Effort::expert_exchange), compute, 1 - fit.expert_exposed);
  return parts;
}

// One micro-batch through a section.
struct Trip {
  Parts parts{};
  Seconds forward, backward;  // Before traffic in weights and offloaded tensors, and the host.
  Tally work;
};

Trip trip(const Section& section, const By<Slot, double, slot_count>& remade, const StepFit& fit) {
  Trip made;
  Tally again;
  for (std::size_t slot = 0; slot < static_cast<std::size_t>(Slot::backward); ++slot) {
    const Tally& work = section.work.at(slot);
    if (work.kernels == 0) continue;
    made.work.add(work);
    if (remade.at(slot) > 0) again.add(work, remade.at(slot));
  }
  made.parts = timed(made.work, fit);
  made.forward = total(made.parts);
  add(made.parts, timed(section.work[Slot::backward], fit), 1);
  if (again.kernels > 0) made.parts[Part::recomputation] = total(timed(again, fit));
  made.backward = total(made.parts) - made.forward;
  made.work.add(section.work[Slot::backward]);
  made.work.add(again);
  return made;
}

// Everything in a step that depends on how the state is shared.
class StateTraffic {
 public:
  StateTraffic(const Setup& setup, const Passes& passes, const Layout& layout)
      : setup_(setup), bytes_(state_bytes(setup.job, setup.stack, passes.precision)) {
    const Section& layers = passes.layers;
    const Holders dense = dense_holders(layout);
    const auto depth = static_cast<double>(passes.depth);
    const double stage = fullest_stage(passes.depth, layout.pp);
    const double embedding = passes.embedding.parameters(), head = passes.head.parameters();
    const double ends = layout.pp == 1 ? embedding + head : std::max(embedding, head);
    const bool full = setup.job.method == Method::full;
    if (layout.ep == 1) {
      share(stage * layers.parameters() + ends, stage * depth + 1, dense, full);
    } else {
      share(stage * layers.dense_parameters + ends, stage * depth + 1, dense, full);
      share(stage * layers.routed_parameters, stage * depth, routed_holders(layout), full);
    }
    share(stage * layers.adapter_parameters, 1,
          {{}, {layout.stage_devices() / layout.tp, layout.tp}}, true);
  }

  Seconds gather, scatter;  // Of one stage's sharded weights, and of their gradients.
  Seconds reduce;           // Among replicas, once a step.
  double updated = 0;       // Parameters whose optimizer state is here.

  const StateBytes& bytes() const { return bytes_; }

 private:
  Seconds time(CollectiveOp op, double bytes, Axis axis) const {
    const CollectiveCost cost = setup_.machine.fabric.cost(
        {op, static_cast<Count>(std::min(bytes, 4e18)), axis.size, axis.stride});
    if (cost.scale_out == Seconds{}) return cost.time;
    const Chip& chip = setup_.machine.device.chip();
    const Cluster& cluster = setup_.machine.fabric.cluster();
    const double domains = std::max(
        static_cast<double>(cluster.slices),
        ratio(cluster.chips, std::max(chip.interconnect.domain_chips, chip.chips_per_host)));
    return cost.time +
           cost.scale_out * setup_.fit.network_slowdown * std::log2(std::max(1.0, domains));
  }

  // Sharded weights move a layer at a time; replicas reduce in large buckets.
  void share(double parameters, double pieces, const Holders& holders, bool trained) {
    if (parameters == 0) return;
    if (holders.shards.size > 1) {
      const double piece = parameters / pieces;
      gather += pieces * time(CollectiveOp::all_gather, piece * bytes_.gathered, holders.shards);
      if (trained) {
        scatter +=
            pieces * time(CollectiveOp::reduce_scatter, piece * bytes_.reduced, holders.shards);
      }
    }
    if (!trained) return;
    const double own = parameters / static_cast<double>(holders.shards.size);
    if (holders.replicas.size > 1) {
      reduce += time(CollectiveOp::all_reduce, own * bytes_.reduced, holders.replicas);
    }
    updated += own / static_cast<double>(setup_.stack.shards_optimizer ? holders.replicas.size : 1);
  }

  const Setup& setup_;
  StateBytes bytes_;
};

// The update reads and writes the state; the gradients are also read for their norm, and cleared.
Seconds optimizer_time(const Setup& setup, const StateTraffic& state) {
  const StateBytes& bytes = state.bytes();
  const auto times = [&](double each) {
    return static_cast<Count>(std::min(each * state.updated, 2e18));
  };
  const double stored = bytes.weight + bytes.optimizer;
  const Stream update{times(stored + 2 * bytes.gradient), times(stored + bytes.gradient),
                      times(16)};
  Seconds time = setup.machine.device.cost(update).time * setup.fit.optimizer_slowdown;
  if (setup.job.recipe.muon) {
    const Count width = setup.job.model->hidden;
    const Count rows = std::max<Count>(1, times(muon_flops / 2) / width);
    time += setup.machine.device.cost(Matmul{1, rows, width, width}).time;
  }
  return time;
}

void wait_for_host(Trip& trip, const StepFit& fit) {
  const Seconds device = total(trip.parts);
  const Seconds host =
      trip.work.kernels * fit.kernel_issue + trip.work.expert_matmuls * fit.expert_issue;
  trip.parts[Part::host] = paced_by_host(device, host) - device;
}

// All wait for the slowest, and the longest of n exponential delays grows as ln n. The chips of a
// TPU slice run one program in lockstep, so there it is slices that count.
double straggling(const Setup& setup) {
  const Cluster& cluster = setup.machine.fabric.cluster();
  const bool lockstep = setup.machine.device.chip().kind == ChipKind::tpu;
  return setup.fit.jitter *
         std::log(static_cast<double>(lockstep ? cluster.slices : cluster.chips));
}

// In stage times: filling and draining, which interleaving divides.
double bubble(const Layout& layout) { return ratio(layout.pp - 1, layout.vp); }

// Layers are dealt out evenly, and where they do not divide, the head's stage gets fewer.
Seconds slowest_stage(Seconds layers, Seconds head, Count depth, Count stages) {
  const Seconds fullest = layers * fullest_stage(depth, stages);
  const Seconds spared = layers * ratio(round_up(depth, stages) - depth, depth);
  return std::max(fullest, fullest - spared + head);
}

// Transfers between stages overlap with work only when stages are interleaved.
Seconds stage_sends(const Setup& setup, const Passes& passes, const Layout& layout, Seconds stage) {
  const Collective send{CollectiveOp::send, static_cast<Count>(passes.boundary.value()), layout.pp,
                        layout.stage_devices()};
  const Seconds both_ways =
      2 * static_cast<double>(layout.vp) * setup.machine.fabric.cost(send).time;
  return layout.vp == 1 ? both_ways : exposed(both_ways, stage, 1 - setup.fit.sends_exposed);
}

}  // namespace

std::string_view name(Part part) {
  constexpr std::array names{
      "matmuls",         "experts",        "attention",        "elementwise",
      "recomputation",   "optimizer",      "tensor exchange",  "context exchange",
      "expert exchange", "weight traffic", "gradient traffic", "host offload",
      "pipeline",        "host",           "stragglers"};
  return names[static_cast<std::size_t>(part)];
}

Step step(const Setup& setup, const Passes& passes, const Layout& layout) {
  const StepFit& fit = setup.fit;
  const Fabric& fabric = setup.machine.fabric;
  const auto stages = static_cast<double>(layout.pp);
  const auto micro_batches = static_cast<double>(layout.micro_batches(setup.job.global_batch));
  const StateTraffic state(setup, passes, layout);

  Trip layers = trip(passes.layers, remade(layout.recompute, setup.stack), fit);
  Trip head = trip(passes.head, {}, fit), embedding = trip(passes.embedding, {}, fit);
  const Seconds forward = (layers.forward + head.forward) / stages;
  const Seconds backward = (layers.backward + head.backward) / stages;

  const double weights_overlap = 1 - fit.weights_exposed;
  Seconds once_a_step;
  if (!keeps_gathered(setup.job, layout)) {
    layers.parts[Part::weight_traffic] =
        exposed(state.gather, forward, weights_overlap) +
        exposed(state.gather + state.scatter, backward, weights_overlap);
  } else {
    once_a_step = exposed(state.gather, forward, weights_overlap) +
                  exposed(state.scatter, backward, weights_overlap);
  }
  if (!layout.recompute.offloaded.empty()) {
    const Seconds copy =
        fabric.host_transfer(kept_activations(passes.layers, layout.recompute).on_host);
    layers.parts[Part::offload] = exposed(copy, layers.forward, 1 - fit.offload_exposed) +
                                  exposed(copy, layers.backward, 1 - fit.offload_exposed);
  }
  wait_for_host(layers, fit);

  Step result;
  Parts& parts = result.parts;
  Tally work;
  for (const Trip* one : {&layers, &head, &embedding}) {
    add(parts, one->parts, micro_batches / stages);
    work.add(one->work, micro_batches / stages);
  }
  const Seconds mean_stage = total(parts) / micro_batches;
  if (layout.pp > 1) {
    const Seconds slowest = std::max(
        mean_stage, slowest_stage(total(layers.parts), total(head.parts), passes.depth, layout.pp));
    const Seconds sends = stage_sends(setup, passes, layout, mean_stage);
    parts[Part::pipeline] =
        micro_batches * (slowest - mean_stage + sends) + bubble(layout) * (mean_stage + sends);
  }

  // Gradients are reduced behind the last backward pass; a sharded optimizer gathers the new
  // weights behind the next forward pass.
  const Seconds cover = setup.stack.shards_optimizer ? forward + backward : backward;
  parts[Part::weight_traffic] += once_a_step;
  parts[Part::gradient_traffic] = exposed(state.reduce, cover, 1 - fit.gradients_exposed);
  parts[Part::optimizer] = optimizer_time(setup, state);
  if (layout.offloads_optimizer) {
    parts[Part::offload] +=
        2 * fabric.host_transfer(Bytes(state.updated * state.bytes().optimizer));
  }
  parts[Part::stragglers] = total(parts) * straggling(setup);
  parts[Part::host] += fit.step_overhead;
  result.time = total(parts);

  // Kernels draw their own mean power for as long as they really run, and the device idles between.
  const Seconds alone = std::accumulate(
      work.time.begin(), work.time.begin() + static_cast<int>(Effort::tensor_exchange), Seconds{});
  const Seconds busy = std::accumulate(
      parts.begin(), parts.begin() + static_cast<int>(Part::tensor_exchange), Seconds{});
  result.energy =
      work.energy / alone * busy + setup.machine.device.idle_power() * (result.time - busy);
  return result;
}

MicroBatchFloor::MicroBatchFloor(const Setup& setup, const Passes& passes) : stack_(setup.stack) {
  const StepFit& fit = setup.fit;
  auto least = fit.slowdown;
  least[Effort::tensor_exchange] *= fit.tensor_exposed;
  least[Effort::context_exchange] *= fit.context_exposed;
  least[Effort::expert_exchange] *= fit.expert_exposed;
  const auto floor = [&](const Tally& tally) {
    return std::inner_product(tally.time.begin(), tally.time.end(), least.begin(), Seconds{});
  };
  std::ranges::transform(passes.layers.work, slots_.begin(), floor);
  once_ = std::accumulate(slots_.begin(), slots_.end(), Seconds{}) +
          floor(passes.head.work[Slot::glue]) + floor(passes.head.work[Slot::backward]);
}

Seconds MicroBatchFloor::with(const Recompute& recompute) const {
  return std::inner_product(slots_.begin(), slots_.end(), remade(recompute, stack_).begin(), once_);
}

Seconds least_step_time(const Setup& setup, Seconds micro_batch_time, const Layout& layout) {
  const auto micro_batches = static_cast<double>(layout.micro_batches(setup.job.global_batch));
  return micro_batch_time / static_cast<double>(layout.pp) * (micro_batches + bubble(layout)) *
         (1 + straggling(setup));
}

}  // namespace flopcast::training
