#include "flopcast/device/gpu_cores.hpp"

#include <fmt/core.h>

namespace flopcast {
namespace {

constexpr Fitted<GpuFit> parameters[] = {
    {&GpuFit::launch_us, {"launch_us", 2, 1, 8, 0.2, "Starting a kernel and draining it"}},
    {&GpuFit::memory_efficiency,
     {"memory_efficiency", 0.87, 0.5, 0.92, 0.03, "Share of the bandwidth that a pass reaches"}},
    {&GpuFit::flop_pj,
     {"flop_pj", 1.5, 0.3, 6, 0.2,
      "Board energy for a 16-bit FLOP at the rated clock, in a design of 2022"}},
};

// Best matmul rates and power limits from the V100 to the B200 imply about this gain a year.
constexpr double yearly_energy_gain = 1.2, reference_year = 2022, most_years = 6;

// L2 is built of partitions that each keep their own copy of a line, and holds results as well.
constexpr double usable_cache = 0.4;

// Power rises with the clock and with the voltage that the clock needs, together about as its
// square. A chip whose peak would take more than its limit slows down until it does not.
double share_within(Watts limit, Watts at_peak) { return std::sqrt(limit / at_peak); }

}  // namespace

FitScope gpu_core_parameters(const Chip& chip) {
  return fit_scope("device/gpu", "device/" + chip.lineage(), parameters);
}

std::string gpu_kernel_root(std::string_view kind) { return fmt::format("device/gpu-{}", kind); }

std::string gpu_kernel_scope(std::string_view kind, const Chip& chip, std::string_view variant) {
  return fmt::format("device/gpu-{}/{}/{}/{}/{}", kind, chip.vendor, chip.family, variant, chip.id);
}

GpuCores::GpuCores(const Chip& chip, const Calibration& calibration) : Resources(chip) {
  const auto fit = calibration.resolve<GpuFit>("device/" + chip.lineage(), parameters);
  launch = fit.launch_us * unit::us;
  stream_bandwidth = bandwidth * fit.memory_efficiency;

  const double age = chip.year > 0 ? reference_year - chip.year : 0;
  const auto per_flop = Joules(1e-12 * fit.flop_pj) / Flops(1) *
                        std::pow(yearly_energy_gain, std::clamp(age, -most_years, most_years));
  const Watts limit = rated_power(chip) / real(chip.devices);
  for (const Format format : all_formats) {
    const Watts at_peak = peak(format) * per_flop * (bits(arithmetic(format)) / 16.0);
    sustained_rates[static_cast<std::size_t>(format)] = peak(format) * share_within(limit, at_peak);
  }
}

double GpuCores::misses(Bytes footprint) const {
  return cache_misses(footprint, usable_cache * shared_cache);
}

}  // namespace flopcast
