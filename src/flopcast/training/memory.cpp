#include "flopcast/training/memory.hpp"

#include <algorithm>

#include "flopcast/training/state.hpp"

namespace flopcast::training {
namespace {

// Assumed: the driver or runtime, communication buffers, and what the allocator cannot use.
constexpr Bytes runtime_floor = 0.5 * unit::GiB;
constexpr double runtime_share = 0.025;
constexpr double loss_tiles = 8;

// What one pipeline stage holds.
struct Holding {
  double layers;     // A share of them all.
  double in_flight;  // Micro-batches whose activations are alive at once.
  double end_parameters;
  bool has_loss;
};

// 1F1B warms up one forward pass for each later stage, and interleaving a further (p - 1) / v.
double in_flight(const Layout& layout, Count micro_batches, Count later_stages) {
  const auto stages = static_cast<double>(layout.pp), chunks = static_cast<double>(layout.vp);
  const auto later = static_cast<double>(later_stages);
  const double warm = layout.vp == 1 ? later + 1 : (2 * later + (chunks - 1) * stages + 1) / chunks;
  return std::min(warm, static_cast<double>(micro_batches));
}

Memory stage_memory(const Job& job, const Stack& stack, const Passes& passes, const Layout& layout,
                    const Holding& holding) {
  const StateBytes bytes = state_bytes(job, stack, passes.precision);
  const Section& layers = passes.layers;
  const bool full = job.method == Method::full;
  Memory memory;
  const auto hold = [&](double parameters, const Holders& holders, bool trained, double frozen) {
    const Bytes own(parameters / static_cast<double>(holders.shards.size));
    memory.weights += own * (trained ? bytes.weight : frozen);
    if (holders.shards.size > 1 && keeps_gathered(job, layout)) {
      memory.gathered += Bytes(parameters * bytes.gathered);
    }
    if (!trained) return;
    const auto sharing = static_cast<double>(stack.shards_optimizer ? holders.replicas.size : 1);
    memory.gradients += own * bytes.gradient;
    (layout.offloads_optimizer ? memory.on_host : memory.optimizer) +=
        own * bytes.optimizer / sharing;
  };
  const Holders dense = dense_holders(layout), routed = routed_holders(layout);
  hold(holding.layers * layers.dense_parameters, dense, full, bytes.frozen_layer);
  hold(holding.layers * layers.routed_parameters, routed, full, bytes.frozen_layer);
  hold(holding.end_parameters, dense, full, bytes.frozen_end);
  hold(holding.layers * layers.adapter_parameters, dense, true, 0);

  // The layer in use and the next one, or a layer and its gradient.
  if (dense.shards.size > 1 && !keeps_gathered(job, layout)) {
    const bool experts_whole = layout.ep > 1 && routed.shards.size == 1;
    const double layer = experts_whole ? layers.dense_parameters / static_cast<double>(passes.depth)
                                       : passes.largest_layer_parameters;
    memory.gathered += Bytes(2 * layer * bytes.gathered);
  }

  const Kept kept = kept_activations(layers, layout.recompute);
  memory.activations = kept.on_device * holding.layers * holding.in_flight;
  memory.on_host += kept.on_host * holding.layers * holding.in_flight;
  const bool remakes = layout.recompute.share_of_layers > 0;
  memory.working = passes.largest_layer_kept * (remakes ? 1 : 0.5);
  if (holding.has_loss) {
    const double tiles = job.recipe.tiled_loss ? loss_tiles : 1;
    memory.working = std::max(memory.working, Bytes(passes.logits * stack.logit_bytes / tiles));
  }
  return memory;
}

}  // namespace

Kept kept_activations(const Section& layers, const Recompute& recompute) {
  if (recompute.attention_only) return {layers.kept - layers.scores, {}};
  const double share = recompute.share_of_layers;
  Kept kept{(1 - share) * layers.kept, {}};
  for (const Tensor tensor : all_tensors) {
    if (recompute.offloaded.has(tensor)) {
      kept.on_host += share * layers.sizes[tensor];
    } else if (tensor == Tensor::input || recompute.saved.has(tensor)) {
      kept.on_device += share * layers.sizes[tensor];
    }
  }
  return kept;
}

Memory memory(const Job& job, const Stack& stack, const Passes& passes, const Layout& layout,
              Bytes capacity) {
  const double embedding = passes.embedding.parameters(), head = passes.head.parameters();
  const auto of = [&](const Holding& holding) {
    Memory memory = stage_memory(job, stack, passes, layout, holding);
    memory.runtime = runtime_floor + runtime_share * capacity;
    return memory;
  };
  if (layout.pp == 1) return of({1, 1, embedding + head, true});
  const Count micro_batches = layout.micro_batches(job.global_batch);
  const double most = fullest_stage(passes.depth, layout.pp);
  const double fewest = ratio(passes.depth / layout.pp, passes.depth);
  const Memory first =
      of({most, in_flight(layout, micro_batches, layout.pp - 1), embedding, false});
  const Memory last =
      of({fewest, in_flight(layout, micro_batches, 0), std::max(head, embedding), true});
  return first.total() > last.total() ? first : last;
}

Bytes checkpoint_size(const Job& job, const Stack& stack, const Passes& passes,
                      const Layout& layout) {
  const StateBytes bytes = state_bytes(job, stack, passes.precision);
  const auto tp = static_cast<double>(layout.tp);
  const double dense =
      passes.layers.dense_parameters + passes.embedding.parameters() + passes.head.parameters();
  const double routed =
      passes.layers.routed_parameters * static_cast<double>(layout.ep > 1 ? layout.ep : layout.tp);
  const double trained =
      job.method == Method::full ? tp * dense + routed : tp * passes.layers.adapter_parameters;
  return Bytes(trained * (bytes.weight + bytes.optimizer));
}

}  // namespace flopcast::training
