// How weights, gradients and optimizer state are stored and shared among devices. Memory and time
// both read it, so they cannot disagree.
#pragma once

#include "flopcast/model/ops.hpp"
#include "flopcast/training/stack.hpp"

namespace flopcast::training {

// Bytes a parameter.
struct StateBytes {
  double frozen_layer = 0, frozen_end = 0;  // Zero when every weight is trained.
  double weight = 0, gradient = 0, optimizer = 0;
  double gathered = 0, reduced = 0;  // On the wire.
};

StateBytes state_bytes(const Job& job, const Stack& stack, Format precision);

// What any layout holds, over all its devices.
Bytes least_state(const Job& job, const Stack& stack, double parameters);

// The devices that hold the same slice of the model: some split it, and the rest copy it.
struct Holders {
  Axis shards, replicas;
};

Holders dense_holders(const Layout& layout);
Holders routed_holders(const Layout& layout);

// Whole sharded weights stay on a device for the step. A pipeline cannot afford to gather them
// again for each of its many micro-batches.
inline bool keeps_gathered(const Job& job, const Layout& layout) {
  return job.recipe.keeps_gathered || layout.pp > 1;
}

// The share of all layers on the fullest pipeline stage.
inline double fullest_stage(Count depth, Count stages) {
  return ratio(ceil_div(depth, stages), depth);
}

}  // namespace flopcast::training
