#include "flopcast/decision/options.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "flopcast/core/work_loop.hpp"

namespace flopcast {
namespace {

// An option's total at the two ends of one error's 80% range, over its forecast total.
struct Swing {
  double low = 1, high = 1;

  double at(double deviations) const {
    constexpr double deviations_to_an_end = 1.2816;
    return std::pow(deviations < 0 ? low : high, std::abs(deviations) / deviations_to_an_end);
  }
};

std::string error_of(const Problem& problem, const Placement& placement) {
  const Supply* supply = supply_of(problem, placement);
  if (supply == nullptr) return "";
  const bool trains = problem.scenario.workloads[placement.workload].runs() != nullptr;
  return supply->chip->id + (trains ? " training" : " serving");
}

std::map<std::string, Swing> swings_of(const Problem& problem, const CostedOption& option,
                                       const Placements& today) {
  const Dollars total = option.bill.total();
  std::map<std::string, Swing> swings;
  if (total == Dollars{}) return swings;
  const auto swing = [&](auto total_at_end) {
    return Swing{std::min(1.0, total_at_end(-1) / total), std::max(1.0, total_at_end(1) / total)};
  };
  for (const Placement& placement : option.schedule) {
    const std::string error = error_of(problem, placement);
    if (error.empty() || swings.contains(error)) continue;
    swings[error] = swing([&](double side) {
      Placements erring = option.schedule;
      for (Placement& one : erring) {
        if (error_of(problem, one) != error) continue;
        one.slowdown = std::exp(side * sizing_of(problem, one).log_spread);
      }
      return bill_for(problem, erring).total();
    });
  }
  swings["effort"] = swing([&](double side) {
    Problem erring = with_effort(problem, std::pow(effort_error, side));
    erring.scenario.effort.second_vendor_engineers *= std::pow(effort_error, side);
    return schedule_move(erring, option.placements, today).bill.total();
  });
  return swings;
}

// Chips that are paid for draw the search to them, but may be best left when their commitment ends.
Placements best_destinations(const Problem& problem, const Strategy& strategy,
                             const Placements& found, const Placements& today) {
  Problem later = problem;
  std::size_t ending = 0;
  for (Supply& supply : later.supplies) {
    ending += std::erase_if(supply.holdings, [&](const Holding& one) {
      return one.remaining < problem.scenario.horizon;
    });
  }
  if (ending == 0 || today.empty() || strategy.as_today) return found;
  const Placements other = cheapest(later, strategy).placements;
  const auto total = [&](const Placements& placements) {
    return schedule_move(problem, placements, today).bill.total();
  };
  return !other.empty() && total(other) < total(found) ? other : found;
}

}  // namespace

const CostedOption* Ranking::today() const {
  const auto found = std::ranges::find_if(options, &CostedOption::as_today);
  return found != options.end() ? &*found : nullptr;
}

Placements Ranking::todays_placements() const {
  return today() != nullptr ? today()->placements : Placements{};
}

Ranking rank_options(const Problem& problem, const std::vector<Strategy>& strategies) {
  std::vector<Solution> solutions(strategies.size());
  parallel_for(strategies.size(),
               [&](std::size_t i) { solutions[i] = cheapest(problem, strategies[i]); });
  Ranking ranking;
  const Placements today = strategies[0].as_today ? solutions[0].placements : Placements{};
  for (std::size_t i = 0; i < strategies.size(); ++i) {
    if (solutions[i].placements.empty()) {
      ranking.ruled_out.push_back({strategies[i], solutions[i].why_not});
      continue;
    }
    const Placements placements =
        best_destinations(problem, strategies[i], solutions[i].placements, today);
    // Staying as today comes first, and takes the name of an option that comes to the same.
    if (i > 0 && placements == today) {
      if (ranking.options[0].strategy.as_today) ranking.options[0].strategy = strategies[i];
      continue;
    }
    auto [schedule, bill] = schedule_move(problem, placements, today);
    const bool backed = std::ranges::all_of(
        placements, [&](const Placement& one) { return is_backed(problem, one); });
    const Dollars total = bill.total();
    ranking.options.push_back({strategies[i],
                               placements,
                               std::move(schedule),
                               std::move(bill),
                               backed,
                               strategies[i].as_today,
                               {total, total, total}});
  }
  std::ranges::stable_sort(ranking.options, {}, [](const auto& one) { return one.cost.value; });
  const auto backed = std::ranges::find_if(ranking.options, &CostedOption::backed);
  if (backed != ranking.options.end() && !problem.trusts_unmeasured) {
    ranking.recommended = static_cast<std::size_t>(backed - ranking.options.begin());
  }
  return ranking;
}

void add_ranges(Ranking& ranking, const Problem& problem) {
  constexpr std::size_t draws = 4000;
  std::vector<std::map<std::string, Swing>> swings;
  std::map<std::string, double> errors;
  for (const CostedOption& option : ranking.options) {
    swings.push_back(swings_of(problem, option, ranking.todays_placements()));
    for (const auto& [error, swing] : swings.back()) errors[error];
  }
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  std::vector<std::vector<Dollars>> totals(swings.size());
  for (std::size_t draw = 0; draw < draws; ++draw) {
    for (auto& [error, deviations] : errors) deviations = normal(random);
    std::size_t cheapest = 0;
    for (std::size_t i = 0; i < swings.size(); ++i) {
      Dollars& total = totals[i].emplace_back(ranking.options[i].cost.value);
      for (const auto& [error, swing] : swings[i]) total *= swing.at(errors[error]);
      if (total < totals[cheapest].back()) cheapest = i;
    }
    ranking.options[cheapest].probability += 1;
  }
  for (std::size_t i = 0; i < swings.size(); ++i) {
    CostedOption& option = ranking.options[i];
    std::ranges::sort(totals[i]);
    option.probability /= draws;
    option.cost.low = std::min(option.cost.value, totals[i][draws / 10]);
    option.cost.high = std::max(option.cost.value, totals[i][draws * 9 / 10]);
  }
}

}  // namespace flopcast
