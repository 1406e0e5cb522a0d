#include "flopcast/decision/fleet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "flopcast/decision/usage.hpp"
#include "flopcast/economics/billing.hpp"

namespace flopcast {
namespace {

struct Demand {
  std::vector<Spell> unmet;  // By what is held.
  Count peak = 0;
  Seconds running;  // Summed over the chips, in whole instances.
};

// For each month and number of chips in runs and in holdings, how long that lasts.
using Stretches = std::map<std::array<Count, 3>, Seconds>;

Stretches stretches_of(const Scenario& scenario, const std::vector<Holding>& holdings,
                       const std::vector<Usage>& usages) {
  struct Change {
    Seconds time;
    Count in_runs = 0, held = 0, months = 0;
  };
  std::vector<Change> changes{{scenario.horizon}};
  for (Count month = 1; month < scenario.months(); ++month) {
    changes.push_back({.time = unit::month * static_cast<double>(month), .months = 1});
  }
  for (const Holding& holding : holdings) {
    changes.push_back({.held = holding.chips});
    changes.push_back({.time = holding.remaining, .held = -holding.chips});
  }
  for (const Usage& usage : usages) {
    for (const auto& [time, chips] : usage.changes) changes.push_back({time, chips});
  }
  std::ranges::sort(changes, {}, &Change::time);
  Stretches stretches;
  Change now;
  for (const Change& next : changes) {
    // Times that differ only by rounding must not leave a moment of demand between them.
    if (next.time > now.time + unit::ms) {
      stretches[{now.months, now.in_runs, now.held}] += next.time - now.time;
    }
    now = {next.time, now.in_runs + next.in_runs, now.held + next.held, now.months + next.months};
  }
  return stretches;
}

// A run may fall at any hour of the traffic's day.
Demand demand_of(const Scenario& scenario, const std::vector<Holding>& holdings, Count instance,
                 const std::vector<Usage>& usages) {
  Demand demand;
  for (const auto& [state, time] : stretches_of(scenario, holdings, usages)) {
    const auto [month, in_runs, held] = state;
    Hourly<Count> chips;
    chips.fill(in_runs);
    for (const Usage& usage : usages) {
      if (usage.replica_chips.empty()) continue;
      const Hourly<Count>& serving = usage.replica_chips[static_cast<std::size_t>(month)];
      std::ranges::transform(chips, serving, chips.begin(), std::plus());
    }
    for (const Count in_hour : chips) {
      const Count beyond = round_up(std::max<Count>(0, in_hour - held), instance);
      const Count running = std::min(in_hour, held) + beyond;
      demand.peak = std::max(demand.peak, running);
      demand.running += time / 24 * static_cast<double>(running);
      if (beyond == 0) continue;
      if (demand.unmet.empty() || demand.unmet.back().month != month ||
          demand.unmet.back().chips != beyond) {
        demand.unmet.push_back({month, beyond});
      }
      demand.unmet.back().time += time / 24;
    }
  }
  return demand;
}

// Each adds its items to the bill, and returns the time paid for, summed over the chips.

Seconds hold(Bill& bill, const Scenario& scenario, const std::vector<Holding>& holdings) {
  Seconds paid;
  for (const Holding& holding : holdings) {
    const Seconds time = holding.remaining * static_cast<double>(holding.chips);
    bill.pay_evenly(Item::held, holding.price * time, scenario, {}, holding.remaining);
    paid += time;
  }
  return paid;
}

Seconds rent(Bill& bill, Fleet& fleet, const Scenario& scenario, const Supply& supply,
             const std::vector<Spell>& demand) {
  const auto price = [&](Term term) {
    return scenario.constraints.allows(term) ? supply.price(term) : std::nullopt;
  };
  const std::optional<DollarRate> hourly = price(fleet.term);
  if (fleet.term == Term::on_demand) {
    fleet.reservations =
        cheapest_reservations(demand, {hourly, price(Term::one_year), price(Term::three_year)});
  }
  Seconds paid;
  for (const Reservation& one : fleet.reservations) {
    const Seconds from = unit::month * static_cast<double>(one.first_month);
    const Seconds length = commitment_length(one.term);
    const Seconds time = length * static_cast<double>(one.chips);
    bill.pay_evenly(static_cast<Item>(one.term), *price(one.term) * time, scenario, from,
                    from + length);
    paid += time;
  }
  for (const Spell& spell : demand) {
    Count chips = spell.chips;
    for (const Reservation& one : fleet.reservations)
      chips -= one.covers(spell.month) ? one.chips : 0;
    if (chips <= 0) continue;
    if (!hourly) {
      bill.shortage = fmt::format("{} has no price for more {} on the allowed terms",
                                  supply.offer.provider, supply.chip->id);
      break;
    }
    const Seconds time = spell.time * static_cast<double>(chips);
    bill.pay(static_cast<Item>(fleet.term), *hourly * time, spell.month);
    fleet.hourly_time += time;
  }
  return paid + fleet.hourly_time;
}

// Chips are bought in the month that first needs them.
Seconds buy(Bill& bill, Fleet& fleet, const Scenario& scenario, const Supply& supply,
            const std::vector<Spell>& demand) {
  Seconds paid;
  for (const Spell& spell : demand) {
    if (spell.chips <= fleet.chips_bought) continue;
    if (!supply.purchase_price) {
      bill.shortage = fmt::format("more {} are needed than are owned, and no purchase_usd is given",
                                  supply.chip->id);
      break;
    }
    if (supply.one_machine && spell.chips > supply.chip->chips_per_host) {
      bill.shortage =
          fmt::format("{} is a desktop card, bought for one machine at most", supply.chip->id);
    }
    const auto chips = static_cast<double>(spell.chips - fleet.chips_bought);
    fleet.chips_bought = spell.chips;
    const Seconds from = unit::month * static_cast<double>(spell.month);
    const Dollars price = *supply.purchase_price * chips;
    const OwningCost cost = owning_cost(price, scenario.horizon - from, scenario.ownership);
    for (double bought = 0; bought < cost.purchases / price - 0.5; ++bought) {
      const Count month = scenario.month_of(from + scenario.ownership.lifetime * bought);
      bill.monthly[static_cast<std::size_t>(month)] += price;
    }
    bill.purchases += cost.purchases;
    bill[Item::depreciation] += cost.depreciation;
    bill.pay_evenly(Item::capital, cost.capital, scenario, from, scenario.horizon);
    bill.pay_evenly(Item::upkeep, cost.upkeep, scenario, from, scenario.horizon);
    paid += (scenario.horizon - from) * chips;
  }
  return paid;
}

void add_energy(Bill& bill, const Scenario& scenario, const Supply& supply, Seconds powered,
                Joules chip_energy) {
  if (powered == Seconds{}) return;
  const Ranged<Joules> meter = meter_energy(*supply.chip, 1, powered, chip_energy, supply.site.pue);
  if (supply.owned()) {
    const Dollars cost(scenario.ownership.usd_per_kwh * (meter.value / unit::kWh));
    bill.pay_evenly(Item::power, cost / supply.site.pue, scenario, {}, scenario.horizon);
    bill.pay_evenly(Item::cooling, cost - cost / supply.site.pue, scenario, {}, scenario.horizon);
  }
  const bool known = has_power_figure(*supply.chip);
  bill.energy = known ? std::optional(meter) : std::nullopt;
  bill.carbon_kg = known ? supply.site.carbon_kg(meter.value) : std::nullopt;
}

}  // namespace

void add_fleet(Bill& bill, const Problem& problem, std::size_t index, Term term,
               const Placements& sharing) {
  static const std::vector<Holding> none;
  const Scenario& scenario = problem.scenario;
  const Supply& supply = problem.supplies[index];
  const std::vector<Holding>& holdings = term == Term::on_demand ? supply.holdings : none;
  std::vector<Usage> usages;
  Usage all;
  Count months_in_use = 0;
  for (const Placement& placement : sharing) {
    months_in_use = std::max(months_in_use, placement.leaves_in_month.value_or(scenario.months()));
    const Usage& usage = usages.emplace_back(usage_of(problem, placement));
    all.held += usage.held;
    all.useful += usage.useful;
    all.lost += usage.lost;
    all.chip_energy += usage.chip_energy;
  }

  const Demand demand = demand_of(scenario, holdings, supply.offer.chips_per_instance, usages);
  Fleet fleet{.supply = index, .term = term, .peak_chips = demand.peak};
  const Seconds paid = hold(bill, scenario, holdings) +
                       (supply.owned() ? buy : rent)(bill, fleet, scenario, supply, demand.unmet);
  // Owned machines stay on until the last workload leaves them. An unused commitment runs nothing.
  const Seconds powered =
      supply.owned() ? paid * ratio(months_in_use, scenario.months()) : demand.running;
  add_energy(bill, scenario, supply, powered,
             all.chip_energy + supply.idle_power * std::max(Seconds{}, powered - all.held));
  fleet.cost = bill.total();
  if (paid > Seconds{}) {
    fleet.utilisation = all.useful / paid;
    bill.failures = fleet.cost * (all.lost / paid);
    bill.idle = fleet.cost * std::max(0.0, 1 - (all.useful + all.lost) / paid);
  }
  bill.fleets.push_back(std::move(fleet));
}

}  // namespace flopcast
