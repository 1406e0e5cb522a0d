#include "flopcast/planner/program_comparison.hpp"

#include <algorithm>

#include "flopcast/compiler/compile.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/work_loop.hpp"

namespace flopcast {

std::optional<Ranged<Dollars>> ProfiledChip::cost_of_calls(double calls) const {
  if (candidate.offers.empty()) return std::nullopt;
  return profile.confidence.range(calls * profile.chips() * candidate.offers[0].price *
                                  profile.time.value);
}

ProgramComparison compare_chips(const Module& program, const Target& settings,
                                const Catalog& catalog, const Market& market) {
  const std::vector<Candidate> all = candidates(catalog, market);
  const bool stack_runs =
      settings.stack != nullptr && std::ranges::any_of(all, [&](const Candidate& c) {
        return settings.stack->runs_on(*c.chip);
      });
  std::vector<std::optional<Profile>> profiles(all.size());
  std::vector<std::string> reasons(all.size());
  parallel_for(all.size(), [&](std::size_t i) {
    reasons[i] = all[i].why_unpriced;
    if (all[i].offers.empty() && !all[i].named) return;
    Target target = settings;
    target.chip = all[i].chip;
    if (target.stack == nullptr || (stack_runs && !target.stack->runs_on(*target.chip))) {
      target.stack = &usual_stack(program, *target.chip);
    }
    try {
      Profile profile = profile_program(program, target, catalog.calibration);
      if (all[i].chip_count && profile.chips() > static_cast<double>(*all[i].chip_count)) {
        throw NoAnswer(fmt::format("the program is partitioned for {:g} chips, not {}",
                                   profile.chips(), *all[i].chip_count));
      }
      profiles[i] = std::move(profile);
    } catch (const NoAnswer& obstacle) {
      reasons[i] = obstacle.what();
    }
  });
  ProgramComparison result;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (profiles[i]) {
      result.chips.push_back({all[i], std::move(*profiles[i])});
    } else {
      result.rejected.push_back({all[i].chip->id, std::move(reasons[i])});
    }
  }
  if (result.chips.empty()) give_up_on("no chip can run this program", result.rejected);
  std::ranges::stable_sort(result.chips, {}, [](const ProfiledChip& chip) {
    return std::pair(!chip.profile.obstacle().empty(), chip.profile.time.value);
  });
  return result;
}

void give_up_on(const std::string& what, const std::vector<Rejection>& rejected) {
  std::string reasons;
  for (const auto& [chip, reason] : rejected) {
    if (reasons.find(reason) == std::string::npos)
      reasons += fmt::format("\n  {}: {}", chip, reason);
  }
  throw NoAnswer(what + "." + reasons);
}

}  // namespace flopcast
