#include "flopcast/decision/problem.hpp"

#include <algorithm>
#include <atomic>
#include <map>

#include "flopcast/core/work_loop.hpp"
#include "flopcast/decision/sizing.hpp"

namespace flopcast {
namespace {

// Supplies that differ only in place and price share a forecast.
using MachineKey = std::tuple<const Chip*, Count, Bandwidth, bool>;

MachineKey key_of(const Supply& supply) {
  return {supply.chip, supply.offer.chips_per_instance, supply.offer.scale_out, supply.divisible()};
}

// The supplies that nothing rules out for the workload; the other chips become exclusions.
std::vector<std::size_t> open_supplies(Problem& problem, const Workload& workload,
                                       const Catalog& catalog) {
  const bool may_own = problem.scenario.constraints.premises != Premises::cloud;
  std::vector<std::size_t> open;
  for (const Chip& chip : catalog.chips) {
    if (chip.kind == ChipKind::cpu) continue;
    for (const Venue venue : {chip.kind == ChipKind::tpu ? Venue::tpu : Venue::gpu, Venue::owned}) {
      if (venue == Venue::owned && (!may_own || chip.kind == ChipKind::tpu)) continue;
      if (auto why =
              exclusion(problem.scenario, catalog, problem.supplies, workload, chip, venue)) {
        problem.exclusions.push_back(std::move(*why));
        continue;
      }
      for (std::size_t i = 0; i < problem.supplies.size(); ++i) {
        if (problem.supplies[i].chip == &chip && problem.supplies[i].venue() == venue)
          open.push_back(i);
      }
    }
  }
  return open;
}

void add_workload(Problem& problem, const Workload& workload, const Catalog& catalog) {
  const std::vector<std::size_t> open = open_supplies(problem, workload, catalog);
  std::map<MachineKey, std::size_t> slots;
  std::vector<const Supply*> distinct;
  for (const std::size_t i : open) {
    const Supply& supply = problem.supplies[i];
    if (slots.try_emplace(key_of(supply), distinct.size()).second) distinct.push_back(&supply);
  }
  std::vector<Sizings> sized(distinct.size());
  std::atomic<Count> done = 0;
  parallel_for(distinct.size(), [&](std::size_t i) {
    sized[i] = size_workload(problem.scenario, workload, *distinct[i], catalog.calibration);
    report_progress("Planning " + workload.name, ratio(++done, std::ssize(distinct)));
  });

  std::vector<Sizing>& ways = problem.sizings.emplace_back();
  for (const std::size_t i : open) {
    for (const Sizing& way : sized[slots[key_of(problem.supplies[i])]].ways) {
      ways.emplace_back(way).supply = i;
    }
  }
  // A chip that has no way on any of its machines is left out for the reason of those that
  // allow it the most.
  for (const std::size_t i : open) {
    const Supply& supply = problem.supplies[i];
    const auto outranks = [&](std::size_t j) {
      const Supply& other = problem.supplies[j];
      const auto freedom = [](const Supply& one, std::size_t index) {
        const Count instance = one.offer.chips_per_instance;
        const bool networked = one.offer.scale_out > Bandwidth{};
        return std::tuple(one.offer.scale_out, networked ? -instance : instance, index);
      };
      return other.chip == supply.chip && other.venue() == supply.venue() &&
             (!sized[slots[key_of(other)]].ways.empty() || freedom(other, j) > freedom(supply, i));
    };
    if (std::ranges::any_of(open, outranks)) continue;
    problem.exclusions.push_back({workload.name, supply.chip, supply.venue(),
                                  Exclusion::Stage::forecast,
                                  sized[slots[key_of(supply)]].why_none});
  }
  if (why_no_api(problem.scenario, workload).empty()) ways.emplace_back();
}

}  // namespace

Problem pose(const Scenario& scenario, const Catalog& catalog) {
  Problem problem{scenario, supplies_for(scenario, catalog)};
  problem.scenario.what_ifs.clear();
  for (const Workload& workload : scenario.workloads) add_workload(problem, workload, catalog);
  return problem;
}

Problem pose(const Problem& base, const WhatIf& what_if, const Catalog& catalog) {
  Problem problem{base.scenario, base.supplies};
  problem.scenario.workloads = what_if.workloads;
  const std::vector<Workload>& before = base.scenario.workloads;
  for (std::size_t i = 0; i < what_if.workloads.size(); ++i) {
    const Workload& workload = what_if.workloads[i];
    if (i >= before.size() || workload.model != before[i].model ||
        workload.precision != before[i].precision) {
      add_workload(problem, workload, catalog);
      continue;
    }
    problem.sizings.push_back(base.sizings[i]);
    std::ranges::copy_if(base.exclusions, std::back_inserter(problem.exclusions),
                         [&](const Exclusion& one) { return one.workload == workload.name; });
  }
  return problem;
}

}  // namespace flopcast
