// A GPU's fused attention. A prefill kernel gives each core a block of one head's queries; a decode
// kernel gives it one key-value head of one sequence, and splits the keys where those are too few.
#pragma once

#include "flopcast/device/gpu_cores.hpp"

namespace flopcast {

struct GpuPrefillFit {
  double start_us, feed_products, power_share, softmax_operations;
  double wide_slowdown, narrow_slowdown, task_us, task_column_ns, least_rows, tail;
};

struct GpuDecodeFit {
  double start_us, memory_efficiency, friction, feed_bytes, key_ns, row_key_ps;
  double task_us, task_row_ns, least_keys, split_us, most_splits;
};

std::vector<FitScope> gpu_attention_parameters(const Chip& chip, const Attention& attention);

class GpuAttention {
 public:
  GpuAttention(const Chip& chip, const Calibration& calibration);

  KernelCost time(const GpuCores& gpu, const Attention& attention, const Work& work) const;

 private:
  // One for each variant of the kernel.
  std::array<GpuPrefillFit, 3> prefill_{};
  std::array<GpuDecodeFit, 4> decode_{};
};

}  // namespace flopcast
