#include "flopcast/device/gpu_matmul.hpp"

#include "flopcast/device/tiling.hpp"

namespace flopcast {
namespace {

using Fit = GpuMatmulFit;

constexpr Fitted<Fit> parameters[] = {
    {&Fit::rate_share,
     {"rate_share", 1, 0.2, 1.25, 0.08, "Arithmetic rate, as a share of a dense 16-bit kernel's"}},
    {&Fit::memory_efficiency,
     {"memory_efficiency", 0.87, 0.5, 0.97, 0.04, "Share of the bandwidth that is reached"}},
    {&Fit::write_weight,
     {"write_weight", 0.9, 0.3, 2, 0.15, "Delay of a byte written, against a byte read"}},
    {&Fit::friction,
     {"friction", 0.3, 0.02, 1, 0.2, "How much arithmetic and transfers wait for each other"}},
    {&Fit::ramp_us, {"ramp_us", 0.8, 0.1, 4, 0.3, "Lost while memory comes up to its full rate"}},
    {&Fit::feed_bytes,
     {"feed_bytes", 50, 10, 256, 0.3, "Bytes a clock that reach a core from L2 and its cluster"}},
    {&Fit::store_bytes, {"store_bytes", 16, 2, 64, 0.3, "Bytes a clock that a core writes out"}},
    {&Fit::step_clocks,
     {"step_clocks", 0.5, 0.05, 16, 0.5, "Clocks of waiting for each byte along k"}},
    {&Fit::tile_us, {"tile_us", 0.25, 0.02, 8, 0.5, "Filling a tile's pipeline"}},
    {&Fit::least_rows, {"least_rows", 16, 4, 160, 0.4, "The fewest rows that a tile computes"}},
    {&Fit::wave_tail,
     {"wave_tail", 0.55, 0.1, 1, 0.2, "Share of the last wave's idle cores that is lost"}},
    {&Fit::split_us, {"split_us", 2.5, 0.3, 12, 0.3, "Starting the sum of a split k"}},
    {&Fit::most_splits, {"most_splits", 16, 4, 64, 0.25, "The most parts that k is split into"}},
    {&Fit::split_share,
     {"split_share", 0.8, 0.01, 1, 0.7, "Share of a split's gain that the library's choices get"}},
    {&Fit::setup_us,
     {"setup_us", 7, 0.3, 25, 0.25, "Starting the passes that quantise or sort the input"}},
    {&Fit::setup_bytes,
     {"setup_bytes", 4, 0.1, 16, 0.4, "Bytes that those passes move for an input element"}},
    {&Fit::setup_cached,
     {"setup_cached", 0.7, 0.1, 1, 0.2, "Share of their time left if the input stays in L2"}},
};

struct Variant {
  std::string_view kind, name;
};

constexpr Variant variants[] = {
    {"matmul", "16-bit"}, {"matmul", "8-bit"},  {"matmul", "4-bit"},        {"experts", "16-bit"},
    {"experts", "8-bit"}, {"experts", "4-bit"}, {"experts", "8-bit-blocks"}};
constexpr std::size_t dense_16_bit = 0, first_routed = 3, routed_blocks = 6;

std::size_t variant_of(const Matmul& matmul, Format arithmetic) {
  const std::size_t by_width = bits(arithmetic) >= 16 ? 0 : bits(arithmetic) == 8 ? 1 : 2;
  if (!is_routed(matmul)) return by_width;
  return by_width == 1 && matmul.scaling == Scaling::block ? routed_blocks
                                                           : first_routed + by_width;
}

Fit fit_of(const Chip& chip, const Calibration& calibration, std::size_t variant) {
  const auto& [kind, name] = variants[variant];
  Fit fit = calibration.resolve<Fit>(gpu_kernel_scope(kind, chip, name), parameters);
  if (variant == dense_16_bit) fit.rate_share = 1;  // The others are measured against it.
  return fit;
}

struct Tile {
  double rows, columns;
};

constexpr Tile tiles[] = {{256, 256}, {256, 128}, {128, 256}, {128, 192}, {192, 128},
                          {128, 128}, {96, 128},  {64, 128},  {128, 64},  {64, 64},
                          {32, 64},   {16, 128},  {16, 32}};

constexpr double k_step_bytes = 64;    // A tile advances along k by at least this much.
constexpr double load_friction = 0.2;  // Between a tile's loads and its arithmetic.

constexpr Seconds ramp_length = 2 * unit::us;  // A transfer this short pays half of the ramp.
constexpr double partial_sum_bytes = 8, partial_sum_bytes_per_clock = 20;  // fp32, out and back.

// Estimates, for kernels that no measurement covers.
constexpr double plain_core_share = 0.8;  // Without tensor cores, loads take issue slots.
constexpr double unpacking_share = 0.88;  // Kernels that scale or widen inside their loop.
constexpr double widen_operations = 2;    // To unpack and scale one narrow weight.
constexpr double widened_rows = 16;       // Kernels that do so are written for decoding.
constexpr double unaligned_slowdown = 2;  // Rows of odd length cannot be moved in wide words.

// Four-bit arithmetic reads an 8-bit scale with every 16 values.
constexpr double scale_traffic_4_bit = 1.125;

bool widens_weights(const GpuCores& gpu, const Matmul& matmul) {
  return bits(matmul.weights) < bits(gpu.arithmetic(matmul.activations));
}

double rate_share(const GpuCores& gpu, const Fit& fit, const Matmul& matmul) {
  if (!gpu.on_tensor_cores(matmul.activations)) return fit.rate_share * plain_core_share;
  const bool scales_blocks = matmul.scaling == Scaling::block && !is_routed(matmul) &&
                             bits(gpu.arithmetic(matmul.activations)) == 8;
  return fit.rate_share * (scales_blocks || widens_weights(gpu, matmul) ? unpacking_share : 1);
}

struct Tiled {
  Seconds time{HUGE_VAL};
  Tile tile{};
  double splits = 1;

  bool operator<(const Tiled& other) const { return time < other.time; }
};

// The best tile and its time on the cores, if memory and power set no limit.
Tiled best_tile(const GpuCores& gpu, const Fit& fit, const Matmul& matmul, double share) {
  const Format arithmetic = gpu.arithmetic(matmul.activations);
  const double batch = real(matmul.batch), m = real(matmul.m), n = real(matmul.n);
  const double k = padded(real(matmul.k), k_step_bytes / width(arithmetic));
  const bool tensor_cores = gpu.on_tensor_cores(matmul.activations);
  const bool widens = widens_weights(gpu, matmul);
  const double tuned_rows = widens ? std::min(fit.least_rows, widened_rows) : fit.least_rows;
  const double least_rows = tensor_cores ? tuned_rows : 1;
  const double filled_rows = std::max(least_rows, m / real(matmul.groups));

  const Seconds per_product = Flops(2) / (gpu.core_peak(matmul.activations) * std::min(1.0, share));
  const Seconds per_weight = widens ? Flops(widen_operations) / gpu.core_vector_rate() : Seconds{};
  const Seconds per_input = Bytes(width(matmul.activations)) / gpu.per_clock(fit.feed_bytes);
  const Seconds per_packed_load = Bytes(width(matmul.weights)) / gpu.per_clock(fit.feed_bytes);
  const Seconds per_wide_load =
      std::max(per_packed_load, Bytes(width(arithmetic)) / gpu.per_clock(fit.feed_bytes));
  const Seconds per_result = Bytes(width(matmul.output)) / gpu.per_clock(fit.store_bytes);
  const Seconds wait = fit.step_clocks * width(arithmetic) * Seconds(1 / gpu.clock.value());
  const Seconds per_split = Bytes(partial_sum_bytes * batch * m * n) /
                            (gpu.per_clock(partial_sum_bytes_per_clock) * gpu.cores);

  Tiled whole, split;
  for (const auto& [rows, columns] : tiles) {
    const double loaded_rows = std::min(std::max(rows, least_rows), filled_rows);
    const double computed_rows = tensor_cores ? std::max(rows, least_rows) : loaded_rows;
    const Seconds multiply = columns * (computed_rows * per_product + per_weight);
    // Only a short tile unpacks its weights in registers; a tall one stages them at full width.
    const Seconds per_weight_load = rows <= 2 * widened_rows ? per_packed_load : per_wide_load;
    const Seconds load = wait + loaded_rows * per_input + columns * per_weight_load;
    const Seconds loop = k * overlapped(multiply, load, load_friction);
    const Seconds ends = fit.tile_us * unit::us + std::min(rows, m) * columns * per_result;
    const double count = batch * row_blocks(matmul, rows) * std::ceil(n / columns);
    whole = std::min(whole, {gpu.waves(count, fit.wave_tail) * (loop + ends), {rows, columns}});
    if (count >= gpu.cores) continue;
    const double splits = std::min(gpu.cores / count, fit.most_splits);
    const Seconds time = loop / splits + ends + fit.split_us * unit::us + splits * per_split;
    split = std::min(split, {time, {rows, columns}, splits});
  }
  Tiled best = std::min(whole, split);
  if (split < whole) best.time = whole.time * std::pow(split.time / whole.time, fit.split_share);
  const bool unaligned = tensor_cores && matmul.n % 2 == 1 && matmul.n > 1;
  if (unaligned) best.time *= unaligned_slowdown;
  return best;
}

Seconds memory_time(const GpuCores& gpu, const Fit& fit, const Matmul& matmul, const Work& work) {
  // The tiles of one wave share their operands through L2; later waves may have to fetch them anew.
  const double wave_side = std::sqrt(gpu.cores * 256 * 256);
  const Bytes again = gpu.misses(smaller_operand(matmul)) * reread_in_blocks(matmul, wave_side);
  const double scales =
      bits(matmul.weights) == 4 && matmul.weights == matmul.activations ? scale_traffic_4_bit : 1;
  const Bytes weighted =
      scales * (Bytes(work.bytes_read) + again) + fit.write_weight * Bytes(work.bytes_written);
  return std::max(weighted / fit.memory_efficiency, traffic(work)) / gpu.bandwidth;
}

Seconds setup_passes(const GpuCores& gpu, const Fit& fit, const Matmul& matmul) {
  const double inputs = real(matmul.batch) * real(matmul.m) * real(matmul.k) / real(matmul.window);
  const Bytes both_copies(inputs * (width(Format::bf16) + width(matmul.activations)));
  return std::lerp(fit.setup_cached, 1.0, gpu.misses(both_copies)) *
         Bytes(fit.setup_bytes * inputs) / gpu.bandwidth;
}

}  // namespace

FitScope gpu_matmul_parameters(const Chip& chip, const Matmul& matmul) {
  const auto& [kind, name] =
      variants[variant_of(matmul, Resources(chip).arithmetic(matmul.activations))];
  return fit_scope(gpu_kernel_root(kind), gpu_kernel_scope(kind, chip, name), parameters);
}

GpuTiling gpu_tiling(const Chip& chip, const Calibration& calibration, const Matmul& matmul) {
  const GpuCores gpu(chip, calibration);
  const Fit fit = fit_of(chip, calibration, variant_of(matmul, gpu.arithmetic(matmul.activations)));
  const Tiled best = best_tile(gpu, fit, matmul, rate_share(gpu, fit, matmul));
  return {std::llround(best.tile.rows), std::llround(best.tile.columns),
          static_cast<Count>(best.splits), std::llround(gpu.cores)};
}

GpuMatmuls::GpuMatmuls(const Chip& chip, const Calibration& calibration) {
  for (std::size_t i = 0; i < fits_.size(); ++i) fits_[i] = fit_of(chip, calibration, i);
}

KernelCost GpuMatmuls::time(const GpuCores& gpu, const Matmul& matmul, const Work& work) const {
  const Fit& fit = fits_[variant_of(matmul, gpu.arithmetic(matmul.activations))];
  const double share = rate_share(gpu, fit, matmul);
  const Seconds powered = Flops(work.matrix_flops) / (gpu.sustained(matmul.activations) * share);
  const Seconds tiled =
      overlapped(best_tile(gpu, fit, matmul, share).time, powered, clock_friction);
  const Seconds compute = std::min(tiled, thin_on_vector_units(matmul, work, gpu.vector_rate));
  const Bound unit = compute < tiled ? Bound::vector : Bound::matrix;
  const Seconds memory = memory_time(gpu, fit, matmul, work);
  const Seconds start = gpu.launch + fit.ramp_us * unit::us * (memory / (memory + ramp_length));
  if (!matmul.quantises_input && !is_routed(matmul)) {
    return pipelined(start, compute, unit, memory, fit.friction);
  }
  // The passes over the input end before the matmul begins.
  const Seconds passes = setup_passes(gpu, fit, matmul);
  KernelCost cost = pipelined(start + fit.setup_us * unit::us, compute, unit, memory + passes, 0);
  cost.time = cost.latency + passes + overlapped(compute, memory, fit.friction);
  return cost;
}

}  // namespace flopcast
