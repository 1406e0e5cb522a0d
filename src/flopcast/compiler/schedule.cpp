#include "flopcast/compiler/schedule.hpp"

#include <algorithm>
#include <queue>

namespace flopcast {

std::vector<Id> runnable_order(const std::vector<std::vector<Id>>& needs,
                               const std::vector<double>& priorities) {
  // Each item's dependants lie together in one array.
  std::vector<std::size_t> starts(needs.size() + 2), unmet(needs.size());
  for (const std::vector<Id>& needed : needs) {
    for (const Id item : needed) ++starts[item + 2];
  }
  for (std::size_t i = 1; i < starts.size(); ++i) starts[i] += starts[i - 1];
  std::vector<Id> dependants(starts.back()), order;
  using Ready = std::pair<double, Id>;
  std::priority_queue<Ready, std::vector<Ready>, std::greater<>> ready;
  for (Id item = 0; item < needs.size(); ++item) {
    for (const Id needed : needs[item]) dependants[starts[needed + 1]++] = item;
    unmet[item] = needs[item].size();
    if (unmet[item] == 0) ready.emplace(priorities[item], item);
  }
  while (!ready.empty()) {
    const Id item = order.emplace_back(ready.top().second);
    ready.pop();
    for (std::size_t i = starts[item]; i < starts[item + 1]; ++i) {
      if (--unmet[dependants[i]] == 0) ready.emplace(priorities[dependants[i]], dependants[i]);
    }
  }
  return order;
}

void order_for_overlap(std::vector<Step>& steps) {
  const auto is_collective = [](const Step& step) { return step.kind == StepKind::collective; };
  if (std::ranges::none_of(steps, is_collective)) return;
  std::vector<std::vector<Id>> needs;
  std::vector<double> priorities;
  std::vector<bool> brings_transfer;  // A collective, or a view of one's result.
  double matmuls = 0;                 // Priorities count the matmuls so far.
  for (const Step& step : steps) {
    const bool waits =
        std::ranges::any_of(step.waits_for, [&](Id id) { return brings_transfer[id]; });
    const bool is_free = step.kind == StepKind::free;
    if (step.kind >= StepKind::matmul && step.kind <= StepKind::attention) ++matmuls;
    const double shift = is_collective(step) ? -1.5 : (waits ? 1.5 : 0);
    priorities.push_back(is_free ? -2 : matmuls + shift);
    brings_transfer.push_back(is_collective(step) || (is_free && waits));
    needs.push_back(step.waits_for);
  }
  // What a collective sends is as urgent as the collective, unless it takes a matmul to make.
  for (std::size_t i = steps.size(); i-- > 0;) {
    if (!is_collective(steps[i])) continue;
    for (const Id input : steps[i].waits_for) {
      if (steps[input].kind != StepKind::elementwise) continue;
      priorities[input] = std::min(priorities[input], priorities[i]);
    }
  }
  std::vector<Id> placed(steps.size());
  std::vector<Step> ordered;
  for (const Id old : runnable_order(needs, priorities)) {
    placed[old] = static_cast<Id>(ordered.size());
    for (Id& needed : ordered.emplace_back(std::move(steps[old])).waits_for)
      needed = placed[needed];
  }
  steps = std::move(ordered);
}

}  // namespace flopcast
