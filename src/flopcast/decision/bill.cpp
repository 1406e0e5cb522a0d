#include "flopcast/decision/bill.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "flopcast/core/show.hpp"
#include "flopcast/decision/fleet.hpp"
#include "flopcast/decision/usage.hpp"
#include "flopcast/planner/market.hpp"

namespace flopcast {
namespace {

void check_quotas(Bill& bill, const Problem& problem) {
  for (const Fleet& fleet : bill.fleets) {
    if (fleet.peak_chips > chips_limit) bill.shortage = "it needs over a million chips";
  }
  for (const Quota& quota : problem.scenario.quotas) {
    Count peak = 0;
    for (const Fleet& fleet : bill.fleets) {
      const Supply& supply = problem.supplies[fleet.supply];
      const bool counts =
          quota.provider.empty() ? !supply.owned() : supply.offer.provider == quota.provider;
      if (supply.chip == quota.chip && counts) peak += fleet.peak_chips;
    }
    if (peak <= quota.chips) continue;
    bill.shortage = fmt::format("it needs {} {} at once, and the quota is {}", show_count(peak),
                                quota.chip->id, show_count(quota.chips));
  }
}

void pay_by_request(Bill& bill, Item item, const Scenario& scenario, const Placement& placement,
                    Dollars each) {
  for (Count month = 0; month < scenario.months(); ++month) {
    if (!placement.covers(month)) continue;
    bill.pay(item, each * requests_in(scenario, scenario.workloads[placement.workload], month),
             month);
  }
}

void add_api(Bill& bill, const Scenario& scenario, const Placement& placement) {
  const Service& service = *scenario.workloads[placement.workload].service();
  const Dollars million_requests =
      service.api->per_million_input * static_cast<double>(service.input) +
      service.api->per_million_output * static_cast<double>(service.output);
  pay_by_request(bill, Item::api, scenario, placement, million_requests / 1e6);
  bill.energy.reset();
  bill.carbon_kg.reset();
}

Dollars egress(const Scenario& scenario, std::string_view from, std::string_view to, Bytes size) {
  const bool free =
      from == to || from.empty() || from == own_premises || from == "quote" || to == "quote";
  return Dollars(free ? 0 : scenario.data.egress_usd_per_gb * (size / unit::GB));
}

// Answers go to users, and training data is copied once from today's provider.
void add_data(Bill& bill, const Problem& problem, const Placement& placement) {
  const Scenario& scenario = problem.scenario;
  const Workload& workload = scenario.workloads[placement.workload];
  const Sizing& sizing = sizing_of(problem, placement);
  const std::string& provider = supply_of(problem, placement)->offer.provider;
  if (const Service* service = workload.service()) {
    const Bytes answer(scenario.data.bytes_per_token_sent * static_cast<double>(service->output));
    pay_by_request(bill, Item::egress, scenario, placement, egress(scenario, provider, "", answer));
  }
  if (placement.leaves_in_month) return;
  Bytes stored = sizing.weights;
  if (const Runs* runs = workload.runs()) {
    stored = runs->data + sizing.checkpoint * scenario.data.checkpoints_kept;
    bill.pay(Item::egress, egress(scenario, scenario.team.provider, provider, runs->data),
             std::max(placement.first_month, scenario.month_of(workload.start)));
  }
  const double gb_months = stored / unit::GB * ((scenario.horizon - workload.start) / unit::month);
  bill.pay_evenly(Item::storage, Dollars(scenario.data.usd_per_gb_month * gb_months), scenario,
                  workload.start, scenario.horizon);
}

// Each run's weights go to every other provider that serves its model.
void add_weight_copies(Bill& bill, const Problem& problem, const Placements& placements) {
  const Scenario& scenario = problem.scenario;
  for (const Placement& placement : placements) {
    const Workload& trained = scenario.workloads[placement.workload];
    if (trained.runs() == nullptr || placement.leaves_in_month) continue;
    std::set<std::string_view> servers;
    for (const Placement& other : placements) {
      const Workload& served = scenario.workloads[other.workload];
      if (other.leaves_in_month || served.service() == nullptr ||
          served.model->name != trained.model->name) {
        continue;
      }
      const Supply* supply = supply_of(problem, other);
      servers.insert(supply != nullptr ? std::string_view(supply->offer.provider) : "");
    }
    const Bytes sent =
        sizing_of(problem, placement).weights * static_cast<double>(trained.runs()->count);
    Dollars cost;
    for (const std::string_view server : servers) {
      cost += egress(scenario, supply_of(problem, placement)->offer.provider, server, sent);
    }
    bill.pay_evenly(Item::egress, cost, scenario, trained.start, scenario.horizon);
  }
}

void add_migration(Bill& bill, const Problem& problem, const Placements& placements) {
  const Scenario& scenario = problem.scenario;
  std::vector<Destination> destinations;
  for (const Placement& placement : placements) {
    bill.moved_in_month = std::max(bill.moved_in_month, placement.first_month);
    if (placement.leaves_in_month) continue;
    Destination& to = destinations.emplace_back(scenario.workloads[placement.workload].model->name);
    if (const Supply* supply = supply_of(problem, placement)) {
      to = {to.model, supply->chip, supply->offer.provider,
            sizing_of(problem, placement).framework};
    }
  }
  bill.migration = migration(scenario.team, destinations, scenario.effort);
  const DollarRate engineer = scenario.team.engineer_rate();
  // The work is done just in time.
  const Seconds moved = unit::month * static_cast<double>(bill.moved_in_month);
  const Seconds done = std::max(moved, moving_time(bill, scenario));
  bill.pay_evenly(Item::migration, engineer * bill.migration.engineer_time(), scenario,
                  done - moving_time(bill, scenario), done);
  bill.pay_evenly(Item::second_vendor,
                  engineer * (scenario.horizon - moved) * bill.migration.lasting_engineers,
                  scenario, moved, scenario.horizon);
}

}  // namespace

Dollars Bill::total() const { return std::accumulate(items.begin(), items.end(), Dollars{}); }

void Bill::add(const Bill& part) {
  std::ranges::transform(items, part.items, items.begin(), std::plus());
  std::ranges::transform(monthly, part.monthly, monthly.begin(), std::plus());
  failures += part.failures;
  idle += part.idle;
  purchases += part.purchases;
  if (energy && part.energy) {
    *energy = {energy->value + part.energy->value, energy->low + part.energy->low,
               energy->high + part.energy->high};
  } else {
    energy.reset();
  }
  carbon_kg =
      carbon_kg && part.carbon_kg ? std::optional(*carbon_kg + *part.carbon_kg) : std::nullopt;
  fleets.insert(fleets.end(), part.fleets.begin(), part.fleets.end());
  if (shortage.empty()) shortage = part.shortage;
}

void Bill::pay(Item item, Dollars amount, Count month) {
  (*this)[item] += amount;
  monthly[static_cast<std::size_t>(month)] += amount;
}

void Bill::pay_evenly(Item item, Dollars amount, const Scenario& scenario, Seconds from,
                      Seconds to) {
  if (amount == Dollars{}) return;
  (*this)[item] += amount;
  for (Count month = scenario.month_of(from), last = scenario.month_of(to); month <= last;
       ++month) {
    const Seconds start = unit::month * static_cast<double>(month);
    const Seconds within = std::min(to, start + scenario.length_of(month)) - std::max(from, start);
    monthly[static_cast<std::size_t>(month)] += amount * std::max(0.0, within / (to - from));
  }
}

Bill Biller::blank() const {
  return {.monthly = std::vector<Dollars>(static_cast<std::size_t>(problem_.scenario.months()))};
}

const Bill& Biller::fleet(const Chips& chips, const Placements& sharing) {
  const auto [entry, is_new] = fleets_.try_emplace({chips, sharing});
  if (is_new) {
    entry->second = blank();
    add_fleet(entry->second, problem_, chips.first, chips.second, sharing);
  }
  return entry->second;
}

const Bill& Biller::own_part(const Placement& placement) {
  const auto [entry, is_new] = own_parts_.try_emplace(placement);
  if (!is_new) return entry->second;
  Bill& part = entry->second = blank();
  if (supply_of(problem_, placement) != nullptr) {
    add_data(part, problem_, placement);
  } else {
    add_api(part, problem_.scenario, placement);
  }
  return part;
}

Bill Biller::bill(const Placements& placements) {
  Bill bill = blank();
  std::map<Chips, Placements> sharers;
  for (std::size_t supply = 0; supply < problem_.supplies.size(); ++supply) {
    if (!problem_.supplies[supply].holdings.empty()) sharers[{supply, Term::on_demand}];
  }
  for (const Placement& placement : placements) {
    bill.add(own_part(placement));
    const auto supply = sizing_of(problem_, placement).supply;
    if (supply) sharers[{*supply, placement.term}].push_back(placement);
  }
  for (auto& [chips, sharing] : sharers) {
    std::ranges::sort(sharing, {}, &Placement::workload);
    bill.add(fleet(chips, sharing));
  }
  check_quotas(bill, problem_);
  add_weight_copies(bill, problem_, placements);
  add_migration(bill, problem_, placements);
  return bill;
}

Bill bill_for(const Problem& problem, const Placements& placements) {
  return Biller(problem).bill(placements);
}

Seconds moving_time(const Bill& bill, const Scenario& scenario) {
  return std::min(bill.migration.engineer_time() / scenario.team.engineers, scenario.horizon);
}

}  // namespace flopcast
