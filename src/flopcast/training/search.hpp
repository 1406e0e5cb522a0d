// The quickest layout that fits, for one job and stack on one cluster.
#pragma once

#include <cmath>

#include <optional>

#include "flopcast/training/memory.hpp"
#include "flopcast/training/step.hpp"

namespace flopcast::training {

struct SearchRules {
  Pins pins;
  Seconds slowest_step{HUGE_VAL};  // Only quicker layouts are of use.
  bool must_fit = true;
  bool uneven_batch = false;  // The last micro-batches may be padded.
  bool first_found = false;   // Any layout will do.
  bool prunes = true;         // Off, it times every layout and finds the same one.
};

struct Found {
  Layout layout;
  Step step;
  Memory memory;
};

struct SearchResult {
  std::optional<Found> best;
  Count layouts_timed = 0;
};

SearchResult search_layouts(const Setup& setup, PassesCache& cache, const SearchRules& rules);

}  // namespace flopcast::training
