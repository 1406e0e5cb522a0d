#include "flopcast/economics/reservation.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace flopcast {
namespace {

Dollars cost_of(const std::optional<DollarRate>& rate, Seconds time) {
  if (time == Seconds{}) return {};
  return rate ? *rate * time : Dollars(std::numeric_limits<double>::infinity());
}

// Adds the commitments for the three years from `first_month`. `demand` is by falling chips.
void reserve_three_years(const std::vector<Spell>& demand, const Rates& rates, Count first_month,
                         std::vector<Reservation>& reservations) {
  Reservation whole{Term::three_year, first_month};
  std::array<Reservation, 3> yearly{{{Term::one_year, first_month},
                                     {Term::one_year, first_month + 12},
                                     {Term::one_year, first_month + 24}}};
  std::array<Seconds, 3> busy{};  // How long the layer is needed in each year.
  const Dollars one_year = cost_of(rates.one_year, unit::year);
  for (std::size_t i = 0; i < demand.size(); ++i) {
    if (whole.covers(demand[i].month)) {
      busy[static_cast<std::size_t>(demand[i].month - first_month) / 12] += demand[i].time;
    }
    const Count layer = demand[i].chips - (i + 1 < demand.size() ? demand[i + 1].chips : 0);
    if (layer == 0) continue;
    Dollars year_by_year;
    for (const Seconds time : busy) year_by_year += std::min(cost_of(rates.hourly, time), one_year);
    if (cost_of(rates.three_year, 3 * unit::year) < year_by_year) {
      whole.chips += layer;
      continue;
    }
    for (std::size_t year = 0; year < busy.size(); ++year) {
      if (one_year < cost_of(rates.hourly, busy[year])) yearly[year].chips += layer;
    }
  }
  for (const Reservation& one : {whole, yearly[0], yearly[1], yearly[2]}) {
    if (one.chips > 0) reservations.push_back(one);
  }
}

}  // namespace

std::vector<Reservation> cheapest_reservations(std::vector<Spell> demand, const Rates& rates) {
  std::erase_if(demand, [](const Spell& spell) { return spell.chips <= 0; });
  if (demand.empty() || (!rates.one_year && !rates.three_year)) return {};
  const auto [first, last] = std::ranges::minmax(demand, {}, &Spell::month);
  std::ranges::sort(demand, std::greater(), &Spell::chips);
  std::vector<Reservation> reservations;
  for (Count month = first.month; month <= last.month; month += 36) {
    reserve_three_years(demand, rates, month, reservations);
  }
  return reservations;
}

}  // namespace flopcast
