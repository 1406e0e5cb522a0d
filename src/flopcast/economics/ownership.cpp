#include "flopcast/economics/ownership.hpp"

#include <cmath>

namespace flopcast {

OwningCost owning_cost(Dollars price, Seconds held, const Ownership& ownership) {
  constexpr double rounding_error = 1e-9;
  const double lives = held / ownership.lifetime;
  const double whole = std::floor(lives), part = lives - whole;
  // The value left, as a share of the price, summed over time: a triangle for each life.
  const Seconds tied_up = ownership.lifetime * (whole / 2 + part - part * part / 2);
  return {.purchases = price * std::ceil(lives - rounding_error),
          .depreciation = price * lives,
          .capital = price * ownership.cost_of_capital * (tied_up / unit::year),
          .upkeep = price * ownership.upkeep * (held / unit::year)};
}

}  // namespace flopcast
