// A GPU's fused attention. A prefill kernel gives each core a block of one head's queries; a decode
// kernel gives it one key-value head of one sequence, and splits the keys where those are too few.
#pragma once

#include "flopcast/device/gpu_cores.hpp"

namespace flopcast {

struct GpuPrefillFit {
  double start_us, matrix_efficiency, power_share, softmax_operations;
  double wide_slowdown, narrow_slowdown, task_us, task_column_ns, least_rows, tail;
};

struct GpuDecodeFit {
  double start_us, memory_efficiency, friction, feed_bytes, key_ns, row_key_ps, single_head_factor;
  double task_us, task_row_ns, least_keys, split_us, most_splits;
};

std::vector<ParameterGroup> gpu_attention_parameters(const Chip& chip, const Attention& attention);

class GpuAttention {
 public:
  GpuAttention(const Chip& chip, const Calibration& calibration);

  KernelCost time(const GpuCores& gpu, const Attention& attention, const Work& work) const;

 private:
  std::array<GpuPrefillFit, 2> prefill_{};  // By the width of the arithmetic: 16 bits, or fewer.
  std::array<GpuDecodeFit, 2> decode_{};    // By the width of the cache.
};

}  // namespace flopcast
