#include "flopcast/decision/search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>

#include "flopcast/core/text.hpp"
#include "flopcast/decision/usage.hpp"

namespace flopcast {
namespace {

struct Choice {
  Placement placement;
  Dollars least;  // That it can add to a bill, unless it shares chips.
};

using Choices = std::vector<std::vector<Choice>>;  // By workload, and then by rising `least`.

// A service without an API price is placed as the runs are.
const std::vector<Venue>& venues_for(const Strategy& strategy, const Workload& workload) {
  const Service* service = workload.service();
  const bool unpriced = service != nullptr && !service->api && strategy.serving[0] == Venue::api;
  return service == nullptr || unpriced ? strategy.training : strategy.serving;
}

bool is_todays(const Team& team, const Supply& supply) {
  const std::string& provider = supply.offer.provider;
  return supply.chip == team.chip &&
         (provider == team.provider || (!supply.owned() && team.provider.empty()) ||
          (provider == "quote" && team.provider != own_premises));
}

// The lowest rate for a chip's time on a term; nothing if it cannot be had so.
std::optional<DollarRate> lowest_rate(const Scenario& scenario, const Supply& supply, Term term) {
  const auto price = [&](Term one) {
    return scenario.constraints.allows(one) ? supply.price(one) : std::nullopt;
  };
  if (term != Term::on_demand) return price(term);
  if (!supply.holdings.empty()) return DollarRate{};
  if (supply.purchase_price) return *supply.purchase_price / scenario.ownership.lifetime;
  std::optional<DollarRate> lowest = price(term);
  for (const auto& [commitment, years] : {std::pair(Term::one_year, 1), {Term::three_year, 3}}) {
    if (!price(commitment)) continue;
    const DollarRate rate =
        *price(commitment) * std::max(1.0, unit::year * years / scenario.horizon);
    lowest = std::min(lowest.value_or(rate), rate);
  }
  return lowest;
}

std::vector<Choice> choices_for(const Problem& problem, const Strategy& strategy,
                                std::size_t index) {
  const Scenario& scenario = problem.scenario;
  const Workload& workload = scenario.workloads[index];
  std::vector<Choice> choices;
  for (std::size_t sizing = 0; sizing < problem.sizings[index].size(); ++sizing) {
    const Supply* supply = supply_of(problem, {index, sizing});
    const Venue venue = supply != nullptr ? supply->venue() : Venue::api;
    if (std::ranges::count(venues_for(strategy, workload), venue) == 0) continue;
    if (supply == nullptr) {
      choices.push_back({{index, sizing}});
      continue;
    }
    if (strategy.as_today && !is_todays(scenario.team, *supply)) continue;
    for (const Term term : {Term::on_demand, Term::spot, Term::flex}) {
      const Placement placement{index, sizing, term};
      const auto rate = lowest_rate(scenario, *supply, term);
      if (!rate) continue;
      if (const Runs* runs = workload.runs()) {
        const double slow_end = std::exp(sizing_of(problem, placement).log_spread);
        if (duration_of(problem, placement) * slow_end > runs->deadline) continue;
      } else if (term != Term::on_demand && !workload.service()->interruptible) {
        continue;
      }
      choices.push_back({placement, *rate * usage_of(problem, placement).held});
    }
  }
  std::ranges::stable_sort(choices, {}, &Choice::least);
  return choices;
}

// Leaves a workload's choices alone where none of them passes.
Choices preferring(Choices choices, const std::function<bool(const Placement&)>& passes) {
  for (std::vector<Choice>& of_workload : choices) {
    const auto fails = [&](const Choice& choice) { return !passes(choice.placement); };
    if (!std::ranges::all_of(of_workload, fails)) std::erase_if(of_workload, fails);
  }
  return choices;
}

class Placer {
 public:
  explicit Placer(const Problem& problem) : problem_(problem), biller_(problem) {}

  // Places the workloads in `order` among their `first` choices, then moves them among `all`.
  void try_from(const std::vector<std::size_t>& order, const Choices& first, const Choices& all) {
    Placements placed;
    for (const std::size_t workload : order) {
      if (!place(placed, workload, first[workload])) return;
    }
    std::ranges::sort(placed, {}, &Placement::workload);
    if (std::ranges::count(starts_, placed) > 0) return;
    starts_.push_back(placed);
    for (Placements before; before != placed;) {
      before = placed;
      for (const std::size_t workload : order) place(placed, workload, all[workload]);
      std::ranges::sort(placed, {}, &Placement::workload);
    }
    const Dollars total = biller_.bill(placed).total();
    if (total < least_) std::tie(best_, least_) = std::pair(placed, total);
  }

  Solution solution() const { return {best_, best_.empty() ? shortage_ : ""}; }

 private:
  bool shares_chips(const Placements& others, const Placement& placement) const {
    return std::ranges::any_of(others, [&](const Placement& other) {
      return supply_of(problem_, other) == supply_of(problem_, placement);
    });
  }

  // A workload moves only for a real saving, so that rounding cannot make it move for ever.
  bool place(Placements& placed, std::size_t workload, const std::vector<Choice>& choices) {
    constexpr double real_saving = 1 - 1e-9;
    std::optional<Placement> best;
    Dollars lowest(HUGE_VAL);
    if (const auto now = std::ranges::find(placed, workload, &Placement::workload);
        now != placed.end()) {
      best = *now;
      lowest = biller_.bill(placed).total() * real_saving;
      placed.erase(now);
    }
    const Dollars without = biller_.bill(placed).total();
    for (const auto& [placement, least] : choices) {
      if (without + least >= lowest && !shares_chips(placed, placement)) continue;
      placed.push_back(placement);
      const Bill bill = biller_.bill(placed);
      placed.pop_back();
      if (!bill.shortage.empty()) {
        if (shortage_.empty()) shortage_ = bill.shortage;
      } else if (bill.total() < lowest) {
        best = placement;
        lowest = bill.total() * real_saving;
      }
    }
    if (best) placed.push_back(*best);
    return best.has_value();
  }

  const Problem& problem_;
  Biller biller_;
  std::vector<Placements> starts_;
  Placements best_;
  Dollars least_{HUGE_VAL};
  std::string shortage_;
};

// A provider or a vendor is taken on for all workloads at once, which no single move finds.
Solution search(const Problem& problem, const Choices& choices, const Placements& near) {
  std::vector<std::size_t> order(choices.size());
  std::iota(order.begin(), order.end(), 0);
  Placer placer(problem);
  placer.try_from(order, choices, choices);
  if (choices.size() == 1) return placer.solution();
  if (!near.empty()) {
    const auto as_before = [&](const Placement& one) { return one == near[one.workload]; };
    placer.try_from(order, preferring(choices, as_before), choices);
    return placer.solution();
  }

  std::ranges::reverse(order);
  placer.try_from(order, choices, choices);
  constexpr std::size_t promising = 8;
  std::set<std::string> names{problem.scenario.team.provider};
  if (problem.scenario.team.chip != nullptr) names.insert(problem.scenario.team.chip->vendor);
  for (const std::vector<Choice>& of_workload : choices) {
    for (std::size_t i = 0; i < std::min(promising, of_workload.size()); ++i) {
      const Supply* supply = supply_of(problem, of_workload[i].placement);
      if (supply != nullptr)
        names.insert({supply->offer.provider, supply->chip->vendor, supply->chip->id});
    }
  }
  for (const std::string& name : names) {
    const auto named = [&](const Placement& placement) {
      const Supply* supply = supply_of(problem, placement);
      return supply != nullptr && (supply->offer.provider == name || supply->chip->vendor == name ||
                                   supply->chip->id == name);
    };
    placer.try_from(order, preferring(choices, named), choices);
  }
  return placer.solution();
}

// The reason of the chip that came nearest.
std::string why_no_choice(const Problem& problem, const Strategy& strategy,
                          const Workload& workload) {
  const std::vector<Venue>& venues = venues_for(strategy, workload);
  if (venues[0] == Venue::api) return why_no_api(problem.scenario, workload);
  const Team& team = problem.scenario.team;
  const auto nearness = [](const Exclusion& one) {
    return std::pair(one.stage, one.chip->peak(Format::bf16));
  };
  const auto concerns = [&](const Exclusion& one) {
    return one.workload == workload.name && std::ranges::count(venues, one.venue) > 0 &&
           (!strategy.as_today || one.chip == team.chip);
  };
  const Exclusion* nearest = nullptr;
  for (const Exclusion& one : problem.exclusions) {
    if (!concerns(one)) continue;
    if (nearest == nullptr || nearness(one) > nearness(*nearest)) nearest = &one;
  }
  const auto here = [&](const Sizing& sizing) {
    if (!sizing.supply) return false;
    const Supply& supply = problem.supplies[*sizing.supply];
    return std::ranges::count(venues, supply.venue()) > 0 &&
           (!strategy.as_today || is_todays(team, supply));
  };
  const auto index = static_cast<std::size_t>(&workload - problem.scenario.workloads.data());
  if (std::ranges::any_of(problem.sizings[index], here)) {
    return workload.runs() != nullptr
               ? fmt::format("{} misses its deadline on the allowed terms", workload.name)
               : fmt::format("{} is not interruptible, and no firm term is allowed", workload.name);
  }
  if (nearest == nullptr) {
    return fmt::format("{} has no instance with a known price that can take {}",
                       team.provider.empty() ? "the market" : team.provider, workload.name);
  }
  if (nearest->stage == Exclusion::Stage::forecast) {
    return fmt::format("{} on {}, for one: {}", workload.name, nearest->chip->id, nearest->reason);
  }
  // Chips may fail different constraints.
  std::vector<std::string> reasons;
  for (const Exclusion& one : problem.exclusions) {
    if (concerns(one) && one.stage == nearest->stage &&
        std::ranges::count(reasons, one.reason) == 0) {
      reasons.push_back(one.reason);
    }
  }
  return join(reasons, "; or ");
}

}  // namespace

std::vector<Strategy> strategies_for(const Scenario& scenario) {
  using enum Venue;
  const auto any = [&](auto test) { return std::ranges::any_of(scenario.workloads, test); };
  const bool mixed = any(&Workload::runs) && any(&Workload::service);
  const Premises premises = scenario.constraints.premises;
  const std::vector<Venue> rented{tpu, gpu};
  std::vector<Venue> chips = rented;
  if (premises != Premises::cloud) chips.push_back(owned);

  std::vector<Strategy> all;
  if (scenario.team.chip != nullptr) all.push_back({"today", "Stay as today", chips, chips, true});
  all.push_back({"all-tpu", "All TPU", {tpu}, {tpu}});
  all.push_back({"all-gpu", "All GPU", {gpu}, {gpu}});
  if (mixed) {
    all.push_back({"train-tpu-serve-gpu", "Train TPU, serve GPU", {tpu}, {gpu}});
    all.push_back({"train-gpu-serve-tpu", "Train GPU, serve TPU", {gpu}, {tpu}});
  }
  if (premises != Premises::cloud) all.push_back({"own", "Own GPUs", {owned}, {owned}});
  if (premises == Premises::either && mixed) {
    all.push_back({"own-to-train", "Own to train", {owned}, rented});
    all.push_back({"own-to-serve", "Own to serve", rented, {owned}});
  }
  if (any([](const Workload& one) { return one.service() != nullptr && one.service()->api; })) {
    all.push_back({"api", "Hosted API", chips, {api}});
  }
  return all;
}

bool is_backed(const Problem& problem, const Placement& placement) {
  const Supply* supply = supply_of(problem, placement);
  return supply == nullptr || sizing_of(problem, placement).measured ||
         supply->chip == problem.scenario.team.chip || !supply->holdings.empty();
}

Solution cheapest(const Problem& problem, const Strategy& strategy) {
  return cheapest_near(problem, strategy, {});
}

Solution cheapest_near(const Problem& problem, const Strategy& strategy, const Placements& near) {
  Choices choices;
  for (const Workload& workload : problem.scenario.workloads) {
    choices.push_back(choices_for(problem, strategy, choices.size()));
    if (choices.back().empty()) return {.why_not = why_no_choice(problem, strategy, workload)};
  }
  if (!problem.trusts_unmeasured) {
    const auto backed = [&](const Placement& placement) { return is_backed(problem, placement); };
    Solution solution = search(problem, preferring(choices, backed), near);
    if (!solution.placements.empty()) return solution;
  }
  return search(problem, choices, near);
}

}  // namespace flopcast
