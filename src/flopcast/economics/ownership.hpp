// What owned chips cost. They lose their value evenly over their life and are then bought again;
// what is left of it at the end is credited. Tax, and building a machine room, are left out.
#pragma once

#include "flopcast/core/units.hpp"

namespace flopcast {

// All are assumptions.
struct Ownership {
  Seconds lifetime = 4 * unit::year;
  Seconds delivery = 3 * unit::month;
  double cost_of_capital = 0.08;    // A year, on the value that is left.
  double upkeep = 0.10;             // A year, on the purchase price: space, support and staff.
  double usd_per_kwh = 0.0892;      // Virginia's industrial rate (US EIA, 2023).
  double pue = 1.56;                // Commonly quoted as the mean of all data centres.
  double grid_gco2e_per_kwh = 396;  // Of Virginia's grid; see data/regions.csv.
};

struct OwningCost {
  Dollars purchases;  // The first and any replacements.
  Dollars depreciation, capital, upkeep;
};

OwningCost owning_cost(Dollars price, Seconds held, const Ownership& ownership);

}  // namespace flopcast
