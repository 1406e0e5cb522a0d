// The time of one optimizer step, and where it goes. The slowest pipeline stage sets the pace, and
// layers count as their mean. Data loading, evaluation and checkpoints are left out.
#pragma once

#include "flopcast/training/fit.hpp"

namespace flopcast::training {

// Transfers count only the time that nothing hides.
enum class Part : std::uint8_t {
  matmuls,
  experts,
  attention,
  elementwise,
  recomputation,
  optimizer,
  tensor_exchange,
  context_exchange,
  expert_exchange,
  weight_traffic,
  gradient_traffic,
  offload,
  pipeline,  // Bubble, imbalance and sends.
  host,
  stragglers,
};
inline constexpr std::size_t part_count = 15;

std::string_view name(Part part);

struct Step {
  Seconds time;
  By<Part, Seconds, part_count> parts{};  // They add up to `time`.
  Joules energy;                          // Of the mean device.
};

// What every layout of one job on one cluster shares. All of it must outlive the Setup.
struct Setup {
  const Job& job;
  const Stack& stack;
  const Machine& machine;
  const StepFit& fit;
};

// `passes` are those of the layout, connected on the setup's cluster.
Step step(const Setup& setup, const Passes& passes, const Layout& layout);

// The least that one micro-batch takes through the whole model, for pruning a search.
class MicroBatchFloor {
 public:
  MicroBatchFloor(const Setup& setup, const Passes& passes);

  Seconds with(const Recompute& recompute) const;

 private:
  const Stack& stack_;
  By<Slot, Seconds, slot_count> slots_{};
  Seconds once_;
};

// No layout with this micro-batch time, batch and pipeline has a shorter step.
Seconds least_step_time(const Setup& setup, Seconds micro_batch_time, const Layout& layout);

}  // namespace flopcast::training
