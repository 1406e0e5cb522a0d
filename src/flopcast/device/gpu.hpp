// A GPU: many cores, each with tensor cores, vector lanes and a little memory, behind a shared L2.
#pragma once

#include "flopcast/device/gpu_attention.hpp"
#include "flopcast/device/gpu_matmul.hpp"

namespace flopcast {

std::vector<FitScope> gpu_parameters(const Chip& chip, const Kernel& kernel);

class GpuModel final : public DeviceModel {
 public:
  GpuModel(const Chip& chip, const Calibration& calibration);

  KernelCost time(const Matmul& matmul, const Work& work) const override;
  KernelCost time(const Attention& attention, const Work& work) const override;
  KernelCost time(const Scan& scan, const Work& work) const override;
  KernelCost time(const Stream& stream, const Work& work) const override;
  KernelCost time(const Gather& gather, const Work& work) const override;

 private:
  GpuCores gpu_;
  GpuMatmuls matmuls_;
  GpuAttention attention_;
};

}  // namespace flopcast
