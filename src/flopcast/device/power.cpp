#include "flopcast/device/power.hpp"

#include <algorithm>

namespace flopcast {
namespace {

// Starting values: an H100 idles at 72 of 700 W, its memory takes about 12 pJ a bit (Antepara,
// SC'25), and large matmuls hold it at its limit.
constexpr Fitted<PowerFit> parameters[] = {
    {&PowerFit::idle_share,
     {"idle_share", 0.12, 0.03, 0.5, 0.05, "Idle power, where none is published"}},
    {&PowerFit::active_share,
     {"active_share", 0.17, 0.02, 0.5, 0.13, "Added while any kernel runs"}},
    {&PowerFit::matrix_share,
     {"matrix_share", 0.9, 0.3, 2.5, 0.12, "Added by matrix units at their peak"}},
    {&PowerFit::memory_share,
     {"memory_share", 0.45, 0.1, 1, 0.08, "Added by memory at its full bandwidth"}},
};

constexpr double vector_share = 0.4;  // An estimate: no measurement isolates the vector units.

// TPU v3 and v4 peak at 1.19 and 1.13 times their mean power (Jouppi, ISCA 2023).
constexpr double peak_over_mean = 1.16;

// For a chip with no published power at all. They give 1 kW for TPU7x and 250 W for TPU v5p.
constexpr auto energy_per_flop = Joules(0.3e-12) / Flops(1);
constexpr auto energy_per_byte = Joules(40e-12) / Bytes(1);

}  // namespace

Watts rated_power(const Chip& chip) {
  if (chip.power_limit) return *chip.power_limit;
  if (chip.mean_power) return *chip.mean_power * peak_over_mean;
  return chip.peak(Format::bf16) * energy_per_flop + chip.memory_bandwidth * energy_per_byte;
}

std::span<const Fitted<PowerFit>> power_parameters() { return parameters; }

std::string power_scope(const Chip& chip) { return "power/" + chip.lineage(); }

PowerModel::PowerModel(const Chip& chip, const Calibration& calibration)
    : fit_(calibration.resolve(power_scope(chip), power_parameters())) {
  const auto devices = static_cast<double>(chip.devices);
  const Watts rated = rated_power(chip);
  rated_ = rated / devices;
  idle_ = std::min(rated, chip.idle_power.value_or(fit_.idle_share * rated)) / devices;
}

Joules PowerModel::energy(Seconds time, const Activity& activity) const {
  const Seconds at_rated_power = fit_.active_share * time + fit_.matrix_share * activity.matrix +
                                 vector_share * activity.vector +
                                 fit_.memory_share * activity.memory;
  return std::min(idle_ * time + rated_ * at_rated_power, rated_ * time);
}

}  // namespace flopcast
