#include "flopcast/training/search.hpp"

#include <algorithm>

namespace flopcast::training {
namespace {

constexpr Count most_tensor_ranks = 16, most_stages = 64, most_chunks = 12, most_expert_ranks = 256;
constexpr Count fewest_sharing_devices = 8;  // Hybrid sharding spans at least a host.
// Beyond these, no published run gives evidence and kernels gain nothing.
constexpr Count fewest_context_tokens = 2048, most_micro_batch_tokens = 65536;

// Assumed, after the hosts of TPU v5e to TPU7x: a device may offload three times its own memory,
// and no more than this.
constexpr Bytes most_offloaded = 112 * unit::GB;

// The powers of two up to `most` that divide `whole`, or only the pinned value.
std::vector<Count> doublings(std::optional<Count> pin, Count whole, Count most) {
  if (pin) return whole % *pin == 0 ? std::vector{*pin} : std::vector<Count>{};
  std::vector<Count> found;
  for (Count n = 1; n <= most && whole % n == 0; n *= 2) found.push_back(n);
  return found;
}

std::vector<Count> divisors(std::optional<Count> pin, Count whole, Count most) {
  if (pin) return doublings(pin, whole, most);
  std::vector<Count> found;
  for (Count n = 1; n <= std::min(most, whole); ++n) {
    if (whole % n == 0) found.push_back(n);
  }
  return found;
}

class Search {
 public:
  Search(const Setup& setup, PassesCache& cache, const SearchRules& rules)
      : setup_(setup),
        job_(setup.job),
        cache_(cache),
        rules_(rules),
        pins_(rules.pins),
        devices_(
            product(setup.machine.fabric.cluster().chips, setup.machine.device.chip().devices)),
        capacity_(setup.machine.device.memory()),
        recompute_(pins_.recompute.empty() ? setup.stack.recompute : pins_.recompute),
        bound_(rules.slowest_step) {}

  SearchResult run() {
    const Count length = job_.sequence_length, experts = routed_experts(*job_.model);
    const Count most_cp = setup_.stack.splits_context ? length / fewest_context_tokens : 1;
    Layout layout{.offloads_optimizer = pins_.offloads_optimizer};
    for (const Count tp : doublings(pins_.tp, devices_, most_tensor_ranks)) {
      for (const Count cp : doublings(pins_.cp, devices_ / tp, std::max<Count>(1, most_cp))) {
        for (const Count ep :
             doublings(pins_.ep, devices_, std::clamp<Count>(experts, 1, most_expert_ranks))) {
          layout.tp = tp;
          layout.cp = cp;
          layout.ep = ep;
          if (divides(job_, layout)) try_micro_batches(layout);
        }
      }
    }
    return std::move(result_);
  }

 private:
  bool beaten(Seconds least) const {
    return (rules_.prunes && least >= bound_) || (rules_.first_found && result_.best);
  }

  // The pipelines that leave whole expert groups and a whole share of the batch.
  std::vector<Count> pipelines(const Layout& layout) const {
    const Count rest = devices_ / (layout.tp * layout.cp);
    const Count most = setup_.stack.pipelines ? std::min(most_stages, depth(*job_.model)) : 1;
    std::vector<Count> stages = divisors(pins_.pp, rest, most);
    std::erase_if(stages, [&](Count pp) {
      const Count data = rest / pp;
      const bool whole_batch = rules_.uneven_batch || job_.global_batch % data == 0;
      return devices_ / pp % layout.ep != 0 || !whole_batch || pp > depth(*job_.model);
    });
    return stages;
  }

  void try_micro_batches(Layout layout) {
    const std::vector<Count> stages = pipelines(layout);
    if (stages.empty()) return;
    const Count fewest_ranks = devices_ / (layout.tp * layout.cp * stages.back());
    Count most = std::min(ceil_div(job_.global_batch, fewest_ranks),
                          ceil_div(most_micro_batch_tokens * layout.cp, job_.sequence_length));
    // Two ranks that each split two sequences do better to take one each.
    if (layout.cp > 1 && !pins_.cp) most = 1;
    for (Count batch = pins_.micro_batch.value_or(1); batch <= pins_.micro_batch.value_or(most);
         batch *= 2) {
      layout.micro_batch = batch;
      if (!try_sharding(layout, stages)) break;
    }
  }

  // False if not even one layer's activations fit, which a larger micro-batch cannot mend.
  bool try_sharding(Layout layout, const std::vector<Count>& stages) {
    const Passes& alone = cache_.of(layout);
    if (rules_.must_fit && alone.largest_layer_kept > 2 * capacity_) return false;
    Layout flat = layout;
    flat.dp = devices_ / (layout.tp * layout.cp);
    const double share = ratio(job_.global_batch, flat.dp * layout.micro_batch);
    if (beaten(MicroBatchFloor(setup_, alone).with({}) * share)) return true;

    const Passes passes = connected(alone, setup_.machine, setup_.stack);
    const MicroBatchFloor floor(setup_, passes);
    for (const Recompute& recompute : recompute_) {
      const Seconds micro_batch_time = floor.with(recompute);
      if (beaten(micro_batch_time * share)) continue;
      layout.recompute = recompute;
      for (const Count pp : stages) {
        layout.pp = pp;
        layout.dp = flat.dp / pp;
        const bool whole = job_.global_batch % (layout.dp * layout.micro_batch) == 0;
        if (whole || rules_.uneven_batch) try_chunks(layout, passes, micro_batch_time);
      }
    }
    return true;
  }

  // Interleaving needs chunks of nearly equal depth, and micro-batches in multiples of the stages.
  bool can_interleave(const Layout& layout, Count layers) const {
    if (layout.vp == 1 || pins_.vp) return true;
    const Count chunks = layout.pp * layout.vp;
    return layout.pp > 1 && round_up(layers, chunks) - layers <= std::max<Count>(3, layout.pp) &&
           layout.micro_batches(job_.global_batch) % layout.pp == 0;
  }

  void try_chunks(Layout layout, const Passes& passes, Seconds micro_batch_time) {
    const Count most = layout.pp == 1 ? 1 : most_chunks;
    for (layout.vp = pins_.vp.value_or(most); layout.vp >= pins_.vp.value_or(1); --layout.vp) {
      if (!can_interleave(layout, passes.depth)) continue;
      if (beaten(least_step_time(setup_, micro_batch_time, layout))) return;
      try_data_splits(layout, passes);
    }
  }

  // Plans do not shard weights inside a pipeline.
  void try_data_splits(Layout layout, const Passes& passes) {
    const Count data = layout.dp;
    const auto split = [&](Count fsdp) {
      if (data % fsdp != 0 || (pins_.dp && data / fsdp != *pins_.dp)) return true;
      layout.fsdp = fsdp;
      layout.dp = data / fsdp;
      return try_layout(layout, passes);
    };
    if (pins_.fsdp || pins_.dp || layout.pp > 1) {
      split(pins_.fsdp.value_or(pins_.dp ? std::max<Count>(1, data / *pins_.dp) : 1));
      return;
    }
    // Fewer shards hold more, so once one does not fit, only whole copies are left to try.
    const Count fewest = std::max<Count>(2, fewest_sharing_devices / (layout.tp * layout.cp));
    for (Count fsdp = data; fsdp > 1 && split(fsdp) && fsdp % 2 == 0 && fsdp / 2 >= fewest;)
      fsdp /= 2;
    split(1);
  }

  // Whether it fits.
  bool try_layout(const Layout& layout, const Passes& passes) {
    const Memory held = memory(job_, setup_.stack, passes, layout, capacity_);
    const bool host_has_room = !pins_.recompute.empty() || pins_.offloads_optimizer ||
                               held.on_host <= std::min(most_offloaded, 3 * capacity_);
    if (rules_.must_fit && (held.total() > capacity_ || !host_has_room)) return false;
    const bool can_copy = setup_.machine.device.chip().host_link > Bandwidth{};
    if (held.on_host > Bytes{} && !can_copy) return false;
    const Step timed = step(setup_, passes, layout);
    ++result_.layouts_timed;
    if (timed.time < bound_) {
      bound_ = timed.time;
      result_.best = {layout, timed, held};
    }
    return true;
  }

  const Setup& setup_;
  const Job& job_;
  PassesCache& cache_;
  const SearchRules& rules_;
  const Pins& pins_;
  Count devices_;
  Bytes capacity_;
  const std::vector<Recompute>& recompute_;
  Seconds bound_;
  SearchResult result_;
};

}  // namespace

SearchResult search_layouts(const Setup& setup, PassesCache& cache, const SearchRules& rules) {
  return Search(setup, cache, rules).run();
}

}  // namespace flopcast::training
