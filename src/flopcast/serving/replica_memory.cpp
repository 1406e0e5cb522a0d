// Where a serving device's memory goes, and so how much cache is left.
#include <algorithm>

#include "flopcast/model/memory.hpp"
#include "flopcast/serving/replica.hpp"

namespace flopcast {
namespace {

// Drivers report 23.65 of an RTX 4090's 24 GiB and 79.2 of an H100's 80, and JAX 31.25 of 32.
constexpr double usable_share = 0.985;
constexpr Bytes library_buffers = 64 * unit::MiB;
constexpr Bytes collective_buffers = 1 * unit::GiB;  // NCCL's, as vLLM's start-up log shows them.
constexpr Count whole_window = Count{1} << 24;       // Longer than any window.

double real(Count count) { return static_cast<double>(count); }

double fullest_stage_share(const Architecture& model, const ReplicaLayout& layout) {
  return ratio(ceil_div(depth(model), layout.pp), depth(model));
}

Bytes layer_weights(const Architecture& model, const Replica& replica) {
  Bytes total;
  for (const Layer& layer : model.layers) {
    total += real(layer.count) *
             Bytes(weight_bytes(model, layer, sharding_of(replica.layout), replica.precision));
  }
  return total;
}

Bytes stage_weights(const Architecture& model, const Replica& replica) {
  const Bytes all(weight_bytes(model, sharding_of(replica.layout), replica.precision));
  if (replica.layout.pp == 1) return all;
  const Bytes layers = layer_weights(model, replica);
  return fullest_stage_share(model, replica.layout) * layers +
         (all - layers) / (model.tied_embeddings ? 1 : 2);
}

// The largest step holds the residual stream, a kernel's input and its result, and the logits.
Bytes activations(const Architecture& model, const Replica& replica) {
  const Pass pass{Phase::prefill, sharding_of(replica.layout), replica.precision};
  Count widest = 0;
  for (const Layer& layer : model.layers) {
    Count input = 0;
    for (const Op& op : token_ops(model, layer, pass, replica.step_tokens)) {
      widest = std::max(widest, sum(input, op.output_bytes));
      input = op.output_bytes;
    }
  }
  constexpr Count streams = 4;  // The residual, its norm, and the same for the block before.
  const Bytes residual(
      bytes_of(product(streams, replica.step_tokens, model.hidden), pass.precision.base));
  const Bytes logits(bytes_of(product(replica.sequences, model.vocabulary), Format::fp32));
  const bool nccl = replica.chip->kind == ChipKind::gpu && replica.layout.devices() > 1;
  return Bytes(widest) + residual + replica.engine->logit_copies * logits + library_buffers +
         (nccl ? collective_buffers : Bytes{});
}

Count window_of(const Layer& layer) {
  const auto* attention = std::get_if<GroupedAttention>(&layer.mixer);
  return attention == nullptr ? 0 : std::max(attention->window, attention->chunk);
}

// Pallas kernels have a variant for heads of 64, which are therefore not padded.
CacheLayout cache_layout(const Layer& layer, const Replica& replica) {
  const Engine& engine = *replica.engine;
  const auto* attention = std::get_if<GroupedAttention>(&layer.mixer);
  const bool half_lane = attention != nullptr && 2 * attention->head_dim == engine.head_multiple;
  return {replica.precision.cache, engine.whole_windows, half_lane ? 1 : engine.head_multiple,
          engine.packs_words};
}

void add_cache(const Architecture& model, const Replica& replica, double share, CacheRoom& room) {
  for (const Layer& layer : model.layers) {
    const CacheLayout layout = cache_layout(layer, replica);
    const auto held = [&](Count length) {
      return share * real(layer.count) *
             Bytes(cache_bytes(layer, sharding_of(replica.layout), layout, length));
    };
    const Count window = layout.whole_windows ? 0 : window_of(layer);
    const Bytes per_token = (held(2 * whole_window) - held(whole_window)) / real(whole_window);
    room.per_token += per_token;
    if (window > 0) {
      room.windows.push_back({window, held(window) / real(window)});
    } else {
      room.per_sequence += held(whole_window) - real(whole_window) * per_token;
    }
  }
}

}  // namespace

ServingMemory serving_memory(const Architecture& model, const Replica& replica) {
  const Engine& engine = *replica.engine;
  ServingMemory memory{.total = replica.chip->memory / real(replica.chip->devices),
                       .weights = stage_weights(model, replica),
                       .activations = activations(model, replica)};
  add_cache(model, replica, fullest_stage_share(model, replica.layout), memory.room);
  if (replica.speculation.draft_tokens > 0) {
    const Architecture draft = drafter(model, replica.speculation);
    // A drafting head shares the model's embedding and output matrix.
    memory.weights +=
        replica.speculation.draft ? stage_weights(draft, replica) : layer_weights(draft, replica);
    add_cache(draft, replica, 1, memory.room);
  }
  const Bytes usable = usable_share * memory.total, allowed = replica.memory_fraction * usable;
  const Bytes free = usable - memory.weights - memory.activations;
  switch (engine.memory_rule) {
    case MemoryRule::all: memory.cache = allowed - memory.weights - memory.activations; break;
    case MemoryRule::weights_and_cache:
      memory.cache = std::min(free, allowed - memory.weights);
      break;
    case MemoryRule::free: memory.cache = replica.memory_fraction * free; break;
  }
  memory.reserved = memory.total - memory.weights - memory.activations - memory.cache;
  // A pipeline keeps one batch in flight for each stage, and they share the cache.
  memory.room.capacity = memory.cache / real(replica.layout.pp);
  memory.room.per_sequence += real(engine.page_tokens - 1) / 2 * memory.room.per_token;
  return memory;
}

}  // namespace flopcast
