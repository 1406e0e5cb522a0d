#include "flopcast/decision/decision.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/core/work_loop.hpp"

namespace flopcast {
namespace {

Variant variant(std::string name, Problem problem, Dollars one_off = {}) {
  Ranking ranking = rank_options(problem, strategies_for(problem.scenario));
  if (!ranking.options.empty()) add_ranges(ranking, problem);
  return {std::move(name), std::move(problem), std::move(ranking), one_off};
}

std::vector<Variant> relaxations_of(const Problem& problem, Dollars total) {
  constexpr double worth_saying = 0.97;
  Problem interruptible = problem, trusting = problem;
  std::vector<std::string> added;
  for (const Term term : {Term::spot, Term::flex}) {
    if (problem.scenario.constraints.allows(term)) continue;
    interruptible.scenario.constraints.terms.push_back(term);
    added.emplace_back(name(term));
  }
  trusting.trusts_unmeasured = true;
  std::vector<Variant> found;
  found.push_back(variant(join(added, " and ") + " capacity", std::move(interruptible)));
  found.push_back(variant("chips and stacks that no published run backs", std::move(trusting)));
  std::erase_if(found, [&](const Variant& one) {
    return one.ranking.options.empty() || one.total() >= total * worth_saying;
  });
  return found;
}

}  // namespace

const CostedOption& Decision::baseline() const {
  if (const CostedOption* today = ranking.today()) return *today;
  return *std::ranges::min_element(ranking.options, {}, [](const CostedOption& option) {
    return option.bill[Item::migration] + option.bill.purchases;
  });
}

Decision decide(Problem problem) {
  report_progress("Costing the options", 0);
  Decision decision{.problem = std::move(problem)};
  Ranking& ranking = decision.ranking;
  ranking = rank_options(decision.problem, strategies_for(decision.problem.scenario));
  if (ranking.options.empty()) {
    std::string message = "no option meets the scenario.";
    for (const auto& [strategy, reason] : ranking.ruled_out) {
      message += fmt::format("\n- {}: {}", strategy.name, reason);
    }
    throw NoAnswer(message);
  }
  add_ranges(ranking, decision.problem);
  decision.flips = find_flips(decision.problem, ranking);
  report_progress("Trying spot capacity and unmeasured chips", 0);
  decision.relaxations = relaxations_of(decision.problem, ranking.winner().cost.value);
  return decision;
}

Decision decide(const Scenario& scenario, const Catalog& catalog) {
  Decision decision = decide(pose(scenario, catalog));
  for (const WhatIf& one : scenario.what_ifs) {
    decision.what_ifs.push_back(
        variant(one.name, pose(decision.problem, one, catalog), one.one_off));
  }
  return decision;
}

}  // namespace flopcast
