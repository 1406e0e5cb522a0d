// What the three device models have in common: the questions that they answer and a few formulas.
#pragma once

#include <algorithm>
#include <cmath>

#include "flopcast/catalog/fit_scope.hpp"
#include "flopcast/device/device.hpp"
#include "flopcast/device/power.hpp"
#include "flopcast/device/resources.hpp"

namespace flopcast {

class DeviceModel {
 public:
  DeviceModel(const Chip& chip, const Calibration& calibration)
      : resources(chip), power(chip, calibration) {}
  virtual ~DeviceModel() = default;

  // The bytes of `work` are those that cross the memory's pins. Each leaves the energy to `power`.
  virtual KernelCost time(const Matmul& matmul, const Work& work) const = 0;
  virtual KernelCost time(const Attention& attention, const Work& work) const = 0;
  virtual KernelCost time(const Scan& scan, const Work& work) const = 0;
  virtual KernelCost time(const Stream& stream, const Work& work) const = 0;
  virtual KernelCost time(const Gather& gather, const Work& work) const = 0;

  Resources resources;
  PowerModel power;
};

std::shared_ptr<const DeviceModel> device_model(const Chip& chip, const Calibration& calibration,
                                                std::string_view library);

// The parameters on which a kernel's time depends.
std::vector<FitScope> parameters_read(const Chip& chip, const Kernel& kernel,
                                      std::string_view library);

constexpr double real(Count count) { return static_cast<double>(count); }
inline double padded(double size, double multiple) { return std::ceil(size / multiple) * multiple; }
constexpr double width(Format format) { return bits(format) / 8.0; }
inline Bytes traffic(const Work& work) {
  return Bytes(real(work.bytes_read) + real(work.bytes_written));
}

// Two activities that run side by side but sometimes wait for each other. `friction` is the share
// of the shorter that shows when they are equally long; it fades as they grow apart.
inline Seconds overlapped(Seconds a, Seconds b, double friction) {
  const Seconds shorter = std::min(a, b), longer = std::max(a, b);
  return shorter > Seconds{} ? longer + friction * shorter * (shorter / longer) : longer;
}

// A kernel that waits for `latency` and then computes on `unit` while its operands stream.
inline KernelCost pipelined(Seconds latency, Seconds compute, Bound unit, Seconds memory,
                            double friction) {
  const Seconds longer = std::max(compute, memory);
  const Bound streaming = compute >= memory ? unit : Bound::memory;
  return {.time = latency + overlapped(compute, memory, friction),
          .compute = compute,
          .memory = memory,
          .latency = latency,
          .bound = latency > longer ? Bound::latency : streaming};
}

// The share of reused data that a cache has lost: none well below its capacity, all well above.
inline double cache_misses(Bytes footprint, Bytes capacity) {
  if (capacity <= Bytes{}) return 1;
  const double fill = footprint / capacity;
  return 1 - 1 / (1 + fill * fill * fill);
}

inline bool is_routed(const Matmul& matmul) { return matmul.routed || matmul.groups > 1; }

// A depthwise convolution or an outer product would leave matrix units nearly empty, so it runs on
// the vector units if they are quicker. Loads and shuffles take three slots in four (an estimate).
inline Seconds thin_on_vector_units(const Matmul& matmul, const Work& work, FlopRate vector_rate) {
  constexpr Count thin = 8;
  constexpr double share = 0.25;
  const bool fits = std::min(matmul.n, matmul.k) < thin && matmul.activations != Format::fp64;
  return fits ? Flops(real(work.matrix_flops) / 2) / (vector_rate * share) : Seconds(HUGE_VAL);
}

// Blocks of rows that a matmul's m rows take. Uneven groups each waste half a block on average.
inline double row_blocks(const Matmul& matmul, double block) {
  const double rows = real(matmul.m), groups = real(matmul.groups);
  if (matmul.groups == 1) return std::ceil(rows / block);
  return std::max(groups, (rows + groups * (block - 1) / 2) / block);
}

// What a matmul reads again when it works on square blocks of the result, `side` elements wide,
// and nothing stays on chip between blocks.
inline Bytes reread_in_blocks(const Matmul& matmul, double side) {
  const double m = real(matmul.m), n = real(matmul.n), groups = real(matmul.groups);
  const double inputs = m * width(matmul.activations) / real(matmul.window);
  const double weights = groups * n * width(matmul.weights);
  return Bytes(
      real(matmul.batch) * real(matmul.k) *
      (inputs * std::max(0.0, n / side - 1) + weights * std::max(0.0, m / groups / side - 1)));
}

// The smaller of one product's two operands. If it stays on chip, nothing is read twice.
inline Bytes smaller_operand(const Matmul& matmul) {
  return Bytes(real(matmul.k) * std::min(ratio(matmul.m, matmul.groups) * width(matmul.activations),
                                         real(matmul.n) * width(matmul.weights)));
}

// The keys that a query is multiplied with, on average: blocks that the mask cuts are done whole.
inline double blocked_keys(const Attention& attention, double block) {
  const double queries = real(attention.q_len), keys = real(visible_keys(attention));
  const double edges = (attention.causal ? 1 : 0) + (attention.window > 0 ? 1 : 0);
  const double overhang = edges * std::min(queries, block) / 2;
  const double attended = real(attended_pairs(attention)) / queries;
  return std::max(attended, std::min(keys, attended + overhang));
}

// The bytes that the cache holds for one position of one key-value head.
inline Bytes cached_key(const Attention& attention) {
  const Count elements = attention.qk_dim + (attention.values_in_keys ? 0 : attention.v_dim);
  return Bytes(real(elements) * width(attention.kv_format));
}

// The backward pass of fused attention computes the scores again: five matmuls for the forward two.
inline constexpr double backward_matmuls = 2.5;

}  // namespace flopcast
