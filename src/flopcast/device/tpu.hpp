// A TPU: systolic matrix units fed from VMEM by double-buffered transfers, a vector unit that works
// on sublanes x lanes registers, a scalar unit that starts transfers, and SparseCores for gathers.
#pragma once

#include "flopcast/device/model.hpp"

namespace flopcast {

struct TpuFit {
  double launch_us, pass_us, matrix_efficiency, read_efficiency, write_efficiency;
  double turnaround, friction, block_mib, convert_operations;
};

// Ragged attention over a paged cache, as serving engines run it.
struct TpuPagedFit {
  double sequence_us, page_efficiency, prompt_us, score_operations;
};

// What one library's choice of block sizes adds on one chip. No other borrows it.
struct TpuTuningFit {
  double query_block, lone_head_ns;
};

std::vector<FitScope> tpu_parameters(const Chip& chip, const Kernel& kernel,
                                     std::string_view library);

class TpuModel final : public DeviceModel {
 public:
  TpuModel(const Chip& chip, const Calibration& calibration, std::string_view library);

  KernelCost time(const Matmul& matmul, const Work& work) const override;
  KernelCost time(const Attention& attention, const Work& work) const override;
  KernelCost time(const Scan& scan, const Work& work) const override;
  KernelCost time(const Stream& stream, const Work& work) const override;
  KernelCost time(const Gather& gather, const Work& work) const override;

 private:
  TpuFit fit_;
  TpuPagedFit paged_;
  TpuTuningFit tuning_;
  double array_, units_, lanes_, sparse_cores_;

  // `products` matmuls that each stream `rows` past a k x n matrix held in the arrays.
  Seconds on_arrays(double products, double rows, double k, double n, Format format) const;
  Seconds on_vector_unit(double operations) const;
  Seconds transfer(Bytes read, Bytes written) const;
  Seconds pass_over(Bytes read, Bytes written) const;
  KernelCost double_buffered(Seconds start, Seconds compute, Bound unit, Seconds memory,
                             Bytes operands) const;
};

}  // namespace flopcast
