// How large a model is: its parameters, its bytes on one device, its cache and its FLOPs. All are
// summed from the ops, so they cannot disagree with what is timed. Pipeline stages add up layers.
#pragma once

#include "flopcast/model/ops.hpp"

namespace flopcast {

struct ParameterCounts {
  Count total = 0;   // As transformers counts: tied weights once, towers in, prediction layers out.
  Count active = 0;  // Used by one text token: no towers and only its own experts.
  Count embedding = 0;   // The token tables and an untied head.
  Count routed = 0;      // In routed experts.
  Count towers = 0;      // For images and audio.
  Count prediction = 0;  // In multi-token-prediction layers; not part of `total`.
};

ParameterCounts count_parameters(const Architecture& model);

// Bytes on one device, scales included. The whole model is its layers, embedding, head and towers.
Count weight_bytes(const Architecture& model, const Sharding& sharding, const Precision& precision);
Count weight_bytes(const Architecture& model, const Layer& layer, const Sharding& sharding,
                   const Precision& precision);  // One copy of the layer.

// The scales that a format is usually stored with.
Scales usual_scales(Format format, Scaling scaling);

struct CacheLayout {
  Format format = Format::bf16;
  bool whole_windows = false;  // The engine keeps every position of windowed layers too.
  Count head_multiple = 1;     // Head sizes are padded to this: 128 on a TPU.
  bool packs_words = false;    // Key and value heads fill whole 32-bit words, as on a TPU.
};

// What one sequence of `length` tokens holds on one device: keys, values and recurrent states.
// Only the tensor axis splits it; cache heads replicate when there are too few.
Count cache_bytes(const Architecture& model, const Sharding& sharding, const CacheLayout& layout,
                  Count length);
Count cache_bytes(const Layer& layer, const Sharding& sharding, const CacheLayout& layout,
                  Count length);  // One copy of the layer.

// What a further token adds while no window is full. Recurrent states add nothing.
Count cache_bytes_per_token(const Architecture& model, const Sharding& sharding = {},
                            const CacheLayout& layout = {});

// Forward FLOPs a token, the mean over a sequence; masked pairs are not work. Training does 3x.
struct TokenFlops {
  double weights = 0, mixing = 0;

  double total() const { return weights + mixing; }
};

TokenFlops flops_per_token(const Architecture& model, Count sequence_length);

}  // namespace flopcast
