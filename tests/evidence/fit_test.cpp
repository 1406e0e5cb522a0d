// The fit, its cross-validation and its ranges, on made-up runs whose true parameters are known.
#include <cmath>
#include <random>

#include "flopcast/catalog/confidence.hpp"
#include "flopcast/evidence/calibrate.hpp"
#include "flopcast/evidence/validate.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

constexpr Parameter launch{"launch_s", 1, 0.01, 100, 1, "Fixed time"};
constexpr Parameter efficiency{"efficiency", 0.5, 0.05, 1, 0.3, "Share of the peak"};

Case prepare(const Row& row, const Setting&) {
  const std::string chip(row.text("chip")), scope = "toy/" + chip;
  return {.model = row.word("model"),
          .chip = chip,
          .stack = "toy",
          .scopes = {{"toy", scope, {launch, efficiency}}},
          .forecast = [scope, work = row.required_number("work")](Trial& trial) {
            const Calibration& fit = trial.calibration();
            return std::vector{fit.value(scope, launch) + work / fit.value(scope, efficiency)};
          }};
}

const TableKind toy{.name = "toy",
                    .family = "toy",
                    .columns = {"chip", "work"},
                    .figures = {{"time_s", 0.05}},
                    .level = Level::end_to_end,
                    .rows_per_group = 20,
                    .prepare = prepare};

struct Runs {
  std::string chip = "h100-sxm", group = "lab";
  int rows = 24, models = 6;
  double launch_s = 3, efficiency = 0.7;
  double scatter = 0;
  double first_model_factor = 1;
};

std::vector<Measurements> table_of(const std::vector<Runs>& sets) {
  std::mt19937 random(7);
  std::normal_distribution<double> normal;
  std::string text = "id,group,model,chip,work,time_s\n";
  for (const Runs& runs : sets) {
    for (int i = 0; i < runs.rows; ++i) {
      const double work = 100 / std::pow(2, i % 11);
      const double time = (runs.launch_s + work / runs.efficiency) *
                          std::exp(runs.scatter * normal(random)) *
                          (i % runs.models == 0 ? runs.first_model_factor : 1);
      text += fmt::format("{0}-{1},{0},m{2},{3},{4},{5}\n", runs.group, i, i % runs.models,
                          runs.chip, work, time);
    }
  }
  return {{&toy, parse_table(text, "toy.csv", {toy.columns})}};
}

Study studied(const std::vector<Runs>& sets, Folds folds = Folds::linear) {
  return study(table_of(sets), {}, builtin_catalog(), {.folds = folds});
}

double fitted(const Calibration& fit, const std::string& chip, const Parameter& parameter) {
  return fit.value("toy/" + chip, parameter);
}

Score overall(const Study& result, HeldOut held_out) {
  for (const Score& score : scores(result.residuals)) {
    if (score.by == "all" && score.held_out == held_out) return score;
  }
  throw std::logic_error("nothing was scored");
}

double forecast_of(const Study& result, const std::string& id, HeldOut held_out) {
  for (const Residual& r : result.residuals) {
    if (r.id == id && r.held_out == held_out) return r.forecast.value;
  }
  throw std::logic_error("no such row");
}

TEST(Fit, RecoversEachChipsParameters) {
  const Calibration fit = studied({{}, {"b200", "other", 24, 6, 0.4, 0.3}}).fit;
  EXPECT_NEAR(fitted(fit, "h100-sxm", launch), 3, 0.03);
  EXPECT_NEAR(fitted(fit, "h100-sxm", efficiency), 0.7, 0.007);
  EXPECT_NEAR(fitted(fit, "b200", launch), 0.4, 0.008);
  EXPECT_NEAR(fitted(fit, "b200", efficiency), 0.3, 0.003);
  // An unmeasured chip borrows from both.
  EXPECT_NEAR(fitted(fit, "l4", efficiency), 0.47, 0.05);
}

TEST(Fit, StopsAtAPhysicalBound) {
  EXPECT_NEAR(fitted(studied({{.efficiency = 1.5}}).fit, "h100-sxm", efficiency), 1, 1e-4);
}

TEST(Fit, AFewWildRowsHardlyMoveIt) {
  const Calibration fit = studied({{.models = 12, .first_model_factor = 10}}).fit;
  EXPECT_NEAR(fitted(fit, "h100-sxm", efficiency), 0.7, 0.02);
}

TEST(Fit, ALongTableCountsNoMoreThanAShortOne) {
  const Study result = studied(
      {{.rows = 22, .efficiency = 0.66}, {.group = "long", .rows = 440, .efficiency = 0.74}},
      Folds::none);
  EXPECT_NEAR(fitted(result.fit, "h100-sxm", efficiency), 0.7, 0.01);
}

TEST(CrossValidation, AHeldOutMeasurementDoesNotReachItsOwnForecast) {
  // Half of the rows are spoilt, so that even a robust fit follows them.
  const auto sets = [](double factor) {
    return std::vector<Runs>{{.models = 2, .scatter = 0.03, .first_model_factor = factor}};
  };
  for (const auto& [folds, tolerance] : {std::pair{Folds::exact, 1e-9}, {Folds::linear, 0.005}}) {
    const Study clean = studied(sets(1), folds), spoilt = studied(sets(1.5), folds);
    const auto change = [&](const std::string& id, HeldOut held_out) {
      return forecast_of(spoilt, id, held_out) / forecast_of(clean, id, held_out);
    };
    for (const char* id : {"lab-0", "lab-6", "lab-10"}) {
      EXPECT_GT(change(id, HeldOut::nothing), 1.1);
      EXPECT_NEAR(change(id, HeldOut::model), 1, tolerance);
    }
  }
}

TEST(CrossValidation, AHeldOutChipKnowsOnlyItsRelatives) {
  const Study result = studied({{}, {"b200", "other", 24, 6, 3, 0.35}}, Folds::exact);
  EXPECT_LT(overall(result, HeldOut::model).p90, 0.02);
  EXPECT_LT(forecast_of(result, "other-0", HeldOut::chip), 0.65 * (3 + 100 / 0.35));
}

TEST(Ranges, HoldFourFifthsOfUnseenRowsAndWidenWithLessEvidence) {
  std::vector<Runs> sets;
  for (int i = 0; i < 12; ++i) {
    sets.push_back({i < 11 ? "h100-sxm" : "b200", fmt::format("lab{}", i), i < 11 ? 40 : 20, 20, 3,
                    i < 11 ? 0.7 : 0.55, 0.1});
  }
  const Study result = studied(sets);
  EXPECT_NEAR(overall(result, HeldOut::model).coverage, 0.8, 0.05);

  const auto spread = [&](const char* chip, const char* stack) {
    return confidence(result.ranges, "toy/time_s", builtin_catalog().chip(chip), stack).log_spread;
  };
  EXPECT_NEAR(spread("h100-sxm", "toy"), 1.28 * 0.1, 0.015);  // The normal's 90th percentile.
  EXPECT_GT(spread("h100-sxm", "untried"), spread("h100-sxm", "toy"));
  EXPECT_GT(spread("h200-sxm", "toy"), spread("h100-sxm", "toy"));
  EXPECT_GT(spread("mi300x", "toy"), spread("h200-sxm", "toy"));
  EXPECT_GT(spread("tpu-v4", "toy"), spread("mi300x", "toy"));
}

class UsersRows : public testing::Test {
 protected:
  UsersRows() {
    const Study published = studied({{.scatter = 0.03}, {.chip = "b200", .group = "other"}});
    catalog.calibration.overlay(published.fit);
    catalog.calibration.overlay(published.ranges);
  }

  UserFit fit(const Runs& runs) const { return fit_users_rows(table_of({runs}), catalog, ""); }

  Catalog catalog = builtin_catalog();
};

TEST_F(UsersRows, MoreOfThemMoveTheFitFurtherAndOnlyForTheirChip) {
  const UserFit one = fit({.rows = 1, .efficiency = 0.5}), many = fit({.efficiency = 0.5});
  const double after_one = fitted(one.changes, "h100-sxm", efficiency);
  const double after_many = fitted(many.changes, "h100-sxm", efficiency);
  EXPECT_LT(after_one, 0.68);
  EXPECT_GT(after_one, after_many + 0.01);
  EXPECT_NEAR(after_many, 0.5, 0.01);
  EXPECT_FALSE(many.changes.find("toy/b200", "efficiency"));
  EXPECT_EQ(many.moves.front().parameter.name, "efficiency");
}

TEST_F(UsersRows, ScatterWidensTheRangeAndAgreementLeavesIt) {
  const auto spread = [&](const Calibration& changes) {
    Calibration all = catalog.calibration;
    all.overlay(changes);
    return confidence(all, "toy/time_s", catalog.chip("h100-sxm"), "toy").log_spread;
  };
  EXPECT_EQ(spread(fit({}).changes), spread({}));
  EXPECT_GT(spread(fit({.scatter = 0.3}).changes), 2 * spread({}));
}

TEST_F(UsersRows, OneInTheWrongUnitIsLeftOutAndNamed) {
  const UserFit result = fit({.rows = 3, .first_model_factor = 1000});
  ASSERT_EQ(result.errors.size(), 1);
  EXPECT_EQ(result.errors[0].id, "lab-0");
  EXPECT_EQ(result.after.size(), 2);
}

TEST(Limits, FailOnWorseErrorLostRowsOrAStaleFit) {
  Study result = studied({{.scatter = 0.1}});
  const auto breaches = [&](const std::string& limit) {
    const std::string path = scratch_file(
        "limits.csv",
        "table,figure,kind,held_out,rows,median_percent,p90_percent,least_in_range_percent\n"
        "toy,time_s,gpu,model," +
            limit + "\n");
    return check_limits(result, scores(result.residuals), path).breaches.size();
  };
  EXPECT_EQ(breaches("24,15,30,60"), 1);  // The catalogue has no fit of this family.
  result.drift.clear();
  EXPECT_EQ(breaches("24,15,30,60"), 0);
  EXPECT_EQ(breaches("24,1,2,101"), 3);
  EXPECT_EQ(breaches("25,15,30,60"), 1);
  result = {.errors = {{"toy", "lab-0", "no longer forecast"}}};
  EXPECT_EQ(breaches("24,15,30,60"), 1);
}

}  // namespace
}  // namespace flopcast
