#include "flopcast/decision/flips.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <numeric>

#include "flopcast/core/work_loop.hpp"

namespace flopcast {
namespace {

using Kind = BreakEven::Kind;
using Flipped = std::function<bool(double factor)>;

// The factor nearest to `holds` at which the verdict has flipped, given that it has at `flips`.
double boundary(double holds, double flips, int steps, const Flipped& flipped) {
  for (int step = 0; step < steps; ++step) {
    const double middle = std::sqrt(holds * flips);
    (flipped(middle) ? flips : holds) = middle;
  }
  return flips;
}

// Whether the runs of each workload can be so many more or fewer.
bool scale_runs(Scenario& scenario, double factor) {
  for (Workload& workload : scenario.workloads) {
    auto* runs = std::get_if<Runs>(&workload.job);
    if (runs == nullptr) continue;
    const Count count = std::max<Count>(1, std::llround(static_cast<double>(runs->count) * factor));
    if (count > runs_limit) return false;
    if (count == runs->count) continue;
    const Seconds span = scenario.horizon - workload.start;
    const Seconds last_start = std::max(Seconds{}, span - runs->deadline);
    runs->every = std::min(runs->every * ratio(runs->count, count),
                           last_start / static_cast<double>(std::max<Count>(1, count - 1)));
    runs->count = count;
  }
  return true;
}

std::optional<Problem> at_volume(Problem problem, Kind kind, double factor) {
  if (kind == Kind::runs) {
    return scale_runs(problem.scenario, factor) ? std::optional(std::move(problem)) : std::nullopt;
  }
  for (Workload& workload : problem.scenario.workloads) {
    if (auto* service = std::get_if<Service>(&workload.job)) service->traffic.mean *= factor;
  }
  return problem;
}

double volume_of(const Scenario& scenario, Kind kind) {
  double volume = 0;
  for (const Workload& workload : scenario.workloads) {
    if (kind == Kind::runs && workload.runs() != nullptr) {
      volume += static_cast<double>(workload.runs()->count);
    }
    if (kind == Kind::traffic && workload.service() != nullptr) {
      volume += workload.service()->traffic.mean.value();
    }
  }
  return volume;
}

class VolumeSearch {
 public:
  VolumeSearch(const Problem& problem, const Ranking& ranking, Kind kind)
      : problem_(problem), ranking_(ranking), kind_(kind) {
    for (int power = -reach; power <= reach; ++power) factors_.push_back(std::exp2(power));
    std::vector<std::size_t> all(ranking.options.size());
    std::iota(all.begin(), all.end(), 0);
    grid_.resize(factors_.size());
    std::atomic<Count> done = 0;
    parallel_for(factors_.size(), [&](std::size_t i) {
      grid_[i] = totals_at(factors_[i], all);
      report_progress(task(), ratio(++done, std::ssize(factors_)));
    });
  }

  Sweep sweep() const {
    Sweep result{.kind = kind_};
    result.totals.resize(ranking_.options.size());
    for (std::size_t i = 0; i < factors_.size(); ++i) {
      const double volume = volume_at(factors_[i]);
      if (volume == 0 || (!result.volumes.empty() && result.volumes.back() == volume)) continue;
      result.volumes.push_back(volume);
      for (std::size_t option = 0; option < grid_[i].size(); ++option) {
        result.totals[option].push_back(grid_[i][option]);
      }
    }
    return result;
  }

  void add_break_evens(Rivalry& rivalry) const {
    const auto beaten = [&](const Totals& totals) {
      const auto &rival = totals[rivalry.rival], &winner = totals[ranking_.recommended];
      return rival && (!winner || *rival < *winner);
    };
    for (const int direction : {-1, 1}) {
      for (int at = reach + direction; at >= 0 && at <= 2 * reach; at += direction) {
        if (!beaten(grid_[static_cast<std::size_t>(at)])) continue;
        const double factor =
            boundary(factors_[static_cast<std::size_t>(at - direction)],
                     factors_[static_cast<std::size_t>(at)], 5, [&](double one) {
                       return beaten(totals_at(one, {ranking_.recommended, rivalry.rival}));
                     });
        report_progress(task(), 1);
        rivalry.break_evens.push_back({kind_, volume_at(1), volume_at(factor)});
        break;
      }
    }
  }

 private:
  using Totals = std::vector<std::optional<Dollars>>;  // By option.
  static constexpr int reach = 6;

  std::string_view task() const {
    return kind_ == Kind::runs ? "Trying other numbers of runs" : "Trying other traffic";
  }

  double volume_at(double factor) const {
    const auto changed = at_volume({.scenario = problem_.scenario}, kind_, factor);
    return changed ? volume_of(changed->scenario, kind_) : 0;
  }

  Totals totals_at(double factor, const std::vector<std::size_t>& options) const {
    Totals totals(ranking_.options.size());
    const auto changed = at_volume(problem_, kind_, factor);
    if (!changed) return totals;
    Placements today = ranking_.todays_placements();
    if (!today.empty()) {
      today = cheapest_near(*changed, strategies_for(changed->scenario)[0], today).placements;
    }
    for (const std::size_t index : options) {
      const CostedOption& option = ranking_.options[index];
      const Placements placed =
          cheapest_near(*changed, option.strategy, option.placements).placements;
      if (placed.empty()) continue;
      totals[index] = schedule_move(*changed, placed, today).bill.total();
      // The search knows nothing of when a move happens, so the option's own plan may still be
      // best.
      const Bill kept = schedule_move(*changed, option.placements, today).bill;
      if (kept.shortage.empty()) totals[index] = std::min(*totals[index], kept.total());
    }
    return totals;
  }

  const Problem& problem_;
  const Ranking& ranking_;
  Kind kind_;
  std::vector<double> factors_;
  std::vector<Totals> grid_;
};

// The price that matters most to `option` and not at all to `other`.
std::optional<BreakEven> own_price(const Problem& problem, const CostedOption& option,
                                   const CostedOption& other) {
  if (option.bill[Item::api] > Dollars{}) {
    for (const Workload& workload : problem.scenario.workloads) {
      const Service* service = workload.service();
      if (service == nullptr || !service->api) continue;
      return BreakEven{Kind::api_price, service->api->per_million_output.value()};
    }
  }
  const auto pays_for = [](const Fleet& fleet) {
    return fleet.chips_bought > 0 || fleet.hourly_time > Seconds{} || !fleet.reservations.empty();
  };
  const Fleet* dearest = nullptr;
  for (const Fleet& fleet : option.bill.fleets) {
    const auto uses_it = [&](const Placement& one) {
      return sizing_of(problem, one).supply == fleet.supply;
    };
    if (!pays_for(fleet) || std::ranges::none_of(option.placements, uses_it) ||
        std::ranges::any_of(other.placements, uses_it)) {
      continue;
    }
    if (dearest == nullptr || fleet.cost > dearest->cost) dearest = &fleet;
  }
  if (dearest == nullptr) return std::nullopt;
  const Supply& supply = problem.supplies[dearest->supply];
  if (supply.owned()) {
    return BreakEven{Kind::purchase_price, supply.purchase_price->value(), 0, dearest->supply};
  }
  const Term term = dearest->reservations.empty() ? dearest->term : dearest->reservations[0].term;
  return BreakEven{Kind::rental_price, *supply.price(term) / unit::usd_per_hour, 0, dearest->supply,
                   term};
}

Problem changed_by(Problem problem, const BreakEven& figure, double factor) {
  if (figure.kind == Kind::effort) return with_effort(std::move(problem), factor);
  if (figure.kind == Kind::api_price) {
    for (Workload& workload : problem.scenario.workloads) {
      auto* service = std::get_if<Service>(&workload.job);
      if (service == nullptr || !service->api) continue;
      service->api->per_million_input *= factor;
      service->api->per_million_output *= factor;
    }
  } else {
    Supply& supply = problem.supplies[figure.supply];
    if (supply.purchase_price) *supply.purchase_price *= factor;
    for (auto& price : supply.prices) {
      if (price) *price *= factor;
    }
  }
  return problem;
}

void add_price_and_effort(Rivalry& rivalry, const Problem& problem, const Ranking& ranking) {
  constexpr double reach = 20;
  const CostedOption &winner = ranking.winner(), &rival = ranking.options[rivalry.rival];
  const Placements today = ranking.todays_placements();
  const auto add = [&](std::optional<BreakEven> figure, double furthest) {
    if (!figure) return;
    const Flipped flipped = [&](double factor) {
      const Problem changed = changed_by(problem, *figure, factor);
      return schedule_move(changed, rival.placements, today).bill.total() <
             schedule_move(changed, winner.placements, today).bill.total();
    };
    if (!flipped(furthest)) return;
    figure->at = figure->now * boundary(1, furthest, 16, flipped);
    rivalry.break_evens.push_back(*figure);
  };
  add(own_price(problem, rival, winner), 1 / reach);
  add(own_price(problem, winner, rival), reach);
  const double ours = winner.bill.migration.weeks(), theirs = rival.bill.migration.weeks();
  if (ours == theirs) return;
  add(BreakEven{Kind::effort, std::max(ours, theirs)}, ours > theirs ? reach : 1 / reach);
}

}  // namespace

Flips find_flips(const Problem& problem, const Ranking& ranking) {
  Flips flips;
  for (std::size_t i = ranking.recommended + 1; i < ranking.options.size(); ++i) {
    const Strategy& strategy = ranking.options[i].strategy;
    const bool pure = strategy.training == strategy.serving || strategy.serving[0] == Venue::api;
    if (i == ranking.recommended + 1 || pure) flips.rivalries.push_back({i});
  }
  for (Rivalry& rivalry : flips.rivalries) add_price_and_effort(rivalry, problem, ranking);
  for (const Kind kind : {Kind::runs, Kind::traffic}) {
    if (volume_of(problem.scenario, kind) == 0) continue;
    const VolumeSearch search(problem, ranking, kind);
    parallel_for(flips.rivalries.size(),
                 [&](std::size_t i) { search.add_break_evens(flips.rivalries[i]); });
    flips.sweep = search.sweep();
  }
  return flips;
}

std::optional<Count> payback_month(const Bill& option, const Bill& baseline) {
  constexpr double longest = 240;
  const auto outlay_of = [](const Bill& bill) { return bill[Item::migration] + bill.purchases; };
  const Dollars outlay = outlay_of(option) - outlay_of(baseline);
  if (outlay <= Dollars{}) return std::nullopt;
  const Count months = std::ssize(option.monthly);
  Dollars behind;
  Count last_month_behind = 0;
  for (std::size_t month = 0; month < option.monthly.size(); ++month) {
    behind += option.monthly[month] - baseline.monthly[month];
    if (behind > Dollars(0.01)) last_month_behind = static_cast<Count>(month) + 1;
  }
  if (last_month_behind < months) return last_month_behind + 1;
  const Dollars monthly_saving =
      (outlay - behind) / static_cast<double>(months - option.moved_in_month);
  if (monthly_saving <= Dollars{} || behind / monthly_saving > longest) return std::nullopt;
  return months + static_cast<Count>(std::ceil(behind / monthly_saving));
}

}  // namespace flopcast
