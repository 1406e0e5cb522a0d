#include "flopcast/evidence/residuals.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "flopcast/catalog/confidence.hpp"

namespace flopcast {
namespace {

using Residuals = std::vector<const Residual*>;

// A chip with fewer kernel rows than this counts for that much less.
constexpr double rows_for_full_weight = 15;

// A chip and stack's own spread and that of its kind count the same at this many distinct cases.
constexpr double cases_for_own_spread = 8;

constexpr double range_share = 0.8, highest_quantile = 0.85;

// Reruns differ by 1.5% on GPUs and by more on TPUs, so no range is narrower.
constexpr double least_spread = 0.02;

bool is_kernel(const Residual& residual) { return residual.table->level == Level::kernel; }

class Weighted {
 public:
  explicit Weighted(const Residuals& residuals) : residuals_(residuals) {
    const auto peers = [](const Residual* r) -> std::string_view {
      return is_kernel(*r) ? r->chip : r->group;
    };
    std::map<std::string_view, double> rows;
    for (const Residual* r : residuals) rows[peers(r)] += 1;
    for (const Residual* r : residuals) {
      weights_.push_back(1 / std::max(rows[peers(r)], is_kernel(*r) ? rows_for_full_weight : 1));
      total_ += weights_.back();
    }
  }

  template <class Measure>
  double quantile(double share, Measure measure) const {
    std::vector<std::pair<double, double>> sorted;
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      sorted.emplace_back(measure(*residuals_[i]), weights_[i]);
    }
    std::ranges::sort(sorted);
    double below = 0;
    for (const auto& [value, weight] : sorted) {
      below += weight;
      if (below >= share * total_ * (1 - 1e-9)) return value;
    }
    return sorted.back().first;
  }

  double coverage() const {
    double inside = 0;
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const Residual& r = *residuals_[i];
      if (r.forecast.low <= r.measured && r.measured <= r.forecast.high) inside += weights_[i];
    }
    return inside / total_;
  }

 private:
  const Residuals& residuals_;
  std::vector<double> weights_;
  double total_ = 0;
};

// Rows of one model in one published table miss alike, so they are one case.
double distinct_cases(const Residuals& residuals) {
  if (is_kernel(*residuals.front())) return static_cast<double>(residuals.size());
  std::set<std::pair<std::string_view, std::string_view>> cases;
  for (const Residual* r : residuals) cases.emplace(r->group, r->model);
  return static_cast<double>(cases.size());
}

// A new case falls below the k-th of n with chance k / (n + 1), so few cases need a higher
// quantile.
double spread_of(const Residuals& residuals) {
  const double share =
      std::min(highest_quantile, range_share * (1 + 1 / distinct_cases(residuals)));
  const auto size = [](const Residual& r) { return std::abs(std::log1p(r.error())); };
  return std::max(least_spread, Weighted(residuals).quantile(share, size));
}

// Those held-out tables' residuals whose chip and stack another table has measured too.
Residuals on_known_setups(const Residuals& new_group) {
  std::map<std::pair<std::string_view, std::string_view>, std::set<std::string_view>> groups;
  for (const Residual* r : new_group) groups[{r->chip, r->stack}].insert(r->group);
  Residuals known;
  for (const Residual* r : new_group) {
    if (groups[{r->chip, r->stack}].size() > 1) known.push_back(r);
  }
  return known;
}

// The ranges of one figure on one kind of chip.
void add_ranges(const Residuals& residuals, Calibration& ranges) {
  const Residual& first = *residuals.front();
  const auto scope = [&](std::string_view chip, std::string_view stack) {
    return range_scope(first.figure_name(), first.kind, chip, stack);
  };
  Residuals familiar, new_group, new_chip;
  for (const Residual* r : residuals) {
    (r->held_out == HeldOut::group  ? new_group
     : r->held_out == HeldOut::chip ? new_chip
                                    : familiar)
        .push_back(r);
  }
  if (familiar.empty()) return;
  // A user brings another model and another cluster, so both tests speak for a measured setup.
  std::ranges::copy(on_known_setups(new_group), std::back_inserter(familiar));
  const double usual = spread_of(familiar);
  const double unfamiliar = new_group.empty() ? usual : std::max(usual, spread_of(new_group));
  ranges.set(scope("", ""), range_key::spread, usual);
  ranges.set(scope("", ""), range_key::unfamiliar_spread, unfamiliar);
  if (!new_chip.empty()) {
    ranges.set(scope("", ""), range_key::new_chip_spread,
               std::max(unfamiliar, spread_of(new_chip)));
  }

  std::map<std::pair<std::string_view, std::string_view>, Residuals> by_setup;
  std::map<std::string_view, double> rows_of_family;
  const auto counts = [](const Residual* r) { return r->held_out != HeldOut::group; };
  for (const Residual* r : familiar) {
    if (counts(r)) rows_of_family[r->family] += 1;
    by_setup[{r->chip, ""}].push_back(r);
    if (is_kernel(*r) || r->stack.empty()) continue;
    by_setup[{r->chip, r->stack}].push_back(r);
    by_setup[{"", r->stack}].push_back(r);
  }
  for (const auto& [family, rows] : rows_of_family) {
    ranges.set(family_range_scope(first.figure_name(), first.kind, family), range_key::measurements,
               rows);
  }
  for (const auto& [setup, members] : by_setup) {
    const auto& [chip, stack] = setup;
    ranges.set(scope(chip, stack), range_key::measurements,
               static_cast<double>(std::ranges::count_if(members, counts)));
    if (chip.empty() || (stack.empty() && !is_kernel(first))) continue;
    // With each case measured, what is expected moves from a stranger's error towards the usual.
    const double cases = distinct_cases(members);
    const double expected = std::lerp(usual, unfamiliar, std::pow(1 + cases, -2));
    ranges.set(scope(chip, stack), range_key::spread, pooled_spread(expected, members));
  }
}

}  // namespace

double pooled_spread(double expected, const std::vector<const Residual*>& residuals) {
  const double cases = distinct_cases(residuals);
  return expected *
         std::pow(spread_of(residuals) / expected, cases / (cases + cases_for_own_spread));
}

std::string_view name(HeldOut held_out) {
  constexpr std::array names{"nothing", "rows", "model", "group", "chip"};
  return names[static_cast<std::size_t>(held_out)];
}

std::vector<Score> scores(std::span<const Residual> residuals) {
  constexpr std::array breakdowns{"all", "kind", "chip", "stack", "group"};
  // Tables and figures lie in arrays, so their addresses keep the order of the registry.
  using Key = std::tuple<const TableKind*, const Figure*, std::size_t, std::string_view, HeldOut>;
  std::map<Key, Residuals> sets;
  for (const Residual& r : residuals) {
    const std::array<std::string_view, breakdowns.size()> names{
        "all", r.chip.empty() ? "" : name(r.kind), r.chip, r.stack, r.group};
    for (std::size_t by = 0; by < names.size(); ++by) {
      if (!names[by].empty()) sets[{r.table, r.figure, by, names[by], r.held_out}].push_back(&r);
    }
  }
  const auto size = [](const Residual& r) { return std::abs(r.error()); };
  std::vector<Score> result;
  for (const auto& [key, members] : sets) {
    const auto& [table, figure, by, label, held_out] = key;
    const Weighted weighted(members);
    result.push_back(
        {table, figure, held_out, breakdowns[by], std::string(label), std::ssize(members),
         weighted.quantile(0.5, size), weighted.quantile(0.9, size),
         weighted.quantile(0.5, [](const Residual& r) { return r.error(); }), weighted.coverage(),
         ratio(std::ranges::count_if(members, &Residual::fits), std::ssize(members))});
  }
  return result;
}

Calibration ranges_from(std::span<const Residual* const> residuals) {
  std::map<std::pair<const Figure*, ChipKind>, Residuals> sets;
  for (const Residual* r : residuals) {
    const bool has_range = r->held_out != HeldOut::nothing && r->figure->noise > 0;
    if (has_range) sets[{r->figure, r->kind}].push_back(r);
  }
  Calibration ranges;
  for (const auto& [key, members] : sets) add_ranges(members, ranges);
  return ranges;
}

Ranged<double> with_range(double forecast, const TableKind& table, const Figure& figure,
                          const Calibration& ranges, const Chip* chip, std::string_view stack) {
  if (figure.noise == 0 || chip == nullptr) return {forecast, forecast, forecast};
  return confidence(ranges, table.name + "/" + figure.column, *chip,
                    table.level == Level::kernel ? "" : stack)
      .range(forecast);
}

}  // namespace flopcast
