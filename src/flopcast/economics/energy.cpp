#include "flopcast/economics/energy.hpp"

#include <fmt/core.h>

#include <cmath>

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/table.hpp"

namespace flopcast {
namespace {

// Assumed 80% ranges, in log units. A published power limit bounds a chip's draw; a fleet mean, all
// that is known of most TPUs, says less about one job. Hosts are estimated from whole servers.
constexpr double limited_chip_spread = 0.2, unlimited_chip_spread = 0.4, host_spread = 0.4;

}  // namespace

Ranged<Joules> meter_energy(const Chip& chip, Count chips, Seconds time, Joules chip_energy,
                            double pue) {
  const Joules host_energy = chip.host_power * time * static_cast<double>(chips);
  const double chip_spread = chip.power_limit ? limited_chip_spread : unlimited_chip_spread;
  const auto at = [&](double side) {
    return pue * (chip_energy * std::exp(side * chip_spread) +
                  host_energy * std::exp(side * host_spread));
  };
  return {at(0), at(-1), at(1)};
}

bool has_power_figure(const Chip& chip) { return chip.power_limit || chip.mean_power; }

std::optional<double> Site::carbon_kg(Joules at_meter) const {
  if (!grams_per_kwh) return std::nullopt;
  return at_meter / unit::kWh * *grams_per_kwh / 1000;
}

Site site_of(std::string_view provider, std::string_view region) {
  static const Table regions =
      parse_table(builtin_text("regions.csv"), "regions.csv", {{"provider", "region"}});
  Site site;
  // A provider's fleet comes first, with an empty region.
  for (const Row& row : regions.rows) {
    if (row.text("provider") != provider) continue;
    if (!row.text("region").empty() && row.text("region") != region) continue;
    site = {row.number("pue").value_or(site.pue), row.number("grid_gco2e_per_kwh")};
  }
  return site;
}

std::string energy_basis() {
  return fmt::format(
      "Energy is at the meter: chips and hosts, times {} for the building. It has been checked "
      "only on GPU serving and never decides the verdict.",
      usual_pue);
}

}  // namespace flopcast
