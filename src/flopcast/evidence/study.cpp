#include "flopcast/evidence/study.hpp"

#include <algorithm>
#include <random>

#include "flopcast/core/work_loop.hpp"
#include "flopcast/evidence/prediction.hpp"

namespace flopcast {
namespace {

constexpr unsigned kernel_folds = 5;

// Rows are not prepared again once a round moves their forecasts less than this.
constexpr double settled_round = 0.01;

struct Fold {
  HeldOut held_out;
  std::vector<std::size_t> members;  // Rising.

  bool holds(std::size_t sample) const { return std::ranges::binary_search(members, sample); }
};

template <class Item>
void extend(std::vector<Item>& items, std::vector<Item> more) {
  items.insert(items.end(), std::make_move_iterator(more.begin()),
               std::make_move_iterator(more.end()));
}

Study observe(std::span<const Sample> samples, const Catalog& catalog) {
  Study result;
  for (const Sample& sample : samples) {
    extend(result.residuals, residuals_of(sample, catalog, HeldOut::nothing));
    if (sample.error.empty()) continue;
    result.errors.push_back({sample.kind->name, sample.id(), sample.error});
  }
  return result;
}

// The folds that hold any of the first `scored` samples.
std::vector<Fold> folds_of(std::span<const Sample> samples, std::size_t scored,
                           const std::vector<HeldOut>& tests) {
  std::map<std::pair<HeldOut, std::string>, std::vector<std::size_t>> members;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the folds must be repeatable.
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Sample& sample = samples[i];
    const auto random_fold = random() % kernel_folds;  // Drawn always: a row's fold never moves.
    if (!sample.error.empty()) continue;
    const auto hold = [&](HeldOut test, std::string label) {
      const bool wanted = tests.empty() || std::ranges::find(tests, test) != tests.end();
      if (wanted) members[{test, std::move(label)}].push_back(i);
    };
    if (sample.kind->level == Level::kernel) {
      hold(HeldOut::rows, std::to_string(random_fold));
    } else {
      hold(HeldOut::model, sample.prepared.model);
      hold(HeldOut::group, sample.group());
    }
    hold(HeldOut::chip, sample.prepared.chip);
  }
  std::vector<Fold> folds;
  for (auto& [label, indices] : members) {
    if (indices.front() < scored) folds.push_back({label.first, std::move(indices)});
  }
  return folds;
}

// A held-out row's range comes from the other rows' residuals, as a new row's would.
void set_ranges_apart(const std::vector<Fold>& folds, std::vector<std::vector<Residual>>& by_sample,
                      const Catalog& catalog) {
  std::vector<Calibration> apart(folds.size());
  parallel_for(folds.size(), [&](std::size_t f) {
    report_progress("Checking the ranges", ratio(static_cast<Count>(f), std::ssize(folds)));
    const Fold& fold = folds[f];
    std::vector<const Residual*> others;
    for (std::size_t i = 0; i < by_sample.size(); ++i) {
      if (fold.holds(i)) continue;
      for (const Residual& residual : by_sample[i]) others.push_back(&residual);
    }
    apart[f] = ranges_from(others);
  });
  for (std::size_t f = 0; f < folds.size(); ++f) {
    const Fold& fold = folds[f];
    for (const std::size_t i : fold.members) {
      if (i >= by_sample.size()) break;
      for (Residual& r : by_sample[i]) {
        if (r.held_out != fold.held_out) continue;
        r.forecast = with_range(r.forecast.value, *r.table, *r.figure, apart[f],
                                chip_of(r.chip, catalog), r.stack);
      }
    }
  }
}

std::vector<Residual> cross_validate(const Fitter& fitter, std::span<const Sample> samples,
                                     std::size_t scored, const Catalog& catalog,
                                     const StudyPlan& plan) {
  const std::vector<Fold> folds = folds_of(samples, scored, plan.tests);
  std::vector<std::map<std::size_t, std::vector<Residual>>> by_fold(folds.size());
  parallel_for(folds.size(), [&](std::size_t f) {
    report_progress("Cross-validating", static_cast<double>(f) / static_cast<double>(folds.size()));
    const Fold& fold = folds[f];
    const auto kept = [&](std::size_t sample) { return !fold.holds(sample); };
    Catalog blind = catalog;
    blind.calibration =
        plan.folds == Folds::exact ? fitter.exact_refit(kept) : fitter.linear_refit(kept);
    const Setting setting{blind, plan.models};
    Forecaster forecaster(blind.calibration);
    for (const std::size_t i : fold.members) {
      if (i >= scored) break;
      // Preparing a run may choose a layout or a schedule, which must not know the row either.
      const Sample& seen = samples[i];
      const Sample unseen =
          seen.kind->level == Level::end_to_end || seen.kind->rounds > 1
              ? prepare_sample(*seen.kind, *seen.row, setting)
              : Sample{seen.kind, seen.row, seen.prepared, forecaster(seen.prepared)};
      by_fold[f][i] = residuals_of(unseen, blind, fold.held_out);
    }
  });
  std::vector<std::vector<Residual>> by_sample(scored);
  for (auto& fold : by_fold) {
    for (auto& [sample, residuals] : fold) extend(by_sample[sample], std::move(residuals));
  }
  // Beside a background, the scored rows are too few for ranges: they keep the catalogue's.
  if (scored == samples.size()) set_ranges_apart(folds, by_sample, catalog);
  std::vector<Residual> all;
  for (auto& residuals : by_sample) extend(all, std::move(residuals));
  return all;
}

}  // namespace

void Study::append(Study other) {
  fit.overlay(other.fit);
  ranges.overlay(other.ranges);
  extend(residuals, std::move(other.residuals));
  extend(errors, std::move(other.errors));
  extend(moves, std::move(other.moves));
  drift.merge(other.drift);
}

Study study(std::vector<Measurements> tables, const std::vector<Measurements>& background,
            Catalog catalog, const StudyPlan& plan) {
  std::size_t scored = 0;
  int rounds = 1;
  for (const Measurements& table : tables) {
    scored += table.table.rows.size();
    // A second round would shrink towards the first, and so count the user's rows twice.
    if (plan.prior == Prior::hierarchy) rounds = std::max(rounds, table.kind->rounds);
  }
  extend(tables, background);

  double drift = 0;
  for (int round = 1;; ++round) {
    const Setting setting{catalog, plan.models};
    std::vector<Sample> samples = prepare_samples(tables, setting);
    Fitter fitter(samples, catalog.calibration, plan.prior);
    const double moved = fitter.fit();
    drift = std::max(drift, moved);
    Calibration fitted = fitter.calibration();
    if (round < rounds && moved > settled_round) {
      catalog.calibration = std::move(fitted);
      continue;
    }

    Forecaster forecaster(fitted);
    for (Sample& sample : samples) {
      if (sample.error.empty()) sample.forecast = forecaster(sample.prepared);
    }
    Study result = observe(std::span(samples).first(scored), catalog);
    result.fit = fitter.result();
    result.moves = fitter.moves();
    result.drift[tables.front().kind->family] = drift;
    if (plan.folds == Folds::none || result.fit.scopes().empty()) return result;
    extend(result.residuals, cross_validate(fitter, samples, scored, catalog, plan));
    std::vector<const Residual*> all;
    for (const Residual& residual : result.residuals) all.push_back(&residual);
    result.ranges = ranges_from(all);
    return result;
  }
}

Study study_unfitted(std::span<const Measurements> tables, const Setting& setting) {
  return observe(prepare_samples(tables, setting), setting.catalog);
}

std::vector<std::vector<Measurements>> by_family(std::vector<Measurements> tables) {
  std::ranges::stable_sort(tables, {}, &Measurements::kind);
  std::vector<std::vector<Measurements>> families;
  for (Measurements& table : tables) {
    const auto same = std::ranges::find_if(families, [&](const auto& family) {
      return family.front().kind->family == table.kind->family;
    });
    (same != families.end() ? *same : families.emplace_back()).push_back(std::move(table));
  }
  return families;
}

}  // namespace flopcast
