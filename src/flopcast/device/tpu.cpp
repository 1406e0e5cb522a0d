#include "flopcast/device/tpu.hpp"

#include <fmt/core.h>

#include "flopcast/device/tiling.hpp"
#include "flopcast/systolic/cycles.hpp"

namespace flopcast {
namespace {

constexpr Fitted<TpuFit> parameters[] = {
    {&TpuFit::launch_us,
     {"launch_us", 1.3, 0.3, 5, 0.2, "A matrix kernel's start, and its transfers' latency"}},
    {&TpuFit::pass_us, {"pass_us", 0.8, 0.2, 5, 0.3, "The same for a pass over memory"}},
    {&TpuFit::matrix_efficiency,
     {"matrix_efficiency", 0.93, 0.5, 0.99, 0.05, "Share of the peak that busy arrays keep"}},
    {&TpuFit::read_efficiency,
     {"read_efficiency", 0.9, 0.5, 0.96, 0.02, "Share of the bandwidth that reads reach"}},
    {&TpuFit::write_efficiency,
     {"write_efficiency", 0.85, 0.4, 0.96, 0.04, "Share of the bandwidth that writes reach"}},
    {&TpuFit::turnaround,
     {"turnaround", 1.15, 1, 2, 0.1, "Slowdown of writes that alternate closely with reads"}},
    {&TpuFit::friction,
     {"friction", 0.1, 0.01, 0.5, 0.3, "How much arithmetic and transfers wait for each other"}},
    {&TpuFit::block_mib,
     {"block_mib", 4, 0.5, 32, 0.3, "Operands and results of one step of the pipeline"}},
    {&TpuFit::convert_operations,
     {"convert_operations", 1, 0.1, 6, 0.3, "Vector operations to convert a 16-bit element"}},
};

constexpr Fitted<TpuPagedFit> paged_parameters[] = {
    {&TpuPagedFit::sequence_us,
     {"sequence_us", 0.9, 0.05, 5, 0.25, "Scalar work to start one sequence's transfers"}},
    {&TpuPagedFit::page_efficiency,
     {"page_efficiency", 0.7, 0.2, 1, 0.15, "Bandwidth over scattered pages, against one block"}},
    {&TpuPagedFit::prompt_us,
     {"prompt_us", 4, 0.3, 20, 0.4, "Filling the pipeline and writing the cache for a prompt"}},
    {&TpuPagedFit::score_operations,
     {"score_operations", 20, 5, 80, 0.25, "Vector operations for a score, with ragged masks"}},
};

constexpr Fitted<TpuTuningFit> tuning_parameters[] = {
    {&TpuTuningFit::query_block,
     {"query_block", 128, 8, 1024, 1, "Queries for which the keys are fetched once"}},
    {&TpuTuningFit::lone_head_ns,
     {"lone_head_ns", 0.02, 0.001, 10, 2, "Unpacking a key when the cache has a single head"}},
};

std::string tuning_scope(const Chip& chip, std::string_view library) {
  return fmt::format("device/tpu-tuning/{}/{}", library.empty() ? "any" : library, chip.id);
}

// XLA lets one kernel use this much VMEM unless told otherwise. A square block of the result takes
// an fp32 accumulator and two copies of both 16-bit operands: 12 bytes an element.
constexpr Bytes scoped_vmem = 32 * unit::MiB;
constexpr double vmem_bytes_per_result = 12;

// A register holds 8 rows of 32-bit lanes; narrower formats pack more rows into it.
constexpr double sublanes = 8;

// Weights enter an array two rows a cycle, so a stream of half its height hides their load.
constexpr Count weight_rows_per_cycle = 2;

// A layout that pads a dimension to more than twice its size is one that the compiler avoids.
constexpr double most_padding = 2;

// Estimates, for kernels that no measurement covers.
constexpr double kernel_share = 0.85;  // Of XLA's matmul rate, in grouped matmuls and attention.
constexpr double group_rows = 128;     // A grouped matmul's tile, which groups cannot share.
constexpr Seconds group_step = 0.35 * unit::us;  // The scalar unit looks up the next group.
constexpr double widen_operations = 0.15;        // For a narrow weight; they come packed.
constexpr double quantise_operations = 3;
constexpr double attention_block = 512, softmax_operations = 6, softmax_friction = 0.5;
constexpr double scan_vector_share = 0.5;
constexpr Seconds row_issue{20e-9};  // A core or SparseCore tile starts a row's transfer.
constexpr double sparse_core_tiles = 16;

double array_side(const Chip& chip) { return chip.array_size > 0 ? real(chip.array_size) : 128; }

double matrix_units(const Chip& chip) {
  return ratio(chip.cores, chip.devices) * std::max(1.0, real(chip.matrix_units_per_core));
}

double rows_of_a_group(const Matmul& matmul, Format arithmetic) {
  const double tile =
      is_routed(matmul) ? group_rows : sublanes * std::max(1.0, 2 / width(arithmetic));
  return row_blocks(matmul, tile) * tile / real(matmul.groups);
}

}  // namespace

TpuTiling tpu_tiling(const Chip& chip, const Matmul& matmul) {
  const Format arithmetic = Resources(chip).arithmetic(matmul.activations);
  return {std::llround(array_side(chip)), std::llround(matrix_units(chip)),
          std::llround(rows_of_a_group(matmul, arithmetic))};
}

std::vector<FitScope> tpu_parameters(const Chip& chip, const Kernel& kernel,
                                     std::string_view library) {
  std::vector groups{fit_scope("device/tpu", "device/" + chip.lineage(), parameters)};
  if (const auto* attention = std::get_if<Attention>(&kernel); attention && attention->paged) {
    // Paged kernels are far from the hardware's limits, and say nothing about them.
    groups = {fit_scope("device/tpu", "device/" + chip.lineage(), paged_parameters)};
    const std::string tuning = tuning_scope(chip, library);
    groups.push_back(fit_scope(tuning, tuning, tuning_parameters));
  }
  return groups;
}

TpuModel::TpuModel(const Chip& chip, const Calibration& calibration, std::string_view library)
    : DeviceModel(chip, calibration),
      fit_(calibration.resolve<TpuFit>("device/" + chip.lineage(), parameters)),
      paged_(calibration.resolve<TpuPagedFit>("device/" + chip.lineage(), paged_parameters)),
      tuning_(calibration.resolve<TpuTuningFit>(tuning_scope(chip, library), tuning_parameters)),
      array_(array_side(chip)),
      units_(matrix_units(chip)),
      lanes_(chip.vector_lanes > 0 ? real(chip.vector_lanes) : 128),
      sparse_cores_(ratio(chip.sparse_cores, chip.devices)) {}

// The published peak sets the length of a cycle, since units x size² x clock falls short of it on
// recent chips. Too few tiles for the units are shared among them by rows.
Seconds TpuModel::on_arrays(double products, double rows, double k, double n, Format format) const {
  const auto size = static_cast<Count>(array_);
  const SystolicArray array{
      .rows = ceil_div(size, weight_rows_per_cycle), .columns = size, .double_buffered = true};
  const double tiles = products * std::ceil(k / array_) * std::ceil(n / array_);
  const auto streamed = static_cast<Count>(std::ceil(rows / std::max(1.0, units_ / tiles)));
  const double later_folds = std::max(0.0, tiles / units_ - 1);
  const double cycles =
      later_folds * real(fold_interval(array, streamed)) + real(fold_latency(array, streamed));
  return Flops(2 * cycles * units_ * array_ * array_) /
         (resources.peak(format) * fit_.matrix_efficiency);
}

Seconds TpuModel::on_vector_unit(double operations) const {
  return Flops(operations) / resources.vector_rate;
}

Seconds TpuModel::transfer(Bytes read, Bytes written) const {
  return (read / fit_.read_efficiency + written / fit_.write_efficiency) / resources.bandwidth;
}

Seconds TpuModel::pass_over(Bytes read, Bytes written) const {
  return transfer(read, written + (fit_.turnaround - 1) * std::min(read, written));
}

// Nothing hides the first block's load or the last one's arithmetic, so a kernel of a single block
// does one after the other.
KernelCost TpuModel::double_buffered(Seconds start, Seconds compute, Bound unit, Seconds memory,
                                     Bytes operands) const {
  const double blocks = operands / (fit_.block_mib * unit::MiB);
  const double exposed = 1 / std::sqrt(1 + blocks * blocks);
  KernelCost cost = pipelined(start, compute, unit, memory, fit_.friction * (1 - exposed));
  cost.time += exposed * std::min(compute, memory);
  return cost;
}

KernelCost TpuModel::time(const Matmul& matmul, const Work& work) const {
  const double batch = real(matmul.batch), groups = real(matmul.groups);
  const double m = real(matmul.m), n = real(matmul.n), k = real(matmul.k);
  const Format arithmetic = resources.arithmetic(matmul.activations);
  const bool routed = is_routed(matmul);
  const double rows = rows_of_a_group(matmul, arithmetic);
  Seconds matrix = on_arrays(batch * groups, rows, k, n, matmul.activations);
  if (routed) matrix = matrix / kernel_share + batch * groups * group_step;

  const Seconds thin = thin_on_vector_units(matmul, work, resources.vector_rate);

  // The vector unit brings operands into the arrays' format, and the result into its own.
  const double inputs = batch * m * k / real(matmul.window), weights = batch * groups * k * n;
  const double results = batch * m * n;
  double operations = matmul.quantises_input ? quantise_operations * inputs : 0;
  if (bits(matmul.weights) < bits(arithmetic)) operations += widen_operations * weights;
  if (matmul.activations != arithmetic && bits(matmul.activations) == bits(arithmetic)) {
    operations += fit_.convert_operations * (inputs + weights + results);
  }
  // Each block along k leaves the array on its own, to be scaled and added.
  const double rescaled = matmul.scaling == Scaling::block ? results * std::ceil(k / array_) : 0;
  const Seconds scaling = on_vector_unit(2 * rescaled);
  const Seconds compute =
      std::min(thin, overlapped(matrix, scaling, fit_.friction)) + on_vector_unit(operations);
  const Bound unit = matrix >= scaling && matrix <= thin ? Bound::matrix : Bound::vector;

  const auto lane_padding = [&](double size) {
    return std::min(most_padding, padded(size, lanes_) / size);
  };
  const Bytes vmem = std::clamp(resources.core_memory, unit::MiB, scoped_vmem);
  const double side = std::sqrt(vmem.value() / vmem_bytes_per_result);
  const Bytes again =
      cache_misses(smaller_operand(matmul), vmem / 2) * reread_in_blocks(matmul, side);
  const double read_padding =
      (inputs * lane_padding(k) + weights * lane_padding(n)) / (inputs + weights);
  const Bytes read = read_padding * Bytes(work.bytes_read) + again;
  const Bytes written = lane_padding(n) * Bytes(work.bytes_written);
  const Bytes operands(inputs * width(matmul.activations) + weights * width(matmul.weights) +
                       results * width(matmul.output));
  return double_buffered(fit_.launch_us * unit::us, compute, unit, transfer(read, written),
                         operands);
}

// Keys, then values, stand in the arrays while the queries that share them stream past.
KernelCost TpuModel::time(const Attention& attention, const Work& work) const {
  const double batch = real(attention.batch), queries = real(attention.q_len);
  const double q_blocks = std::ceil(queries / attention_block);
  const double keys = padded(blocked_keys(attention, attention_block), lanes_);
  const double rows =
      padded(ratio(attention.heads, attention.kv_heads) * queries / q_blocks, sublanes);
  const double products = batch * real(attention.kv_heads) * q_blocks;
  const double passes = attention.backward ? backward_matmuls : 1;
  const Seconds matrix =
      (on_arrays(products, rows, real(attention.qk_dim), keys, attention.format) +
       on_arrays(products, rows, keys, real(attention.v_dim), attention.format)) /
      kernel_share;
  const Seconds vector = on_vector_unit(
      products * rows * keys * (attention.paged ? paged_.score_operations : softmax_operations));
  const Seconds compute = passes * overlapped(matrix, vector, softmax_friction);
  const Bound unit = matrix >= vector ? Bound::matrix : Bound::vector;

  // Every block of queries fetches its keys anew.
  const double fetches = attention.paged ? std::max(1.0, queries / tuning_.query_block) : q_blocks;
  const Bytes again =
      (fetches - 1) * batch * real(attention.kv_heads) * keys * cached_key(attention);
  const Bytes read = Bytes(work.bytes_read) + again, written(work.bytes_written);
  const Seconds launch = fit_.launch_us * unit::us;
  if (!attention.paged) {
    return double_buffered(launch, compute, unit, transfer(read, written), traffic(work));
  }
  const bool decodes = queries <= sublanes;
  const Seconds scalar = batch * (decodes ? paged_.sequence_us : paged_.prompt_us) * unit::us;
  const Seconds unpacking(
      decodes && attention.kv_heads == 1 ? batch * keys * tuning_.lone_head_ns * 1e-9 : 0);
  return pipelined(launch + scalar + unpacking, compute, unit,
                   transfer(read / paged_.page_efficiency, written), softmax_friction);
}

KernelCost TpuModel::time(const Scan& scan, const Work& work) const {
  const auto filled = [&](Count size) { return real(size) / padded(real(size), array_); };
  const Seconds matrix =
      Flops(work.matrix_flops) / (resources.peak(scan.format) * fit_.matrix_efficiency *
                                  kernel_share * filled(scan.key_dim) * filled(scan.value_dim));
  const Seconds vector = on_vector_unit(real(work.vector_operations) / scan_vector_share);
  return pipelined(fit_.launch_us * unit::us, matrix + vector,
                   matrix >= vector ? Bound::matrix : Bound::vector,
                   pass_over(Bytes(work.bytes_read), Bytes(work.bytes_written)), softmax_friction);
}

KernelCost TpuModel::time(const Stream& stream, const Work& work) const {
  return pipelined(fit_.pass_us * unit::us, on_vector_unit(real(stream.operations)), Bound::vector,
                   pass_over(Bytes(work.bytes_read), Bytes(work.bytes_written)), fit_.friction);
}

// Rows move in whole lines of 32-bit lanes; a scatter also reads the rows that it adds to.
KernelCost TpuModel::time(const Gather& gather, const Work& /*work*/) const {
  const Bytes bytes(real(gather.rows) * padded(real(gather.row_bytes), 4 * lanes_));
  const double issuers = std::max(resources.cores, sparse_cores_ * sparse_core_tiles);
  return pipelined(fit_.launch_us * unit::us, real(gather.rows) / issuers * row_issue,
                   Bound::latency, pass_over((gather.scatter ? 2 : 1) * bytes, bytes),
                   fit_.friction);
}

}  // namespace flopcast
