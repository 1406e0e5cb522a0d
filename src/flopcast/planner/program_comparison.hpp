// One program on each chip of a market, each with its own stack and its cheapest offer.
#pragma once

#include "flopcast/planner/market.hpp"
#include "flopcast/profile/profile.hpp"

namespace flopcast {

struct ProfiledChip {
  Candidate candidate;
  Profile profile;

  // For the chips that one call holds, at the cheapest offer; absent without a price.
  std::optional<Ranged<Dollars>> cost_of_calls(double calls) const;
};

struct ProgramComparison {
  std::vector<ProfiledChip> chips;  // Those that can run it first, then by speed.
  std::vector<Rejection> rejected;
};

// `settings` has no chip. Without a stack in it, or where that stack is another vendor's, a chip
// takes its usual one. Unpriced chips are profiled only where they are named.
ProgramComparison compare_chips(const Module& program, const Target& settings,
                                const Catalog& catalog, const Market& market);

// Throws NoAnswer, with each distinct reason once.
[[noreturn]] void give_up_on(const std::string& what, const std::vector<Rejection>& rejected);

}  // namespace flopcast
