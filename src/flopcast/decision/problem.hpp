// A scenario with every forecast that its costs need. From here on all is arithmetic, so a question
// such as "and at half the price?" is asked by changing a copy.
#pragma once

#include "flopcast/decision/supply.hpp"

namespace flopcast {

// One way to run a workload on one supply.
struct Sizing {
  std::optional<std::size_t> supply;  // None: a hosted API.
  std::string stack, layout;
  std::string framework;  // Of a run.
  Count chips = 0;        // Of a run, or of a replica.
  Watts chip_power;
  Bytes weights, checkpoint;

  Seconds run_time;      // Without interruptions.
  Hertz capacity;        // The requests that a replica carries within the limits.
  Seconds request_time;  // How long one stays in it.

  double log_spread = 0;  // Of the 80% range of its speed.
  bool measured = true;   // This chip and stack have end-to-end measurements.
};

struct Problem {
  Scenario scenario;
  std::vector<Supply> supplies;
  std::vector<std::vector<Sizing>> sizings;  // By workload.
  std::vector<Exclusion> exclusions;
  bool trusts_unmeasured = false;
};

// Runs the training and serving planners.
Problem pose(const Scenario& scenario, const Catalog& catalog);

// The same with the what-if's workloads; those that it leaves alone are not planned again.
Problem pose(const Problem& base, const WhatIf& what_if, const Catalog& catalog);

struct Placement {
  std::size_t workload = 0, sizing = 0;
  // Spot, flex or on-demand. The last stands for all firm capacity: held, committed and owned too.
  Term term = Term::on_demand;
  double slowdown = 1;  // Its time over the forecast.
  // A workload that moves has two placements, one after the other.
  Count first_month = 0;
  std::optional<Count> leaves_in_month;

  bool covers(Count month) const {
    return month >= first_month && !(leaves_in_month && month >= *leaves_in_month);
  }
  auto operator<=>(const Placement&) const = default;
};

using Placements = std::vector<Placement>;

inline const Sizing& sizing_of(const Problem& problem, const Placement& placement) {
  return problem.sizings[placement.workload][placement.sizing];
}

// Null for a hosted API.
inline const Supply* supply_of(const Problem& problem, const Placement& placement) {
  const auto index = sizing_of(problem, placement).supply;
  return index ? &problem.supplies[*index] : nullptr;
}

}  // namespace flopcast
