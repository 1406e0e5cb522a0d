#include "flopcast/evidence/calibrate.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "flopcast/catalog/calibration_file.hpp"
#include "flopcast/catalog/confidence.hpp"
#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/evidence/prediction.hpp"

namespace flopcast {
namespace {

constexpr double implausible_factor = 20;

std::string file_of(const std::string& folder, const std::string& family) {
  return fmt::format("{}/{}.toml", folder, family);
}

// The built-in fit as the folder has it, without the family `left_out`.
Calibration folder_calibration(const std::string& folder, std::string_view left_out) {
  std::map<std::string, std::string> texts;
  for (const BuiltinFile& file : builtin_files("calibration/")) {
    texts[std::string(file.stem())] = file.text;
  }
  for (const TableKind& kind : table_kinds()) {
    const std::string path = file_of(folder, kind.family);
    if (access(path.c_str(), F_OK) == 0) texts[kind.family] = read_text(path);
  }
  Calibration calibration;
  for (const auto& [family, text] : texts) {
    if (family != left_out) calibration.overlay(parse_calibration(text, file_of(folder, family)));
  }
  return calibration;
}

std::vector<std::string> missing_tables(const std::vector<Measurements>& family) {
  std::vector<std::string> missing;
  for (const TableKind& kind : table_kinds()) {
    const bool given = std::ranges::find(family, &kind, &Measurements::kind) != family.end();
    if (kind.family == family.front().kind->family && !given) missing.push_back(kind.name + ".csv");
  }
  return missing;
}

// The user's runs count as measurements of their chip and stack. The fit has seen them, so they can
// widen a range but never narrow it.
Calibration ranges_after(const std::vector<Residual>& residuals, const Catalog& catalog) {
  std::map<std::string, std::vector<const Residual*>> by_scope;
  for (const Residual& r : residuals) {
    if (r.table->level != Level::end_to_end || r.figure->noise == 0) continue;
    by_scope[range_scope(r.figure_name(), r.kind, r.chip, r.stack)].push_back(&r);
  }
  Calibration ranges;
  for (const auto& [scope, members] : by_scope) {
    const Residual& r = *members.front();
    const Confidence before =
        confidence(catalog.calibration, r.figure_name(), catalog.chip(r.chip), r.stack);
    ranges.set(scope, range_key::measurements,
               static_cast<double>(before.measurements + std::ssize(members)));
    ranges.set(scope, range_key::spread,
               std::max(before.log_spread, pooled_spread(before.log_spread, members)));
  }
  return ranges;
}

// Empties the measured cells that no setting of the parameters could explain.
std::vector<RowError> drop_implausible(Measurements& measurements, const Setting& setting) {
  const std::vector<Sample> samples = prepare_samples({&measurements, 1}, setting);
  std::vector<RowError> dropped;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    Row& row = measurements.table.rows[i];
    for (const Residual& r : residuals_of(samples[i], setting.catalog, HeldOut::nothing)) {
      if (std::abs(std::log1p(r.error())) <= std::log(implausible_factor)) continue;
      row.cells[*row.header->find(r.figure->column)].clear();
      dropped.push_back(
          {r.table->name, r.id,
           fmt::format("its {} of {} is over {} times from the forecast of {}; check the unit",
                       r.figure->column, show_figure(r.measured), implausible_factor,
                       show_figure(r.forecast.value))});
    }
  }
  return dropped;
}

}  // namespace

BuiltinRefit refit_builtin(std::vector<Measurements> tables, const std::string& folder, bool fresh,
                           Catalog catalog, const StudyPlan& plan) {
  BuiltinRefit refit;
  for (std::vector<Measurements>& tables_of_family : by_family(std::move(tables))) {
    const std::string family = tables_of_family.front().kind->family;
    if (const auto missing = missing_tables(tables_of_family); !missing.empty()) {
      refit.warnings.push_back(
          fmt::format("{} is not refitted: it also needs {}", family, join(missing)));
      continue;
    }
    catalog.calibration = folder_calibration(folder, fresh ? family : "");
    Study result = study(std::move(tables_of_family), {}, catalog, plan);
    if (!result.fit.scopes().empty()) {
      Calibration whole = result.fit;
      whole.overlay(result.ranges);
      refit.files.push_back(file_of(folder, family));
      write_file(
          refit.files.back(),
          calibration_text(whole, "Written by `flopcast calibrate --builtin`; not by hand."));
    }
    refit.study.append(std::move(result));
  }
  return refit;
}

UserFit fit_users_rows(std::vector<Measurements> tables, Catalog catalog,
                       const std::string& models) {
  UserFit result;
  for (Measurements& table : tables) {
    std::ranges::move(drop_implausible(table, {catalog, models}),
                      std::back_inserter(result.errors));
  }
  const auto families = by_family(std::move(tables));
  const auto observe_all = [&] {
    Study all;
    for (const auto& family : families) all.append(study_unfitted(family, {catalog, models}));
    return all;
  };
  Study before = observe_all();
  result.before = std::move(before.residuals);
  std::ranges::move(before.errors, std::back_inserter(result.errors));
  for (const auto& family : families) {
    const Study fitted = study(family, {}, catalog, {models, Prior::current_fit, Folds::none});
    result.changes.overlay(fitted.fit);
    result.moves.insert(result.moves.end(), fitted.moves.begin(), fitted.moves.end());
    catalog.calibration.overlay(fitted.fit);
  }
  std::ranges::stable_sort(result.moves, std::greater(), [](const Move& move) {
    return std::abs(std::log(move.after / move.before));
  });
  result.after = observe_all().residuals;
  result.changes.overlay(ranges_after(result.after, catalog));
  return result;
}

}  // namespace flopcast
