// How a stack's kernels in whole programs compare with the device model's, which are each
// library's best, timed alone. Every factor is fitted to published runs of whole programs.
#pragma once

#include <span>
#include <string>

#include "flopcast/compiler/compiled.hpp"
#include "flopcast/compiler/stack.hpp"
#include "flopcast/device/device.hpp"

namespace flopcast {

struct StackFit {
  double convolution, convolution_traffic, grouped_convolution, grouped_traffic, depthwise,
      depthwise_operations;
  double attention, early_attention, pointwise, shuffle, norm, reduction, pooling, relayout;
  double addressing, cached_time, host, convolution_host, overlap;
};

struct ProgramChipFit {
  double matrix, wide_matrix, convolution, attention, memory, host;
};

std::span<const Fitted<StackFit>> stack_parameters();
std::span<const Fitted<ProgramChipFit>> program_chip_parameters();

// "programs/stack/gpu/fused/torch-compile" and "programs/chip/gpu/nvidia/hopper/h100-sxm/xla", and
// the roots below which relatives share what is fitted.
std::string stack_root(const Chip& chip);
std::string stack_scope(const Chip& chip, const CompilerStack& stack);
std::string program_chip_root(const Chip& chip);
std::string program_chip_scope(const Chip& chip, const CompilerStack& stack);

// A kernel as the device model prices it.
struct PricedLaunch {
  KernelCost cost;
  Routine routine = Routine::other;
  bool wide = false;  // Its matrix arithmetic is in fp32 or fp64.
  double cached_share = 0;
};

class ProgramFit {
 public:
  ProgramFit(const Calibration& calibration, const Chip& chip, const CompilerStack& stack);

  KernelCost cost(const PricedLaunch& launch) const;

  // The host's time to issue one kernel. A TPU is handed a compiled program whole, and a CPU's
  // kernels include their dispatch.
  Seconds issue(Routine routine) const;

  // One call: its kernels' time, at the pace at which the host issues them.
  static Seconds paced(Seconds device, Seconds issuing);

  // A training step whose gradients are summed over replicas during its backward pass.
  Seconds with_all_reduce(Seconds step, Seconds all_reduce) const;

  double overlap() const { return stack_.overlap; }

 private:
  StackFit stack_;
  ProgramChipFit chip_;
  Seconds issue_;
};

}  // namespace flopcast
