// A GPU's matmul. The result is cut into tiles, which run in waves over the cores, each fed through
// L2. The library picks the fastest tile, and splits k where tiles are too few to fill the chip.
#pragma once

#include "flopcast/device/gpu_cores.hpp"

namespace flopcast {

struct GpuMatmulFit {
  double rate_share, memory_efficiency, write_weight, friction, ramp_us;
  double feed_bytes, store_bytes, step_clocks, tile_us, least_rows, wave_tail;
  double split_us, most_splits, split_share;
  double setup_us, setup_bytes, setup_cached;
};

FitScope gpu_matmul_parameters(const Chip& chip, const Matmul& matmul);

class GpuMatmuls {
 public:
  GpuMatmuls(const Chip& chip, const Calibration& calibration);

  KernelCost time(const GpuCores& gpu, const Matmul& matmul, const Work& work) const;

 private:
  std::array<GpuMatmulFit, 7> fits_{};  // Dense and routed kernels, for each width of arithmetic.
};

}  // namespace flopcast
