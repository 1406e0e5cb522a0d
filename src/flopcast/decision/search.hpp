// The options of a decision, and the cheapest placement of the workloads under each.
#pragma once

#include "flopcast/decision/bill.hpp"

namespace flopcast {

// Where runs and services may go.
struct Strategy {
  std::string id, name;
  std::vector<Venue> training, serving;
  bool as_today = false;  // Only the team's chip, at its provider.
};

// Those that mean something for the scenario's workloads. Staying as today comes first.
std::vector<Strategy> strategies_for(const Scenario& scenario);

struct Solution {
  Placements placements;  // One a workload, in their order; none if the strategy is ruled out.
  std::string why_not;
};

// Workloads share commitments, quotas and the effort of a move, so each is placed in turn where it
// adds least, until none moves. That is tried from several starts, but is not exhaustive.
Solution cheapest(const Problem& problem, const Strategy& strategy);

// Quicker, for a problem that differs a little from the one that `near` solved: it starts only from
// there and from nothing.
Solution cheapest_near(const Problem& problem, const Strategy& strategy, const Placements& near);

// Whether measurements or the team's own use back the forecast.
bool is_backed(const Problem& problem, const Placement& placement);

}  // namespace flopcast
