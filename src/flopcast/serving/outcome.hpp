// What one replica did under a load.
#pragma once

#include "flopcast/core/count.hpp"
#include "flopcast/core/units.hpp"

namespace flopcast {

struct Latencies {
  Seconds mean, median, p90, p99;
  Seconds at_percentile;  // The one that the limits apply to.
};

struct Outcome {
  Count requests = 0, rejected = 0, preemptions = 0;
  Seconds duration;
  double output_tokens_per_s = 0;
  Latencies ttft, tpot;
  Watts power;                    // Of one chip, idle time included.
  double mean_batch = 0;          // Sequences being decoded, on all ranks.
  double peak_cache_share = 0;    // Of the fullest rank's room.
  double cached_input_share = 0;  // Found in the prefix cache.
};

}  // namespace flopcast
