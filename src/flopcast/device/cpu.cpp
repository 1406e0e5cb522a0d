#include "flopcast/device/cpu.hpp"

namespace flopcast {
namespace {

constexpr Fitted<CpuFit> parameters[] = {
    {&CpuFit::fork_us, {"fork_us", 5, 1, 50, 0.3, "Waking the threads and joining them"}},
    {&CpuFit::matrix_efficiency,
     {"matrix_efficiency", 0.8, 0.2, 1, 0.2, "Share of the peak that a vector micro-kernel keeps"}},
    {&CpuFit::vector_efficiency,
     {"vector_efficiency", 0.5, 0.05, 1, 0.3,
      "Share of the vector peak that elementwise code keeps"}},
    {&CpuFit::memory_efficiency,
     {"memory_efficiency", 0.75, 0.3, 1, 0.1,
      "Share of the bandwidth that all cores together reach"}},
    // 16 outstanding lines of 64 bytes in 90 ns; prefetchers can carry several times that.
    {&CpuFit::core_gb_per_s, {"core_gb_per_s", 11, 3, 60, 0.4, "What one core draws from memory"}},
    {&CpuFit::packing_passes,
     {"packing_passes", 1.5, 0.05, 4, 0.4, "Copying weights into panels, in passes over them"}},
};

// A micro-kernel's block of results: 2 x 2 AMX tiles, or a panel of vector registers.
constexpr double block_rows = 32, block_columns = 32, register_rows = 4;
// A core takes about 32 bytes a clock from its L2, which is what holds matrix extensions back.
constexpr double cache_bytes_per_clock = 32;
constexpr double key_block = 512;  // PyTorch's fused attention skips masked keys in such blocks.
constexpr double cache_line = 64, grain_bytes = 32768;  // The least that a thread is given.
constexpr double exponential_operations = 10;           // A polynomial: there is no instruction.
constexpr double friction = 0.5;

}  // namespace

FitScope cpu_parameters(const Chip& chip) {
  return fit_scope("device/cpu", "device/" + chip.lineage(), parameters);
}

CpuModel::CpuModel(const Chip& chip, const Calibration& calibration)
    : DeviceModel(chip, calibration),
      fit_(calibration.resolve<CpuFit>(cpu_parameters(chip).scope, parameters)) {}

// Work that divides into `tasks` pieces, each run by one core.
KernelCost CpuModel::run(Flops matrix, Format format, Flops vector, Bytes bytes, double tasks,
                         Bytes packed) const {
  const double cores = std::clamp(tasks, 1.0, resources.cores), share = cores / resources.cores;
  const double operand_bytes = width(resources.arithmetic(format));
  const double flops_per_byte =
      2 * block_rows * block_columns / (block_rows + block_columns) / operand_bytes;
  const FlopRate fed = Flops(flops_per_byte * cache_bytes_per_clock) * resources.clock * cores;
  const Seconds multiplying =
      matrix / (std::min(resources.peak(format) * share, fed) * fit_.matrix_efficiency);
  const Seconds other = vector / (resources.vector_rate * share * fit_.vector_efficiency);
  const double readers = std::clamp(bytes.value() / grain_bytes, cores, resources.cores);
  const Bandwidth bandwidth = std::min(resources.bandwidth * fit_.memory_efficiency,
                                       readers * fit_.core_gb_per_s * unit::GB_per_s);
  const Seconds packing = fit_.packing_passes * packed / bandwidth;
  return pipelined(fit_.fork_us * unit::us, packing + multiplying + other,
                   multiplying >= other ? Bound::matrix : Bound::vector, bytes / bandwidth,
                   friction);
}

KernelCost CpuModel::time(const Matmul& matmul, const Work& work) const {
  const double batch = real(matmul.batch), k = real(matmul.k);
  const double rows = row_blocks(matmul, register_rows) * register_rows;
  const double columns = padded(real(matmul.n), block_columns / 2);
  const Format format = resources.arithmetic(matmul.activations);
  // Square blocks of both operands and the result share the caches; each reads its panels once.
  const Bytes cache =
      std::max(resources.core_memory * resources.cores + resources.shared_cache, unit::MiB);
  const double side = std::sqrt(cache.value() / 3 / width(format));
  const Bytes blocked(2 * batch * rows * columns * k * width(format) / side);
  const double widened =
      matmul.weights == matmul.activations ? 0 : batch * real(matmul.groups) * columns * k;
  const double tasks = batch * row_blocks(matmul, block_rows) * std::ceil(columns / block_columns);
  // A few rows use the weights as they lie; for more, a BLAS first packs them.
  const double packed_share = real(matmul.m) / (real(matmul.m) + 4 * register_rows);
  const Bytes weights(batch * real(matmul.groups) * columns * k * width(format));
  return run(Flops(2 * batch * rows * columns * k), matmul.activations, Flops(widened),
             std::max(traffic(work), blocked), tasks, packed_share * weights);
}

KernelCost CpuModel::time(const Attention& attention, const Work& work) const {
  const double heads = real(attention.batch) * real(attention.heads);
  const double q_block = std::min(real(attention.q_len), block_rows);
  const double pairs = heads * real(attention.q_len) * blocked_keys(attention, key_block);
  const double matmuls = attention.backward ? backward_matmuls : 1;
  return run(Flops(matmuls * 2 * pairs * real(attention.qk_dim + attention.v_dim)),
             attention.format, Flops(real(work.vector_operations) + pairs * exponential_operations),
             traffic(work), heads * std::ceil(real(attention.q_len) / q_block));
}

KernelCost CpuModel::time(const Scan& scan, const Work& work) const {
  return run(Flops(work.matrix_flops), scan.format, Flops(work.vector_operations), traffic(work),
             real(scan.batch) * real(scan.heads) * std::ceil(real(scan.value_dim) / block_columns));
}

KernelCost CpuModel::time(const Stream& stream, const Work& work) const {
  const double tasks = std::max(traffic(work).value(), real(stream.operations)) / grain_bytes;
  return run({}, Format::fp32, Flops(stream.operations), traffic(work), tasks);
}

KernelCost CpuModel::time(const Gather& gather, const Work& /*work*/) const {
  const double passes = gather.scatter ? 3 : 2;  // A scatter reads the rows that it adds to.
  const Bytes bytes(passes * real(gather.rows) * padded(real(gather.row_bytes), cache_line));
  return run({}, Format::fp32, {}, bytes, 1);
}

}  // namespace flopcast
