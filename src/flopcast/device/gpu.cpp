#include "flopcast/device/gpu.hpp"

namespace flopcast {
namespace {

constexpr double friction = 0.25;
constexpr Seconds memory_latency = 0.5 * unit::us;  // Of one load that misses L2.
constexpr double sector_bytes = 32;                 // The least that memory moves.

// Estimates for scans, which no measurement covers. A chunked one is several kernels of small
// matmuls, and passes its state from chunk to chunk; a sequential one from position to position.
constexpr double scan_launches = 4, scan_matrix_share = 0.3, scan_vector_share = 0.5;
constexpr Seconds chunk_step = 0.5 * unit::us;
constexpr double position_clocks = 20;

}  // namespace

std::vector<FitScope> gpu_parameters(const Chip& chip, const Kernel& kernel) {
  std::vector<FitScope> groups;
  if (const auto* attention = std::get_if<Attention>(&kernel)) {
    groups = gpu_attention_parameters(chip, *attention);
  } else if (const auto* matmul = std::get_if<Matmul>(&kernel)) {
    groups.push_back(gpu_matmul_parameters(chip, *matmul));
  }
  groups.push_back(gpu_core_parameters(chip));
  return groups;
}

GpuModel::GpuModel(const Chip& chip, const Calibration& calibration)
    : DeviceModel(chip, calibration),
      gpu_(chip, calibration),
      matmuls_(chip, calibration),
      attention_(chip, calibration) {}

KernelCost GpuModel::time(const Matmul& matmul, const Work& work) const {
  return matmuls_.time(gpu_, matmul, work);
}

KernelCost GpuModel::time(const Attention& attention, const Work& work) const {
  return attention_.time(gpu_, attention, work);
}

KernelCost GpuModel::time(const Scan& scan, const Work& work) const {
  const Seconds matrix = Flops(work.matrix_flops) / (gpu_.peak(scan.format) * scan_matrix_share);
  const Seconds vector = Flops(work.vector_operations) / (gpu_.vector_rate * scan_vector_share);
  const bool chunked = work.matrix_flops > 0;
  const Seconds chain = chunked ? real(ceil_div(scan.length, scan.chunk)) * chunk_step
                                : Seconds(real(scan.length) * position_clocks / gpu_.clock.value());
  const Bound unit = chain > matrix + vector ? Bound::latency
                     : matrix >= vector      ? Bound::matrix
                                             : Bound::vector;
  return pipelined((chunked ? scan_launches : 1) * gpu_.launch + memory_latency,
                   std::max(chain, matrix + vector), unit, traffic(work) / gpu_.stream_bandwidth,
                   2 * friction);
}

KernelCost GpuModel::time(const Stream& stream, const Work& work) const {
  return pipelined(gpu_.launch + memory_latency, Flops(stream.operations) / gpu_.vector_rate,
                   Bound::vector, traffic(work) / gpu_.stream_bandwidth, friction);
}

// The index must arrive before its row can be asked for.
KernelCost GpuModel::time(const Gather& gather, const Work& work) const {
  const double row = std::max(1.0, real(gather.row_bytes));
  const Bytes moved = padded(row, sector_bytes) / row * traffic(work);
  return pipelined(gpu_.launch + 2 * memory_latency, {}, Bound::vector,
                   moved / gpu_.stream_bandwidth, friction);
}

}  // namespace flopcast
