// An architecture, a sharding and a batch, as one device's forward kernels. Training derives the
// backward pass, recomputation and adapters from the tags; serving adds its cache.
#pragma once

#include <vector>

#include "flopcast/kernel/kernel.hpp"
#include "flopcast/model/architecture.hpp"

namespace flopcast {

// A group of devices, numbered as in Collective.
struct Axis {
  Count size = 1, stride = 1;
};

struct Sharding {
  Axis tensor;   // Splits heads, MLP width and vocabulary. Cache heads replicate when too few.
  Axis context;  // Splits each sequence.
  Axis expert;   // Splits the routed experts.
  Axis expert_tensor;  // Splits each routed expert's width.
  bool sequence_parallel =
      false;  // Between blocks, each tensor rank holds only its share of tokens.
  // Expert ranks hold different tokens and exchange them all-to-all. Otherwise they are the tensor
  // ranks, all hold every token, and their results meet in the block's all-reduce.
  bool exchanges_tokens = true;
};

enum class Phase : std::uint8_t { training, prefill, decode };

struct Pass {
  Phase phase = Phase::training;
  Sharding sharding;
  Precision precision;
  double routing_skew = 0, capacity_factor = 0;  // See ExpertLayer.
};

enum class Role : std::uint8_t {
  embedding,
  norm,
  qkv,        // Every projection into attention or a recurrence.
  positions,  // Rotary embedding, short convolutions, gates, the cache write.
  attention,  // The attention or scan itself, and a sparse attention's indexer.
  out,        // The projection after it.
  mlp_in,
  activation,
  mlp_out,
  router,   // Its matmul and top-k.
  permute,  // Tokens into and out of expert order.
  residual,
  head,
  loss,  // Or sampling.
  tensor_exchange,
  context_exchange,
  expert_exchange,
};

struct Op {
  Role role;
  Kernel kernel;
  bool routed = false;     // Part of the routed experts.
  Count parameters = 0;    // Its weights on this device; zero for a matmul of two activations.
  Count output_bytes = 0;  // Its result on this device.
  Count kept_bytes = 0;    // What its backward pass needs and no earlier op keeps already.
};

using Ops = std::vector<Op>;

// Sequences with `q_len` new tokens each, the last of `kv_len`; whole, before any context split.
struct Sequences {
  Count batch = 1, q_len = 1, kv_len = 1;
};

// A layer is its token ops, which depend only on how many tokens the tensor group holds (after any
// context split), and its mixing ops, which depend on the sequences and have no parameters.
// Tied embeddings are among the embedding's parameters, and not among the head's.
Ops token_ops(const Architecture& model, const Layer& layer, const Pass& pass, Count tokens);
Ops mixing_ops(const Architecture& model, const Layer& layer, const Pass& pass,
               Sequences sequences);

Ops embedding_ops(const Architecture& model, const Pass& pass, Count tokens);
Ops head_ops(const Architecture& model, const Pass& pass, Count tokens);  // Final norm to loss.

// The whole vision tower for images of its usual size, on every device. Empty without one.
Ops vision_ops(const Architecture& model, const Pass& pass, Count images);

// Whether heads, widths and experts can be divided this way.
bool can_shard(const Architecture& model, const Sharding& sharding);

}  // namespace flopcast
