#include "flopcast/device/tpu.hpp"

namespace flopcast {
namespace {

constexpr Fitted<TpuFit> parameters[] = {
    {&TpuFit::launch_us,
     {"launch_us", 1.5, 0.3, 5, 0.3, "The first transfer's and the last one's latency"}},
    {&TpuFit::matrix_efficiency,
     {"matrix_efficiency", 0.92, 0.5, 1, 0.1, "Share of cycles in which the arrays are fed"}},
    {&TpuFit::read_efficiency,
     {"read_efficiency", 0.9, 0.5, 1, 0.05, "Share of the bandwidth that reads reach"}},
    {&TpuFit::write_efficiency,
     {"write_efficiency", 0.78, 0.4, 1, 0.1, "Share of the bandwidth that writes reach"}},
    {&TpuFit::friction,
     {"friction", 0.15, 0.01, 1, 0.3, "How much arithmetic and transfers wait for each other"}},
    {&TpuFit::softmax_operations,
     {"softmax_operations", 8, 2, 40, 0.3, "Vector operations for one attention score"}},
    {&TpuFit::paged_slowdown,
     {"paged_slowdown", 2.5, 1, 8, 0.3, "Arithmetic time of ragged paged attention over dense"}},
    {&TpuFit::sequence_us,
     {"sequence_us", 1, 0.05, 5, 0.3, "Scalar work for each sequence of paged attention"}},
};

constexpr double sublanes = 8, attention_block = 512;
constexpr Seconds row_issue{
    20e-9};  // The scalar unit starts one row's transfer in about this time.

}  // namespace

std::span<const Fitted<TpuFit>> tpu_parameters() { return parameters; }

TpuModel::TpuModel(const Chip& chip, const Calibration& calibration)
    : DeviceModel(chip, calibration),
      fit_(calibration.resolve("device/" + chip.lineage(), tpu_parameters())),
      array_(real(std::max<Count>(chip.array_size, 1))),
      lanes_(real(chip.vector_lanes > 0 ? chip.vector_lanes : 128)),
      sparse_cores_(chip.sparse_cores > 0) {}

Seconds TpuModel::transfer(Bytes read, Bytes written) const {
  return (read / fit_.read_efficiency + written / fit_.write_efficiency) / resources.bandwidth;
}

KernelCost TpuModel::time(const Matmul& matmul, const Work& work) const {
  const double rows =
      std::max(row_blocks(matmul, sublanes) * sublanes, real(matmul.groups) * array_ / 4);
  const Flops flops(2 * real(matmul.batch) * rows * padded(real(matmul.n), array_) *
                    padded(real(matmul.k), array_));
  return pipelined(fit_.launch_us * unit::us,
                   flops / (resources.peak(matmul.activations) * fit_.matrix_efficiency),
                   Bound::matrix, transfer(Bytes(work.bytes_read), Bytes(work.bytes_written)),
                   fit_.friction);
}

KernelCost TpuModel::time(const Attention& attention, const Work& work) const {
  const double group = ratio(attention.heads, attention.kv_heads);
  const double q_block = std::min(real(attention.q_len), attention_block);
  const double pairs =
      real(attention.batch) * real(attention.heads) * blocked_pairs(attention, q_block, lanes_);
  const double padding = std::max(1.0, sublanes / (group * q_block));
  const double depth =
      padded(real(attention.qk_dim), array_) + padded(real(attention.v_dim), array_);
  const double passes =
      (attention.backward ? backward_matmuls : 1) * (attention.paged ? fit_.paged_slowdown : 1);
  const Seconds matrix = Flops(2 * pairs * padding * depth) /
                         (resources.peak(attention.format) * fit_.matrix_efficiency);
  const Seconds vector = Flops(pairs * padding * fit_.softmax_operations) / resources.vector_rate;
  const double scalar_us = attention.paged ? real(attention.batch) * fit_.sequence_us : 0;
  return pipelined((fit_.launch_us + scalar_us) * unit::us,
                   passes * overlapped(matrix, vector, 0.5),
                   matrix >= vector ? Bound::matrix : Bound::vector,
                   transfer(Bytes(work.bytes_read), Bytes(work.bytes_written)), fit_.friction);
}

KernelCost TpuModel::time(const Scan& scan, const Work& work) const {
  const double fill =
      std::min(1.0, real(scan.key_dim) / array_) * std::min(1.0, real(scan.value_dim) / array_);
  const Seconds matrix =
      Flops(work.matrix_flops) / (resources.peak(scan.format) * fit_.matrix_efficiency * fill);
  const Seconds vector = Flops(2 * real(work.vector_operations)) / resources.vector_rate;
  return pipelined(fit_.launch_us * unit::us, matrix + vector,
                   matrix >= vector ? Bound::matrix : Bound::vector,
                   transfer(Bytes(work.bytes_read), Bytes(work.bytes_written)), 0.5);
}

KernelCost TpuModel::time(const Stream& stream, const Work& /*work*/) const {
  return pipelined(fit_.launch_us / 2 * unit::us, Flops(stream.operations) / resources.vector_rate,
                   Bound::vector, transfer(Bytes(stream.bytes_read), Bytes(stream.bytes_written)),
                   fit_.friction);
}

KernelCost TpuModel::time(const Gather& gather, const Work& /*work*/) const {
  const Bytes bytes(real(gather.rows) * padded(real(gather.row_bytes), 4 * lanes_));
  return pipelined(fit_.launch_us * unit::us,
                   real(gather.rows) * row_issue / (sparse_cores_ ? 16 : 1), Bound::vector,
                   transfer((gather.scatter ? 2 : 1) * bytes, bytes), fit_.friction);
}

}  // namespace flopcast
