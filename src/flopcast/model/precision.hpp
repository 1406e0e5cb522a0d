// The number formats in which a model's parts are stored and computed.
#pragma once

#include "flopcast/kernel/kernel.hpp"

namespace flopcast {

// What is stored beside narrow weights: `bits` of scale and zero point for each block of them.
struct Scales {
  static constexpr Count whole = Count{1} << 40;

  Count inputs = 0;  // The block's size. 0 takes the format's usual layout; see `usual_scales`.
  Count outputs = 1;
  Count bits = 0;
};

struct Precision {
  Format base = Format::bf16;  // The residual stream, norms, embeddings, the head, the router.
  Format activations = Format::bf16, weights = Format::bf16;  // Of the layers' dense matmuls.
  Format expert_activations = Format::bf16, expert_weights = Format::bf16;
  Format attention = Format::bf16, cache = Format::bf16;
  Scaling scaling = Scaling::tensor;
  Scales scales, expert_scales;
  bool as_published = false;  // The parts that the checkpoint left unquantised stay in `base`.
};

}  // namespace flopcast
