#include "flopcast/training/state.hpp"

#include <algorithm>

namespace flopcast::training {
namespace {

// Four bits and, with double quantisation, 0.127 bits of scales (Dettmers et al.,
// arXiv:2305.14314).
constexpr double nf4_bytes = 4.127 / 8;

}  // namespace

StateBytes state_bytes(const Job& job, const Stack& stack, Format precision) {
  const double computed = std::max(2, bits(precision) / 8);
  if (job.method != Method::full) {
    const double layer = job.method == Method::qlora ? nf4_bytes : computed;
    return {layer, computed, 4, 4, 8, layer, 4};
  }
  StateBytes bytes{.weight = std::max(stack.weight_bytes, computed),
                   .gradient = std::max(stack.gradient_bytes, computed),
                   .optimizer = stack.optimizer_bytes,
                   .gathered = bits(precision) < 16 ? 1 : computed,
                   .reduced = std::max(stack.reduced_bytes, computed)};
  if (job.recipe.bf16_state) {
    bytes.weight = bytes.gradient = 2;
    bytes.optimizer = 4;
  }
  if (job.recipe.muon) bytes.optimizer -= 4;  // One moment, not two.
  return bytes;
}

Bytes least_state(const Job& job, const Stack& stack, double parameters) {
  const StateBytes bytes = state_bytes(job, stack, job.precision);
  if (job.method != Method::full) return Bytes(parameters * bytes.frozen_layer);
  return Bytes(parameters * (bytes.weight + bytes.gradient));  // The rest can be offloaded.
}

Holders dense_holders(const Layout& layout) {
  if (layout.fsdp == 1) return {{}, {layout.cp * layout.dp, layout.tp}};
  const Count shards = layout.cp * layout.fsdp;
  return {{shards, layout.tp}, {layout.dp, layout.tp * shards}};
}

Holders routed_holders(const Layout& layout) {
  if (layout.ep == 1) return dense_holders(layout);
  const Count sharing = layout.fsdp == 1 ? 1 : layout.tp * layout.cp * layout.fsdp;
  const Count shards = std::max<Count>(1, sharing / layout.ep);
  const Count replicas = std::max<Count>(1, layout.stage_devices() / (layout.ep * shards));
  return {{shards, layout.ep}, {replicas, layout.ep * shards}};
}

}  // namespace flopcast::training
