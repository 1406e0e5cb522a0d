#include "flopcast/decision/usage.hpp"

#include <cmath>

namespace flopcast {
namespace {

Usage usage_of_runs(const Problem& problem, const Placement& placement) {
  const Workload& workload = problem.scenario.workloads[placement.workload];
  const Runs& runs = *workload.runs();
  const Sizing& sizing = sizing_of(problem, placement);
  const Seconds duration = duration_of(problem, placement);
  Usage usage;
  for (Count run = 0; run < runs.count; ++run) {
    const Seconds start = workload.start + runs.every * static_cast<double>(run);
    if (!placement.covers(problem.scenario.month_of(start))) continue;
    usage.changes.emplace_back(start, sizing.chips);
    usage.changes.emplace_back(start + duration, -sizing.chips);
  }
  const auto chip_runs = static_cast<double>(sizing.chips * std::ssize(usage.changes)) / 2;
  usage.held = duration * chip_runs;
  usage.useful = sizing.run_time * placement.slowdown * chip_runs;
  usage.lost = usage.held - usage.useful;
  usage.chip_energy = sizing.chip_power * usage.held;
  return usage;
}

Usage usage_of_service(const Problem& problem, const Placement& placement) {
  const Scenario& scenario = problem.scenario;
  const Workload& workload = scenario.workloads[placement.workload];
  const Service& service = *workload.service();
  const Sizing& sizing = sizing_of(problem, placement);
  const Watts idle = std::min(supply_of(problem, placement)->idle_power, sizing.chip_power);
  const double available = 1 - interruptions_of(problem, placement).restart_share;
  const Hertz capacity = sizing.capacity / placement.slowdown;
  const Count first = scenario.month_of(workload.start);

  Usage usage{.replica_chips =
                  std::vector<Hourly<Count>>(static_cast<std::size_t>(scenario.months()))};
  for (Count month = first; month < scenario.months(); ++month) {
    if (!placement.covers(month)) continue;
    const Hertz mean = service.traffic.mean_after(month - first);
    const Hourly<Count> replicas =
        replicas_needed(mean, service.traffic.shape, capacity * available, service.policy);
    Hourly<Count>& chips = usage.replica_chips[static_cast<std::size_t>(month)];
    const Seconds length = scenario.length_of(month);
    for (std::size_t hour = 0; hour < chips.size(); ++hour) {
      chips[hour] = replicas[hour] * sizing.chips;
      const Seconds held = length / 24 * static_cast<double>(chips[hour]);
      // A replica draws its working power whenever it has any request.
      const double in_flight = mean * sizing.request_time * service.traffic.shape[hour] /
                               static_cast<double>(replicas[hour]);
      usage.held += held;
      usage.chip_energy += held * (idle - (sizing.chip_power - idle) * std::expm1(-in_flight));
    }
    usage.useful += length * (mean / capacity) * static_cast<double>(sizing.chips);
  }
  usage.lost = usage.held * (1 - available);
  return usage;
}

}  // namespace

Usage usage_of(const Problem& problem, const Placement& placement) {
  return problem.scenario.workloads[placement.workload].runs() != nullptr
             ? usage_of_runs(problem, placement)
             : usage_of_service(problem, placement);
}

Interruptions interruptions_of(const Problem& problem, const Placement& placement) {
  const Sizing& sizing = sizing_of(problem, placement);
  return interruptions(*supply_of(problem, placement)->chip, sizing.chips, placement.term,
                       sizing.checkpoint, problem.scenario.reliability);
}

Seconds duration_of(const Problem& problem, const Placement& placement) {
  return sizing_of(problem, placement).run_time * placement.slowdown /
         interruptions_of(problem, placement).goodput;
}

double requests_in(const Scenario& scenario, const Workload& workload, Count month) {
  const Count first = scenario.month_of(workload.start);
  if (month < first) return 0;
  return workload.service()->traffic.mean_after(month - first) * scenario.length_of(month);
}

}  // namespace flopcast
