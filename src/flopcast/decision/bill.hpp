// What a set of placements costs over the horizon, item by item and month by month.
#pragma once

#include <map>

#include "flopcast/decision/problem.hpp"
#include "flopcast/economics/reservation.hpp"

namespace flopcast {

// The first five are the terms, in their order.
enum class Item : std::uint8_t {
  on_demand,
  spot,
  flex,
  one_year,
  three_year,
  held,
  api,
  depreciation,
  capital,
  upkeep,
  power,
  cooling,
  storage,
  egress,
  migration,
  second_vendor,
};
inline constexpr std::size_t item_count = 16;

// The chips of one supply that workloads share.
struct Fleet {
  std::size_t supply = 0;
  Term term = Term::on_demand;
  Count peak_chips = 0, chips_bought = 0;
  std::vector<Reservation> reservations;
  Seconds hourly_time;     // Summed over the chips.
  Dollars cost;            // Of its chips alone.
  double utilisation = 0;  // Of the time that is paid for.
};

struct Bill {
  std::array<Dollars, item_count> items{};
  Dollars failures, idle;  // The parts of the chips' cost that do no work.
  Dollars purchases;       // Cash, of which the depreciation is the cost.
  // Cash by month. It leaves out what is settled at the end: commitments that outlast the horizon,
  // and the value left in purchases.
  std::vector<Dollars> monthly;
  std::optional<Ranged<Joules>> energy{std::in_place};  // Unknown if any part of it is.
  std::optional<double> carbon_kg = 0;
  std::vector<Fleet> fleets;
  Migration migration;
  Count moved_in_month = 0;  // Until then, some workloads run on today's setup.
  std::string shortage;      // Set if it needs chips that cannot be had.

  Dollars& operator[](Item item) { return items[static_cast<std::size_t>(item)]; }
  Dollars operator[](Item item) const { return items[static_cast<std::size_t>(item)]; }
  Dollars total() const;

  void add(const Bill& part);
  void pay(Item item, Dollars amount, Count month);
  void pay_evenly(Item item, Dollars amount, const Scenario& scenario, Seconds from, Seconds to);
};

// Commitments already held are paid for, whatever is placed on them.
Bill bill_for(const Problem& problem, const Placements& placements);

// Bills many sets of placements, and works out each part that they share once. Not for threads.
class Biller {
 public:
  explicit Biller(const Problem& problem) : problem_(problem) {}

  Bill bill(const Placements& placements);

 private:
  using Chips = std::pair<std::size_t, Term>;  // A supply, on a term.

  const Bill& fleet(const Chips& chips, const Placements& sharing);
  const Bill& own_part(const Placement& placement);
  Bill blank() const;

  const Problem& problem_;
  std::map<std::pair<Chips, Placements>, Bill> fleets_;
  std::map<Placement, Bill> own_parts_;
};

// How long the team's engineers take over the bill's migration.
Seconds moving_time(const Bill& bill, const Scenario& scenario);

}  // namespace flopcast
