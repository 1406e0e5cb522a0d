// How the device models cut one dense matmul up, for those who want to see it.
#pragma once

#include "flopcast/catalog/calibration.hpp"
#include "flopcast/catalog/chip.hpp"
#include "flopcast/kernel/kernel.hpp"

namespace flopcast {

// The weights stand in the arrays, a square tile at a time, while the rows stream past.
struct TpuTiling {
  Count side = 0, arrays = 0;
  Count rows = 0;  // Padded to whole registers.
};

// The result is cut into tiles, and each tile's sum along k into `splits` tasks. A core takes one
// task at a time.
struct GpuTiling {
  Count rows = 0, columns = 0, splits = 1;
  Count cores = 0;
};

TpuTiling tpu_tiling(const Chip& chip, const Matmul& matmul);
GpuTiling gpu_tiling(const Chip& chip, const Calibration& calibration, const Matmul& matmul);

}  // namespace flopcast
