// What is fitted to whole training runs, on top of the kernel and collective fits. Parameters
// belong to a chip, a stack, a release of a stack on a family of chips, or a way of running it.
#pragma once

#include <string>
#include <vector>

#include "flopcast/catalog/calibration.hpp"
#include "flopcast/catalog/fit_scope.hpp"
#include "flopcast/training/passes.hpp"
#include "flopcast/training/stack.hpp"

namespace flopcast::training {

struct Software {
  const Stack* stack = nullptr;
  std::string release;
  std::vector<std::string> modes;  // Of `known_modes`.
};

// "compiled", "mxfp8", "record-tuned"
const std::vector<std::string>& known_modes();

// The newest release, run as a plan assumes.
Software current(const Stack& stack);

struct StepFit {
  By<Effort, double, effort_count> slowdown{};  // Over kernels and collectives timed alone.
  // The share of a transfer that stays exposed although there is enough work to hide it.
  double tensor_exposed = 1, expert_exposed = 1, weights_exposed = 1, gradients_exposed = 1;
  double context_exposed = 1, offload_exposed = 1, sends_exposed = 1;
  double optimizer_slowdown = 1;
  double network_slowdown = 1;  // For each doubling of the slices or domains that share it.
  double jitter = 0;
  Seconds kernel_issue, expert_issue, step_overhead;
};

StepFit step_fit(const Calibration& calibration, const Chip& chip, const Software& software,
                 Format precision);

// The parameters that `step_fit` reads.
std::vector<FitScope> fit_scopes(const Chip& chip, const Software& software);

}  // namespace flopcast::training
