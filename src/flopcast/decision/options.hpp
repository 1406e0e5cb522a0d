// The options of a decision, ranked by total cost, and how sure that ranking is.
#pragma once

#include "flopcast/decision/move.hpp"
#include "flopcast/decision/search.hpp"

namespace flopcast {

struct CostedOption {
  Strategy strategy;
  Placements placements;  // Where each workload ends up.
  Placements schedule;    // With today's, until the move.
  Bill bill;
  bool backed = true;     // See `is_backed`.
  bool as_today = false;  // It is what the team does now, under whatever name.
  Ranged<Dollars> cost;   // The range and the probability are set by `add_ranges`.
  double probability = 0;
};

struct RuledOut {
  Strategy strategy;
  std::string reason;
};

struct Ranking {
  std::vector<CostedOption> options;  // Cheapest first.
  std::vector<RuledOut> ruled_out;
  std::size_t recommended = 0;  // The cheapest that is backed, if any is.

  const CostedOption& winner() const { return options[recommended]; }
  const CostedOption* today() const;
  Placements todays_placements() const;  // None if there is no such option.
};

Ranking rank_options(const Problem& problem, const std::vector<Strategy>& strategies);

// A chip's error in training, its error in serving and that of the migration effort are each drawn
// once for all options, since options that share a chip err together.
void add_ranges(Ranking& ranking, const Problem& problem);

// The true effort of a move is taken to lie within this factor of the assumed one, 80% of the time.
inline constexpr double effort_error = 2;

}  // namespace flopcast
