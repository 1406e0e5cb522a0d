#include "flopcast/evidence/calibrate.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "flopcast/catalog/calibration_file.hpp"
#include "flopcast/catalog/confidence.hpp"
#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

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

// The user's runs count as measurements of their chip and stack, but are too few to narrow a range.
Calibration counted(const std::vector<Residual>& residuals, const Catalog& catalog) {
  Calibration counts;
  for (const Residual& r : residuals) {
    if (r.table->level != Level::end_to_end) continue;
    const std::string scope = range_scope(r.figure_name(), r.kind, r.chip, r.stack);
    const Confidence before =
        confidence(catalog.calibration, r.figure_name(), catalog.chip(r.chip), r.stack);
    const double so_far = counts.find(scope, range_key::measurements)
                              .value_or(static_cast<double>(before.measurements));
    counts.set(scope, range_key::measurements, so_far + 1);
    counts.set(scope, range_key::spread, before.log_spread);
  }
  return counts;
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
  const auto families = by_family(std::move(tables));
  const auto observe_all = [&] {
    Study all;
    for (const auto& family : families) all.append(study_unfitted(family, {catalog, models}));
    return all;
  };
  Study before = observe_all();
  UserFit result{counted(before.residuals, catalog),
                 std::move(before.residuals),
                 {},
                 std::move(before.errors)};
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
  return result;
}

}  // namespace flopcast
