// A row of a serving table, as the deployment and the load that it describes. What the row leaves
// unsaid is the engine's usual choice, or the best one.
#pragma once

#include "flopcast/evidence/table_kind.hpp"
#include "flopcast/serving/replay.hpp"

namespace flopcast {

struct ServingRun {
  std::shared_ptr<const Architecture> model;
  Replica replica;
  double replicas = 1;    // That are kept as busy as the one that was simulated.
  double busy_share = 1;  // Of the chips; the others idle.
  bool fits = true;
  bool has_ttft = true;
  Replay replay;
};

ServingRun simulate_row(const Row& row, const Setting& setting);

}  // namespace flopcast
