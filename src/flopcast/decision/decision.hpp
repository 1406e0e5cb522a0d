// From a scenario to a verdict: the options by total cost, what would flip it, and the what-ifs.
#pragma once

#include "flopcast/decision/flips.hpp"

namespace flopcast {

// The recommended option of a changed scenario.
struct Variant {
  std::string name;
  Problem problem;
  Ranking ranking;  // Without options if nothing meets it.
  Dollars one_off;

  Dollars total() const { return ranking.winner().cost.value + one_off; }
};

struct Decision {
  Problem problem;
  Ranking ranking;
  Flips flips;
  std::vector<Variant> relaxations;  // With spot and flex, or unmeasured chips, where that saves.
  std::vector<Variant> what_ifs;

  // What a move is paid back against: today's setup, or else the option with the least outlay.
  const CostedOption& baseline() const;
};

// Throws NoAnswer, with each option's reason, if all are ruled out.
Decision decide(Problem problem);
Decision decide(const Scenario& scenario, const Catalog& catalog);

}  // namespace flopcast
