// The few steps from which every layer part writes its token ops. Internal to this module.
#pragma once

#include "flopcast/model/ops.hpp"

namespace flopcast {

// Vector operations an element.
inline constexpr Count norm_operations = 4, rotary_operations = 3, activation_operations = 8;

// One device's share of a weight matrix.
struct Linear {
  enum class Input : std::uint8_t {
    local,     // Made on this device, and kept for the backward pass.
    gathered,  // The block's input: only this rank's tokens are kept, and gathered again.
    kept,      // An earlier op keeps it already.
  };

  Role role;
  Count inputs = 1, outputs = 1;
  Input input = Input::local;
  bool bias = false;
  bool wide = false;  // Stays in the base format.
  Count batch = 1;    // Independent matrices, such as one a head.
  Count rows = 0;     // 0: all the tensor group's tokens.
};

// Elementwise work, in elements a token.
struct Elementwise {
  Role role;
  Count reads = 0, writes = 0;
  Count operations = 1;  // For each element written.
  Count keeps = 0;
  Count parameters = 0;
  Count rows = 0;  // 0: all the tensor group's tokens.
};

class Emitter {
 public:
  Emitter(const Architecture& model, const Pass& pass, Count tokens);

  const Architecture& model;
  const Pass& pass;
  const Count tokens;
  const Count own_tokens;  // Those that this rank holds between blocks.
  Ops ops;

  bool training() const { return pass.phase == Phase::training; }
  bool left_wide(bool part) const { return part && pass.precision.as_published; }
  Count share(Count whole) const { return ceil_div(whole, pass.sharding.tensor.size); }
  Count bytes(Count rows, Count width) const;  // In the base format.

  void linear(const Linear& linear);
  void elementwise(const Elementwise& work);
  void exchange(Role role, CollectiveOp op, Count buffer_bytes,
                Axis axis);       // Nothing for one rank.
  void write_cache(Count width);  // Nothing in training.
  void hidden_norm();

  // Into and out of a tensor-parallel block.
  void gather_tokens(Count width);
  void reduce_tokens(Count width);
};

// From the block's normalised input to this rank's partial result, leaving out the mixing ops.
void emit_mixer(Emitter& out, const Layer& layer);
void emit_dense_mlp(Emitter& out, const Layer& layer, Linear::Input input);
void emit_experts(Emitter& out, const Layer& layer);

// Whether the routed experts run on tokens gathered for the tensor group, as a dense MLP does.
bool experts_share_tokens(const Sharding& sharding);

// The channels that pass through a recurrence's convolution on one of `ranks` devices.
Count convolved_channels(const Recurrence& recurrence, Count ranks);

// Latent attention multiplies its up-projections into the queries and results, and attends to the
// cache as it is. That saves memory traffic and costs arithmetic.
inline bool absorbs(const LatentAttention& attention, Phase phase) {
  return phase == Phase::decode || (phase == Phase::prefill && attention.indexer.top_k > 0);
}

}  // namespace flopcast
