// A CPU socket: cores with vector or matrix extensions, blocking for their private caches. No
// published measurement backs its parameters, which start as those of a tuned BLAS and of STREAM;
// `flopcast measure` fits them to the machine at hand.
#pragma once

#include "flopcast/device/model.hpp"

namespace flopcast {

struct CpuFit {
  double fork_us, matrix_efficiency, vector_efficiency, memory_efficiency, core_gb_per_s,
      packing_passes;
};

FitScope cpu_parameters(const Chip& chip);

class CpuModel final : public DeviceModel {
 public:
  CpuModel(const Chip& chip, const Calibration& calibration);

  KernelCost time(const Matmul& matmul, const Work& work) const override;
  KernelCost time(const Attention& attention, const Work& work) const override;
  KernelCost time(const Scan& scan, const Work& work) const override;
  KernelCost time(const Stream& stream, const Work& work) const override;
  KernelCost time(const Gather& gather, const Work& work) const override;

 private:
  CpuFit fit_;

  KernelCost run(Flops matrix, Format format, Flops vector, Bytes bytes, double tasks,
                 Bytes packed = {}) const;
};

}  // namespace flopcast
