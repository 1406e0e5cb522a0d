// A TPU: systolic matrix units fed from VMEM by double-buffered transfers, a vector unit that works
// on sublanes x lanes registers, and SparseCores for gathers.
#pragma once

#include "flopcast/device/model.hpp"

namespace flopcast {

struct TpuFit {
  double launch_us, matrix_efficiency, read_efficiency, write_efficiency, friction;
  double softmax_operations, paged_slowdown, sequence_us;
};

std::span<const Fitted<TpuFit>> tpu_parameters();

class TpuModel final : public DeviceModel {
 public:
  TpuModel(const Chip& chip, const Calibration& calibration);

  KernelCost time(const Matmul& matmul, const Work& work) const override;
  KernelCost time(const Attention& attention, const Work& work) const override;
  KernelCost time(const Scan& scan, const Work& work) const override;
  KernelCost time(const Stream& stream, const Work& work) const override;
  KernelCost time(const Gather& gather, const Work& work) const override;

 private:
  TpuFit fit_;
  double array_, lanes_;
  bool sparse_cores_;

  Seconds transfer(Bytes read, Bytes written) const;
};

}  // namespace flopcast
