// What the three device models have in common: the questions that they answer and a few formulas.
#pragma once

#include <algorithm>
#include <cmath>

#include "flopcast/device/device.hpp"
#include "flopcast/device/power.hpp"
#include "flopcast/device/resources.hpp"

namespace flopcast {

class DeviceModel {
 public:
  DeviceModel(const Chip& chip, const Calibration& calibration)
      : resources(chip), power(chip, calibration) {}
  virtual ~DeviceModel() = default;

  // Each leaves the energy to `power`.
  virtual KernelCost time(const Matmul& matmul, const Work& work) const = 0;
  virtual KernelCost time(const Attention& attention, const Work& work) const = 0;
  virtual KernelCost time(const Scan& scan, const Work& work) const = 0;
  virtual KernelCost time(const Stream& stream, const Work& work) const = 0;
  virtual KernelCost time(const Gather& gather, const Work& work) const = 0;

  Resources resources;
  PowerModel power;
};

constexpr double real(Count count) { return static_cast<double>(count); }
inline double padded(double size, double multiple) { return std::ceil(size / multiple) * multiple; }
constexpr double width(Format format) { return bits(format) / 8.0; }
inline Bytes traffic(const Work& work) {
  return Bytes(real(work.bytes_read) + real(work.bytes_written));
}

// Two activities that run side by side but sometimes wait for each other. `friction` is the share
// of the shorter that shows when they are equally long; it fades as they grow apart.
inline Seconds overlapped(Seconds a, Seconds b, double friction) {
  const auto [shorter, longer] = std::minmax(a, b);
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

// Blocks of rows that a matmul's m rows take. Uneven groups each waste half a block on average.
inline double row_blocks(const Matmul& matmul, double block) {
  const double rows = real(matmul.m), groups = real(matmul.groups);
  if (matmul.groups == 1) return std::ceil(rows / block);
  return std::max(groups, (rows + groups * (block - 1) / 2) / block);
}

// Query-key pairs that one head computes in blocks: those that the mask cuts are computed whole.
inline double blocked_pairs(const Attention& attention, double q_block, double kv_block) {
  const double queries = real(attention.q_len), keys = real(visible_keys(attention));
  const double edges = (attention.causal ? 1 : 0) + (attention.window > 0 ? 1 : 0);
  const double overhang = edges * std::min(queries, std::max(q_block, kv_block)) / 2;
  const double reach = std::min(keys, real(attended_pairs(attention)) / queries + overhang);
  return padded(queries, q_block) * std::max(reach, kv_block);
}

// The backward pass of fused attention computes the scores again: five matmuls for the forward two.
inline constexpr double backward_matmuls = 2.5;

}  // namespace flopcast
