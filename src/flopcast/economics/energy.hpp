// Energy at the meter: chips, their share of the hosts, and the building's cooling and losses.
// Carbon is that of the region's grid; certificates and the making of the hardware are left out.
#pragma once

#include <optional>
#include <string>

#include "flopcast/catalog/chip.hpp"

namespace flopcast {

// Meter energy over computer energy. Chips are compared in one building, whoever rents them: this
// is the mean of Google's, Amazon's and Microsoft's fleets in data/regions.csv.
inline constexpr double usual_pue = 1.14;

// `chip_energy` is that of all `chips` over `time`, idle time included.
Ranged<Joules> meter_energy(const Chip& chip, Count chips, Seconds time, Joules chip_energy,
                            double pue = usual_pue);

// Without a published power figure, a chip's energy is unknown and is shown so.
bool has_power_figure(const Chip& chip);

struct Site {
  double pue = usual_pue;
  std::optional<double> grams_per_kwh;  // CO2e

  std::optional<double> carbon_kg(Joules at_meter) const;
};

Site site_of(std::string_view provider, std::string_view region);

// For a report's list of assumptions.
std::string energy_basis();

}  // namespace flopcast
