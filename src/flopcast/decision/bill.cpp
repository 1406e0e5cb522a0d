#include "flopcast/decision/bill.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "flopcast/core/show.hpp"
#include "flopcast/decision/fleet.hpp"
#include "flopcast/planner/market.hpp"

namespace flopcast {
namespace {

void add_fleets(Bill& bill, const Problem& problem, const Placements& placements) {
  std::map<std::pair<std::size_t, Term>, std::vector<Usage>> fleets;
  for (std::size_t supply = 0; supply < problem.supplies.size(); ++supply) {
    if (!problem.supplies[supply].holdings.empty()) fleets[{supply, Term::on_demand}];
  }
  for (const Placement& placement : placements) {
    const auto supply = sizing_of(problem, placement).supply;
    if (supply) fleets[{*supply, placement.term}].push_back(usage_of(problem, placement));
  }
  for (const auto& [key, usages] : fleets) add_fleet(bill, problem, key.first, key.second, usages);
}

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

// Data is copied once from today's provider, and each run's weights to wherever they are served.
void add_data(Bill& bill, const Problem& problem, const Placements& placements,
              const Placement& placement) {
  const Scenario& scenario = problem.scenario;
  const Workload& workload = scenario.workloads[placement.workload];
  const Sizing& sizing = sizing_of(problem, placement);
  const std::string& provider = supply_of(problem, placement)->offer.provider;
  Bytes stored = sizing.weights;
  if (const Service* service = workload.service()) {
    const Bytes answer(scenario.data.bytes_per_token_sent * static_cast<double>(service->output));
    pay_by_request(bill, Item::egress, scenario, placement, egress(scenario, provider, "", answer));
  }
  if (placement.leaves_in_month) return;
  if (workload.runs() != nullptr) {
    const Runs& runs = *workload.runs();
    stored = runs.data + sizing.checkpoint * scenario.data.checkpoints_kept;
    bill.pay(Item::egress, egress(scenario, scenario.team.provider, provider, runs.data),
             std::max(placement.first_month, scenario.month_of(workload.start)));
    std::set<std::string_view> servers;
    for (const Placement& other : placements) {
      const Workload& served = scenario.workloads[other.workload];
      const Supply* supply = supply_of(problem, other);
      if (other.leaves_in_month || served.service() == nullptr ||
          served.model->name != workload.model->name)
        continue;
      servers.insert(supply != nullptr ? std::string_view(supply->offer.provider) : "");
    }
    for (const std::string_view server : servers) {
      const Bytes sent = sizing.weights * static_cast<double>(runs.count);
      bill.pay_evenly(Item::egress, egress(scenario, provider, server, sent), scenario,
                      workload.start, scenario.horizon);
    }
  }
  const double gb_months = stored / unit::GB * ((scenario.horizon - workload.start) / unit::month);
  bill.pay_evenly(Item::storage, Dollars(scenario.data.usd_per_gb_month * gb_months), scenario,
                  workload.start, scenario.horizon);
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

Bill bill_for(const Problem& problem, const Placements& placements) {
  const Scenario& scenario = problem.scenario;
  Bill bill{.monthly = std::vector<Dollars>(static_cast<std::size_t>(scenario.months()))};
  add_fleets(bill, problem, placements);
  check_quotas(bill, problem);
  for (const Placement& placement : placements) {
    if (supply_of(problem, placement) != nullptr) {
      add_data(bill, problem, placements, placement);
    } else {
      add_api(bill, scenario, placement);
    }
  }
  add_migration(bill, problem, placements);
  return bill;
}

Seconds moving_time(const Bill& bill, const Scenario& scenario) {
  return std::min(bill.migration.engineer_time() / scenario.team.engineers, scenario.horizon);
}

}  // namespace flopcast
