// The peak memory of the fullest device. Fragmentation is part of the runtime's share.
#pragma once

#include "flopcast/training/passes.hpp"
#include "flopcast/training/stack.hpp"

namespace flopcast::training {

struct Memory {
  Bytes weights, gradients, optimizer;
  Bytes gathered;     // Whole layers of sharded weights, and their gradients.
  Bytes activations;  // Kept for the backward pass.
  Bytes working;      // One layer in its backward pass, or the logits.
  Bytes runtime;
  Bytes on_host;  // Offloaded, and not in the total.

  Bytes total() const {
    return weights + gradients + optimizer + gathered + activations + working + runtime;
  }
};

// What one micro-batch leaves behind in all layers.
struct Kept {
  Bytes on_device, on_host;
};

Kept kept_activations(const Section& layers, const Recompute& recompute);

Memory memory(const Job& job, const Stack& stack, const Passes& passes, const Layout& layout,
              Bytes capacity);

// What a checkpoint of the whole job writes.
Bytes checkpoint_size(const Job& job, const Stack& stack, const Passes& passes,
                      const Layout& layout);

}  // namespace flopcast::training
