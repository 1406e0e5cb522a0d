// The quickest layout that fits, for one job and stack on one cluster.
#pragma once

#include <cmath>
#include <map>
#include <optional>

#include "flopcast/training/memory.hpp"
#include "flopcast/training/step.hpp"

namespace flopcast::training {

// Priced passes for one job on one chip, shared by its stacks and clusters. Not for threads.
class PassesCache {
 public:
  PassesCache(const Job& job, const Device& device) : job_(job), device_(device) {}

  const Passes& of(const Layout& layout);

 private:
  const Job& job_;
  const Device& device_;
  std::map<std::array<Count, 4>, Passes> priced_;
};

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
