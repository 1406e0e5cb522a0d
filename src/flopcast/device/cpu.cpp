#include "flopcast/device/cpu.hpp"

namespace flopcast {
namespace {

constexpr Fitted<CpuFit> parameters[] = {
    {&CpuFit::fork_us, {"fork_us", 5, 1, 50, 0.3, "Waking the threads and joining them"}},
    {&CpuFit::matrix_efficiency,
     {"matrix_efficiency", 0.8, 0.2, 1, 0.2, "Share of the peak that a vector micro-kernel keeps"}},
    {&CpuFit::vector_efficiency,
     {"vector_efficiency", 0.5, 0.1, 1, 0.2,
      "Share of the vector peak that elementwise code keeps"}},
    {&CpuFit::memory_efficiency,
     {"memory_efficiency", 0.75, 0.3, 1, 0.1,
      "Share of the bandwidth that all cores together reach"}},
};

// A micro-kernel's block of results: 2 x 2 AMX tiles, or a panel of vector registers.
constexpr double block_rows = 32, block_columns = 32, register_rows = 4;
// A core takes about 32 bytes a clock from its L2, which is what holds matrix extensions back.
constexpr double cache_bytes_per_clock = 32;
// One core's outstanding misses carry about this much (16 lines of 64 bytes in 90 ns).
constexpr Bandwidth core_bandwidth = 11 * unit::GB_per_s;
constexpr double cache_line = 64, grain_bytes = 32768;  // The least that a thread is given.
constexpr double exponential_operations = 10;           // A polynomial: there is no instruction.
constexpr double friction = 0.5;

}  // namespace

ParameterGroup cpu_parameters(const Chip& chip) {
  return parameter_group("device/cpu", "device/" + chip.lineage(), parameters);
}

CpuModel::CpuModel(const Chip& chip, const Calibration& calibration)
    : DeviceModel(chip, calibration),
      fit_(calibration.resolve<CpuFit>(cpu_parameters(chip).scope, parameters)) {}

// Work that divides into `tasks` pieces, each run by one core.
KernelCost CpuModel::run(Flops matrix, Format format, Flops vector, Bytes bytes,
                         double tasks) const {
  const double cores = std::clamp(tasks, 1.0, resources.cores), share = cores / resources.cores;
  const double operand_bytes = width(resources.arithmetic(format));
  const double flops_per_byte =
      2 * block_rows * block_columns / (block_rows + block_columns) / operand_bytes;
  const FlopRate fed = Flops(flops_per_byte * cache_bytes_per_clock) * resources.clock * cores;
  const Seconds multiplying =
      matrix / (std::min(resources.peak(format) * share, fed) * fit_.matrix_efficiency);
  const Seconds other = vector / (resources.vector_rate * share * fit_.vector_efficiency);
  const double readers = std::clamp(bytes.value() / grain_bytes, cores, resources.cores);
  const Bandwidth bandwidth = std::min(resources.bandwidth * fit_.memory_efficiency, readers * core_bandwidth);
  return pipelined(fit_.fork_us * unit::us, multiplying + other,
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
  return run(Flops(2 * batch * rows * columns * k), matmul.activations, Flops(widened),
             std::max(traffic(work), blocked), tasks);
}

KernelCost CpuModel::time(const Attention& attention, const Work& work) const {
  const double heads = real(attention.batch) * real(attention.heads);
  const double q_block = std::min(real(attention.q_len), block_rows);
  const double pairs = heads * real(attention.q_len) * blocked_keys(attention, block_columns);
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
