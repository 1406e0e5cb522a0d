// When one placed workload holds chips, and what it does with them.
#pragma once

#include "flopcast/decision/problem.hpp"

namespace flopcast {

// Times are summed over the chips.
struct Usage {
  std::vector<std::pair<Seconds, Count>> changes;  // Chips that runs take and give back, and when.
  std::vector<Hourly<Count>> replica_chips;        // By month.
  Seconds held, useful, lost;                      // The last is to failures and preemptions.
  Joules chip_energy;
};

Usage usage_of(const Problem& problem, const Placement& placement);

Interruptions interruptions_of(const Problem& problem, const Placement& placement);

// Of one run, interruptions included.
Seconds duration_of(const Problem& problem, const Placement& placement);

// How many requests a service gets in a month of the horizon.
double requests_in(const Scenario& scenario, const Workload& workload, Count month);

}  // namespace flopcast
