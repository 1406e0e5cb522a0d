// A plan's kernels against the two limits of its device: arithmetic and memory bandwidth.
#pragma once

#include "flopcast/catalog/calibration.hpp"
#include "flopcast/catalog/chip.hpp"
#include "flopcast/kernel/kernel.hpp"

namespace flopcast {

struct ServingPlan;
struct ServingRequest;
struct TrainingPlan;
struct TrainingRequest;

struct RooflineKernel {
  std::string name;
  Work work;
  Seconds time;  // Of that work, run alone.
};

struct Roofline {
  struct Phase {
    std::string name;
    std::vector<RooflineKernel> kernels;  // Costliest first.
  };

  const Chip* chip = nullptr;
  FlopRate peak;  // Of one device, in the format of its matmuls.
  std::vector<Phase> phases;
};

// One micro-batch's forward pass. The kernels of one role are summed over the layers.
Roofline training_roofline(const TrainingPlan& plan, const TrainingRequest& request,
                           const Calibration& calibration);

// A decoding step at the mean batch, and a mean prompt or as much of it as one step takes.
Roofline serving_roofline(const ServingPlan& plan, const ServingRequest& request,
                          const Calibration& calibration);

}  // namespace flopcast
