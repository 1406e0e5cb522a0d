#include "flopcast/decision/move.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace flopcast {
namespace {

Placements moving_in(Count month, const Problem& problem, const Placements& destinations,
                     const Placements& today) {
  const Scenario& scenario = problem.scenario;
  Placements placements = destinations;
  for (const Placement& old : today) {
    const Workload& workload = scenario.workloads[old.workload];
    const bool single = workload.runs() != nullptr && workload.runs()->count == 1;
    if (single || old == destinations[old.workload] || scenario.month_of(workload.start) >= month) {
      continue;
    }
    placements[old.workload].first_month = month;
    placements.emplace_back(old).leaves_in_month = month;
  }
  return placements;
}

}  // namespace

Schedule schedule_move(const Problem& problem, const Placements& destinations,
                       const Placements& today) {
  const Scenario& scenario = problem.scenario;
  Schedule at_once{destinations, bill_for(problem, destinations)};
  if (today.empty() || today == destinations) return at_once;
  const auto month_at = [&](Seconds time) {
    return std::min<Count>(std::llround(time / unit::month), scenario.months() - 1);
  };
  const Seconds delivery =
      at_once.bill.purchases > Dollars{} ? scenario.ownership.delivery : Seconds{};
  const Count ready = month_at(std::max(moving_time(at_once.bill, scenario), delivery));
  std::set<Count> months{ready};
  for (const Holding& holding : scenario.holdings) {
    if (holding.remaining < scenario.horizon)
      months.insert(std::max(ready, month_at(holding.remaining)));
  }
  std::optional<Schedule> best;
  for (const Count month : months) {
    Placements placements = moving_in(month, problem, destinations, today);
    Bill bill = bill_for(problem, placements);
    if (!bill.shortage.empty() || (best && bill.total() >= best->bill.total())) continue;
    best = {std::move(placements), std::move(bill)};
  }
  return best ? std::move(*best) : std::move(at_once);
}

Problem with_effort(Problem problem, double factor) {
  for (const Assumption& one : assumptions(problem.scenario)) {
    if (one.key.ends_with("_weeks")) one.set(one.value() * factor);
  }
  return problem;
}

}  // namespace flopcast
