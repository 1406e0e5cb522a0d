// When a move happens. Services and repeated runs go on as today until the engineers are done and
// any new machines have come, or until a commitment ends if waiting for that is cheaper. A single
// run waits for the move instead.
#pragma once

#include "flopcast/decision/bill.hpp"

namespace flopcast {

struct Schedule {
  Placements placements;  // Today's that are left, and the destinations.
  Bill bill;
};

// Both lists have one placement a workload; `today` is empty if there is no such setup.
Schedule schedule_move(const Problem& problem, const Placements& destinations,
                       const Placements& today);

// With all of a move's tasks taking so many times as long.
Problem with_effort(Problem problem, double factor);

}  // namespace flopcast
