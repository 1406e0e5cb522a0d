// One workload on one kind of machine, as the training and serving planners forecast it.
#pragma once

#include "flopcast/decision/problem.hpp"

namespace flopcast {

struct Sizings {
  std::vector<Sizing> ways;  // Without their supply.
  std::string why_none;
};

// Only the supply's chip, instance size and network matter. Runs come at each count that could meet
// their deadline, on the best stack and on the best in the team's framework; services at each size
// of replica.
Sizings size_workload(const Scenario& scenario, const Workload& workload, const Supply& supply,
                      const Calibration& calibration);

}  // namespace flopcast
