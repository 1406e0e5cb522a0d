#include "flopcast/device/gpu_attention.hpp"

namespace flopcast {
namespace {

using Prefill = GpuPrefillFit;
using Decode = GpuDecodeFit;

constexpr Fitted<Prefill> prefill_parameters[] = {
    {&Prefill::start_us, {"start_us", 4, 0.3, 20, 0.25, "Setting up, beyond a plain launch"}},
    {&Prefill::feed_products,
     {"feed_products", 3000, 200, 100000, 0.5,
      "Products whose operands a core can fetch in a clock, during which its tensor cores wait"}},
    {&Prefill::power_share,
     {"power_share", 0.8, 0.3, 1.4, 0.08, "Rate under the power limit, as a share of a matmul's"}},
    {&Prefill::softmax_operations,
     {"softmax_operations", 8, 3, 30, 0.15, "Vector operations for one score"}},
    {&Prefill::wide_slowdown,
     {"wide_slowdown", 1, 0.7, 4, 0.15, "Of the inner loop with heads of 256, against 128"}},
    {&Prefill::narrow_slowdown,
     {"narrow_slowdown", 1.1, 0.7, 4, 0.15, "Of the inner loop with heads of 64, against 128"}},
    {&Prefill::task_us, {"task_us", 1.5, 0.1, 8, 0.4, "Starting one block of queries"}},
    {&Prefill::task_column_ns,
     {"task_column_ns", 2.5, 0.2, 15, 0.3, "Loading or storing one column of that block"}},
    {&Prefill::least_rows, {"least_rows", 64, 16, 128, 0.25, "The smallest block of queries"}},
    {&Prefill::tail,
     {"tail", 0.7, 0.1, 1, 0.2, "Share of the longest task that runs after the others end"}},
};

constexpr Fitted<Decode> decode_parameters[] = {
    {&Decode::start_us, {"start_us", 3, 0.3, 20, 0.3, "Setting up, beyond a plain launch"}},
    {&Decode::memory_efficiency,
     {"memory_efficiency", 0.9, 0.5, 0.97, 0.04, "Share of the bandwidth that is reached"}},
    {&Decode::friction,
     {"friction", 0.25, 0.02, 1, 0.3, "How much the cores and the memory wait for each other"}},
    {&Decode::feed_bytes,
     {"feed_bytes", 40, 6, 200, 0.3, "Bytes of the cache that a core takes in a clock"}},
    {&Decode::key_ns, {"key_ns", 3, 0.3, 20, 0.4, "A core's time for one key, whatever its size"}},
    {&Decode::row_key_ps,
     {"row_key_ps", 0.6, 0.05, 5, 0.4, "Added by each query head, for each element of the key"}},

    {&Decode::task_us, {"task_us", 0.7, 0.1, 5, 0.3, "Starting one head of one sequence"}},
    {&Decode::task_row_ns,
     {"task_row_ns", 0.15, 0.01, 1, 0.4, "Added by each element of its queries and results"}},
    {&Decode::least_keys, {"least_keys", 128, 16, 256, 0.25, "The smallest block of keys"}},
    {&Decode::split_us, {"split_us", 2.5, 0.3, 12, 0.4, "Combining the parts of split keys"}},
    {&Decode::most_splits,
     {"most_splits", 32, 1, 128, 0.4, "The most parts that keys are split into"}},
};

constexpr std::string_view prefill_variants[] = {"16-bit", "8-bit-cache", "8-bit"};

std::size_t prefill_variant(const Resources& gpu, const Attention& attention) {
  if (bits(gpu.arithmetic(attention.format)) < 16) return 2;
  const bool narrow_cache = bits(gpu.arithmetic(attention.kv_format)) < 16;
  return narrow_cache ? 1 : 0;
}

// Where a key serves a single query, libraries use a kernel without tensor cores.
constexpr std::string_view decode_variants[] = {"16-bit/shared", "16-bit/single", "8-bit/shared",
                                                "8-bit/single"};

std::size_t decode_variant(const Attention& attention) {
  const bool single = attention.heads == attention.kv_heads && attention.q_len == 1;
  return (bits(attention.kv_format) < 16 ? 2 : 0) + (single ? 1 : 0);
}

constexpr double block = 128;  // Queries and keys of a prefill kernel's tile.
constexpr double softmax_friction = 0.5, load_friction = 0.3;

// A decode kernel stacks the query heads that share keys into one tensor-core operand.
constexpr double least_decode_rows = 16, most_decode_rows = 64, decode_wave_tail = 0.3;
constexpr double decode_matrix_efficiency = 0.75;

// FlashAttention 2 and 3 report backward passes at 85 to 90% of their forward FLOP rate. The pass
// has a kernel before and after it, and its gradient of the queries goes through memory in fp32.
constexpr double backward_slowdown = 1.15, backward_launches = 3, backward_traffic = 1.5;

bool may_prefill(const Attention& attention) { return attention.q_len > 1 || attention.backward; }

bool may_decode(const Attention& attention) {
  return !attention.backward && (attention.q_len == 1 || attention.q_len < attention.kv_len);
}

// Kernels are tuned for heads of 128. Wider ones run short of registers; narrower ones hide less.
double head_slowdown(const Prefill& fit, double depth) {
  const double head = depth / 2;
  if (head >= 128) return std::lerp(1.0, fit.wide_slowdown, std::min(1.0, head / 128 - 1));
  return std::lerp(1.0, fit.narrow_slowdown, std::min(1.0, 2 - head / 64));
}

KernelCost prefill_time(const GpuCores& gpu, const Prefill& fit, const Attention& attention,
                        const Work& work) {
  const double queries = real(attention.q_len);
  const double depth = padded(real(attention.qk_dim), 32) + padded(real(attention.v_dim), 32);
  const double passes = attention.backward ? backward_matmuls * backward_slowdown : 1;
  const double rows = std::clamp(queries, fit.least_rows, block);
  const Seconds at_peak = Flops(2 * rows * depth) / gpu.core_peak(attention.format);
  const Seconds fetch(rows * depth / fit.feed_products / gpu.clock.value());
  const Seconds multiply = std::max(at_peak, head_slowdown(fit, depth) * (at_peak + fetch));
  const Seconds softmax = Flops(rows * fit.softmax_operations) / gpu.core_vector_rate();
  const Seconds per_key = overlapped(multiply, softmax, softmax_friction);
  const Seconds ends = (fit.task_us + 1e-3 * fit.task_column_ns * depth * rows / block) * unit::us;

  // Under a causal mask the last block of queries has about twice the mean's keys.
  const double mean_keys = std::max(fit.least_rows, blocked_keys(attention, block));
  const double most_keys =
      std::max(mean_keys, std::min(real(visible_keys(attention)), 2 * mean_keys));
  const double tasks = real(attention.batch) * real(attention.heads) * std::ceil(queries / block);
  const Seconds longest = most_keys * per_key + ends;
  const Seconds spread = tasks / gpu.cores * (mean_keys * per_key + ends) + fit.tail * longest;
  const double forward_flops = real(work.matrix_flops) / (attention.backward ? 2 : 1);
  const Seconds powered =
      Flops(forward_flops) / (gpu.sustained(attention.format) * fit.power_share);
  const Seconds compute = passes * overlapped(std::max(longest, spread), powered, clock_friction);

  const Seconds start =
      (attention.backward ? backward_launches : 1) * gpu.launch + fit.start_us * unit::us;
  const Bytes moved = (attention.backward ? backward_traffic : 1) * traffic(work);
  return pipelined(start, compute, multiply >= softmax ? Bound::matrix : Bound::vector,
                   moved / gpu.stream_bandwidth, load_friction);
}

KernelCost decode_time(const GpuCores& gpu, const Decode& fit, const Attention& attention,
                       const Work& work) {
  const double sharing = real(attention.q_len) * ratio(attention.heads, attention.kv_heads);
  const double row_blocks = std::ceil(sharing / most_decode_rows);
  const double rows = sharing / row_blocks, depth = real(attention.qk_dim + attention.v_dim);
  const double elements = std::min(rows, least_decode_rows) * depth;

  const FlopRate rate = std::min(gpu.peak(attention.format), gpu.sustained(attention.format));
  const Seconds multiply = Flops(2 * rows * depth) / (rate / gpu.cores * decode_matrix_efficiency);
  const Seconds handle = cached_key(attention) / gpu.per_clock(fit.feed_bytes) +
                         Seconds(1e-9 * fit.key_ns + 1e-12 * fit.row_key_ps * elements);
  const Seconds per_key = std::max(multiply, handle);
  const Seconds keys = std::max(fit.least_keys, real(visible_keys(attention))) * per_key;
  const Seconds ends = (fit.task_us + 1e-3 * fit.task_row_ns * elements) * unit::us;

  const double tasks = real(attention.batch) * real(attention.kv_heads) * row_blocks;
  const double load = tasks / gpu.cores;
  const Seconds whole = gpu.waves(tasks, decode_wave_tail) * (keys + ends);
  const Seconds split = std::max(load, 1 / fit.most_splits) * keys + std::max(load, 1.0) * ends +
                        fit.split_us * unit::us;
  return pipelined(gpu.launch + fit.start_us * unit::us, std::min(whole, split),
                   multiply >= handle ? Bound::matrix : Bound::latency,
                   traffic(work) / (gpu.bandwidth * fit.memory_efficiency), fit.friction);
}

}  // namespace

std::vector<FitScope> gpu_attention_parameters(const Chip& chip, const Attention& attention) {
  std::vector<FitScope> groups;
  const auto add = [&](std::string_view kind, std::string_view variant, const auto& table) {
    groups.push_back(
        fit_scope(gpu_kernel_root(kind), gpu_kernel_scope(kind, chip, variant), table));
  };
  if (may_prefill(attention)) {
    add("prefill", prefill_variants[prefill_variant(Resources(chip), attention)],
        prefill_parameters);
  }
  if (may_decode(attention)) {
    add("decode", decode_variants[decode_variant(attention)], decode_parameters);
  }
  return groups;
}

GpuAttention::GpuAttention(const Chip& chip, const Calibration& calibration) {
  std::ranges::transform(prefill_variants, prefill_.begin(), [&](std::string_view variant) {
    return calibration.resolve<Prefill>(gpu_kernel_scope("prefill", chip, variant),
                                        prefill_parameters);
  });
  std::ranges::transform(decode_variants, decode_.begin(), [&](std::string_view variant) {
    return calibration.resolve<Decode>(gpu_kernel_scope("decode", chip, variant),
                                       decode_parameters);
  });
}

KernelCost GpuAttention::time(const GpuCores& gpu, const Attention& attention,
                              const Work& work) const {
  const auto prefill = [&] {
    return prefill_time(gpu, prefill_[prefill_variant(gpu, attention)], attention, work);
  };
  if (!may_decode(attention)) return prefill();
  const KernelCost decode = decode_time(gpu, decode_[decode_variant(attention)], attention, work);
  return may_prefill(attention) ? std::ranges::min(decode, prefill(), {}, &KernelCost::time)
                                : decode;
}

}  // namespace flopcast
