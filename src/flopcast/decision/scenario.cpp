#include "flopcast/decision/scenario.hpp"

#include <algorithm>
#include <cmath>

namespace flopcast {
namespace {

constexpr double rounding_error = 1e-9;

}  // namespace

bool Constraints::allows(Term term) const { return std::ranges::count(terms, term) > 0; }

Count Scenario::months() const {
  return std::max<Count>(1, std::llround(std::ceil(horizon / unit::month - rounding_error)));
}

Count Scenario::month_of(Seconds time) const {
  return std::min(static_cast<Count>(time / unit::month + rounding_error), months() - 1);
}

Seconds Scenario::length_of(Count month) const {
  return std::min(unit::month, horizon - unit::month * static_cast<double>(month));
}

double Assumption::value() const {
  const auto* time = std::get_if<Seconds*>(&member);
  return time != nullptr ? **time / unit : *std::get<double*>(member);
}

void Assumption::set(double figure) const {
  if (const auto* time = std::get_if<Seconds*>(&member)) {
    **time = unit * figure;
  } else {
    *std::get<double*>(member) = figure;
  }
}

std::vector<Assumption> assumptions(Scenario& scenario) {
  Team& team = scenario.team;
  Effort& effort = scenario.effort;
  Ownership& own = scenario.ownership;
  DataCosts& data = scenario.data;
  Reliability& faults = scenario.reliability;
  constexpr double weeks = 10'000;
  return {
      {"migration", "engineers", "who would work on a move at once", &team.engineers, 0.1, 10'000},
      {"migration", "usd_per_engineer_year", "with all overheads", &team.usd_per_engineer_year, 0,
       1e8},
      {"migration", "vendor_weeks", "to learn a new vendor's chips and tools", &effort.vendor, 0,
       weeks},
      {"migration", "port_weeks", "to port one model's training to another framework", &effort.port,
       0, weeks},
      {"migration", "engine_weeks", "to qualify one model on a new vendor's serving engine",
       &effort.engine, 0, weeks},
      {"migration", "retune_weeks", "to tune one model on another chip", &effort.retune, 0, weeks},
      {"migration", "tpu_kernel_weeks", "to rewrite one CUDA kernel in Pallas", &effort.tpu_kernel,
       0, weeks},
      {"migration", "gpu_kernel_weeks", "to port one CUDA kernel to another vendor's GPU",
       &effort.gpu_kernel, 0, weeks},
      {"migration", "provider_weeks", "to start with a new cloud provider", &effort.provider, 0,
       weeks},
      {"migration", "own_cluster_weeks", "to set up a cluster of your own", &effort.own_cluster, 0,
       weeks},
      {"migration", "api_weeks", "to move one model to a hosted API", &effort.api, 0, weeks},
      {"migration", "second_vendor_engineers", "kept busy while two vendors' chips are in use",
       &effort.second_vendor_engineers, 0, 1000},
      {"ownership", "lifetime_years", "over which a purchase loses its value", &own.lifetime, 0.5,
       20, unit::year},
      {"ownership", "delivery_months", "until new machines can take over from today's",
       &own.delivery, 0, 60, unit::month},
      {"ownership", "cost_of_capital", "a year, on the value that is left", &own.cost_of_capital, 0,
       1},
      {"ownership", "upkeep", "a year, on the purchase price: space, support and staff",
       &own.upkeep, 0, 1},
      {"ownership", "usd_per_kwh", "of electricity", &own.usd_per_kwh, 0, 2},
      {"ownership", "pue", "the building's energy over the computers'", &own.pue, 1, 5},
      {"ownership", "grid_gco2e_per_kwh", "of your grid", &own.grid_gco2e_per_kwh, 0, 2000},
      {"storage", "usd_per_gb_month", "for data and checkpoints", &data.usd_per_gb_month, 0, 10},
      {"storage", "egress_usd_per_gb", "out of a cloud", &data.egress_usd_per_gb, 0, 10},
      {"storage", "checkpoints_kept", "of each training workload", &data.checkpoints_kept, 0, 1e6},
      {"storage", "bytes_per_token_sent", "to your users", &data.bytes_per_token_sent, 0, 1e6},
      {"reliability", "chip_hours_between_failures", "any failure stops the whole run",
       &faults.chip_time_between_failures, 1, 1e12, unit::hour},
      {"reliability", "chip_hours_between_preemptions", "of spot capacity",
       &faults.chip_time_between_preemptions, 1, 1e12, unit::hour},
      {"reliability", "restart_minutes", "after a failure or a preemption", &faults.restart, 0, 1e5,
       unit::minute},
      {"reliability", "capacity_wait_minutes", "to replace spot or flex capacity",
       &faults.capacity_wait, 0, 1e5, unit::minute},
  };
}

}  // namespace flopcast
