// A GPU: tiles of the output run in waves over the cores, each fed through L2.
#pragma once

#include "flopcast/device/model.hpp"

namespace flopcast {

struct GpuFit {
  double launch_us, matrix_efficiency, memory_efficiency, friction, quantise_us;
  double attention_us, attention_efficiency, softmax_operations;
};

std::span<const Fitted<GpuFit>> gpu_parameters();

class GpuModel final : public DeviceModel {
 public:
  GpuModel(const Chip& chip, const Calibration& calibration);

  KernelCost time(const Matmul& matmul, const Work& work) const override;
  KernelCost time(const Attention& attention, const Work& work) const override;
  KernelCost time(const Scan& scan, const Work& work) const override;
  KernelCost time(const Stream& stream, const Work& work) const override;
  KernelCost time(const Gather& gather, const Work& work) const override;

 private:
  GpuFit fit_;

  Seconds transfer(Bytes bytes) const;
};

}  // namespace flopcast
