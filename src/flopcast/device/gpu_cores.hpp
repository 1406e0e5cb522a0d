// What all of a GPU's kernels share: its cores, its memory and the clock under its power limit.
#pragma once

#include "flopcast/device/model.hpp"

namespace flopcast {

struct GpuFit {
  double launch_us, memory_efficiency, flop_pj;
};

FitScope gpu_core_parameters(const Chip& chip);

// One kind of kernel's parameters stand at "device/gpu-<kind>/<vendor>/<family>/<variant>/<chip>":
// chips of a family run the same kernels, and a family's formats have more in common than not.
std::string gpu_kernel_root(std::string_view kind);
std::string gpu_kernel_scope(std::string_view kind, const Chip& chip, std::string_view variant);

// Between the time that a kernel's cores need and the time that the power limit allows.
inline constexpr double clock_friction = 0.06;

struct GpuCores : Resources {
  GpuCores(const Chip& chip, const Calibration& calibration);

  FlopRate core_peak(Format format) const { return peak(format) / cores; }
  FlopRate core_vector_rate() const { return vector_rate / cores; }
  Bandwidth per_clock(double bytes) const { return Bytes(bytes) * clock; }

  // The rate that the power limit would let a large matmul keep; it may lie above the peak.
  FlopRate sustained(Format format) const {
    return sustained_rates[static_cast<std::size_t>(format)];
  }

  bool on_tensor_cores(Format format) const {
    return arithmetic(format) != Format::fp32 && arithmetic(format) != Format::fp64;
  }

  // The share of `footprint` that L2 has lost by the time that it is needed again.
  double misses(Bytes footprint) const;

  // Of tasks that each fill a core. A part-filled last wave costs `tail` of its idle share.
  double waves(double tasks, double tail) const {
    const double exact = tasks / cores;
    return exact <= 1 ? 1 : exact + tail * (std::ceil(exact) - exact);
  }

  Seconds launch;
  Bandwidth stream_bandwidth;  // What a plain pass over memory reaches.
  std::array<FlopRate, all_formats.size()> sustained_rates{};
};

}  // namespace flopcast
