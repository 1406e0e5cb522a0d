#include "flopcast/device/gpu.hpp"

namespace flopcast {
namespace {

constexpr Fitted<GpuFit> parameters[] = {
    {&GpuFit::launch_us, {"launch_us", 2.5, 0.5, 8, 0.3, "Starting a kernel and draining it"}},
    {&GpuFit::matrix_efficiency,
     {"matrix_efficiency", 0.75, 0.3, 1, 0.15, "Share of the peak kept under the power limit"}},
    {&GpuFit::memory_efficiency,
     {"memory_efficiency", 0.88, 0.5, 1, 0.05, "Share of the bandwidth that is reached"}},
    {&GpuFit::friction,
     {"friction", 0.25, 0.01, 1, 0.3, "How much arithmetic and transfers wait for each other"}},
    {&GpuFit::quantise_us,
     {"quantise_us", 5, 0.5, 20, 0.3, "Starting the passes that quantise an input"}},
    {&GpuFit::attention_us, {"attention_us", 8, 1, 30, 0.3, "Starting and finishing attention"}},
    {&GpuFit::attention_efficiency,
     {"attention_efficiency", 0.75, 0.3, 1, 0.2, "Share of the peak in attention's matmuls"}},
    {&GpuFit::softmax_operations,
     {"softmax_operations", 10, 2, 40, 0.3, "Vector operations for one attention score"}},
};

}  // namespace

std::span<const Fitted<GpuFit>> gpu_parameters() { return parameters; }

GpuModel::GpuModel(const Chip& chip, const Calibration& calibration)
    : DeviceModel(chip, calibration),
      fit_(calibration.resolve("device/" + chip.lineage(), gpu_parameters())) {}

Seconds GpuModel::transfer(Bytes bytes) const {
  return bytes / (resources.bandwidth * fit_.memory_efficiency);
}

KernelCost GpuModel::time(const Matmul& matmul, const Work& work) const {
  const FlopRate core_rate =
      resources.peak(matmul.activations) * fit_.matrix_efficiency / resources.cores;
  Seconds best(HUGE_VAL);
  for (const auto& [rows, columns, slowdown] :
       {std::array{128., 256., 1.}, {128., 128., 1.1}, {64., 64., 1.6}, {16., 64., 3.}}) {
    const double tiles =
        real(matmul.batch) * row_blocks(matmul, rows) * std::ceil(real(matmul.n) / columns);
    const double waves = tiles < resources.cores ? std::max(0.125, 1.2 * tiles / resources.cores)
                                                 : std::ceil(tiles / resources.cores);
    best =
        std::min(best, Flops(2 * waves * rows * columns * padded(real(matmul.k), 32) * slowdown) /
                           core_rate);
  }
  const Bytes quantised(
      matmul.quantises_input ? 3 * real(matmul.batch) * real(matmul.m) * real(matmul.k) : 0);
  const double start_us = fit_.launch_us + (matmul.quantises_input ? fit_.quantise_us : 0);
  return pipelined(start_us * unit::us + transfer(quantised), best, Bound::matrix,
                   transfer(traffic(work)), fit_.friction);
}

KernelCost GpuModel::time(const Attention& attention, const Work& work) const {
  const double pairs = real(attention.batch) * real(attention.heads) *
                       blocked_pairs(attention, std::min(real(attention.q_len), 128.0), 64);
  const double passes = attention.backward ? backward_matmuls * 1.15 : 1;
  const Seconds matrix = Flops(2 * pairs * real(attention.qk_dim + attention.v_dim)) /
                         (resources.peak(attention.format) * fit_.attention_efficiency);
  const Seconds vector = Flops(pairs * fit_.softmax_operations) / resources.vector_rate;
  return pipelined(fit_.attention_us * unit::us, passes * overlapped(matrix, vector, 0.5),
                   matrix >= vector ? Bound::matrix : Bound::vector, transfer(traffic(work)),
                   fit_.friction);
}

KernelCost GpuModel::time(const Scan& scan, const Work& work) const {
  const Seconds matrix = Flops(work.matrix_flops) / (resources.peak(scan.format) * 0.3);
  const Seconds vector = Flops(2 * real(work.vector_operations)) / resources.vector_rate;
  return pipelined(fit_.attention_us * unit::us, matrix + vector,
                   matrix >= vector ? Bound::matrix : Bound::vector, transfer(traffic(work)), 0.5);
}

KernelCost GpuModel::time(const Stream& stream, const Work& work) const {
  return pipelined(fit_.launch_us * unit::us, Flops(stream.operations) / resources.vector_rate,
                   Bound::vector, transfer(traffic(work)), fit_.friction);
}

KernelCost GpuModel::time(const Gather& gather, const Work& /*work*/) const {
  const Bytes bytes(2 * real(gather.rows) * padded(real(gather.row_bytes), 32));
  return pipelined(fit_.launch_us * unit::us, {}, Bound::vector, transfer(bytes), fit_.friction);
}

}  // namespace flopcast
