#include "flopcast/report/calibrate_report.hpp"

#include <algorithm>
#include <cmath>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/report/validate_report.hpp"

namespace flopcast {
namespace {

constexpr std::size_t rows_shown = 30, changes_shown = 8;

// A miss by more than this factor is more often a slip in the row than a slow machine.
constexpr double suspicious_factor = 3;

std::string with_error(const Residual& r) {
  return fmt::format("{} ({:+.0f}%)", show_figure(r.forecast.value), 100 * r.error());
}

void add_rows(const UserFit& fit, Document& document) {
  ensure(fit.before.size() == fit.after.size(), "a fit leaves the same rows forecast");
  Grid grid{"Your rows", {"id", "figure", "measured", "before", "after"}};
  Value records = Value::array();
  std::vector<std::string> suspicious;
  for (std::size_t i = 0; i < fit.before.size(); ++i) {
    const Residual &before = fit.before[i], &after = fit.after[i];
    records.push(Value::object({{"id", before.id},
                                {"figure", before.figure->column},
                                {"measured", before.measured},
                                {"before", before.forecast.value},
                                {"after", after.forecast.value}}));
    if (std::abs(std::log1p(before.error())) > std::log(suspicious_factor)) {
      suspicious.push_back(before.id + " " + before.figure->column);
    }
    if (i >= rows_shown) continue;
    grid.rows.push_back({before.id, before.figure->column, show_figure(before.measured),
                         with_error(before), with_error(after)});
  }
  if (fit.before.size() > rows_shown) {
    grid.title += fmt::format(", the first {} of {}", rows_shown, fit.before.size());
  }
  if (!suspicious.empty()) {
    document.warnings.push_back(
        fmt::format("over {} times from the forecast, so check the units and settings: {:.300}",
                    suspicious_factor, join(suspicious)));
  }
  document.blocks.emplace_back(std::move(grid));
  document.data.append("rows", std::move(records));
}

void add_changes(const UserFit& fit, Document& document) {
  Grid grid{"Largest changes", {"scope", "parameter", "before", "after", "meaning"}};
  Value records = Value::array();
  for (const auto& [scope, parameter, before, after] : fit.moves) {
    records.push(Value::object(
        {{"scope", scope}, {"parameter", parameter.name}, {"before", before}, {"after", after}}));
    if (grid.rows.size() == changes_shown) continue;
    grid.rows.push_back({scope, std::string(parameter.name), show_figure(before),
                         show_figure(after), std::string(parameter.meaning)});
  }
  if (!grid.rows.empty()) document.blocks.emplace_back(std::move(grid));
  document.data.append("changes", std::move(records));
}

}  // namespace

Document calibrate_report(const BuiltinRefit& refit) {
  const std::vector<Score> all = scores(refit.study.residuals);
  Document document{.title = "The built-in fit",
                    .blocks = headline_scores(all),
                    .records = "scores",
                    .warnings = refit.warnings};
  document.blocks.emplace_back(
      Headline{refit.files.empty()
                   ? "No file was written."
                   : fmt::format("Wrote {}. Rebuild to compile the fit in.", join(refit.files))});
  document.data.append("files", refit.files).append("scores", score_records(all));
  add_row_errors(refit.study.errors, document);
  return document;
}

Document calibrate_report(const UserFit& fit, const std::string& path) {
  Document document{.title = "Your calibration", .records = "rows"};
  document.blocks.emplace_back(
      Headline{fmt::format("Wrote {0}. Add --calibration {0} to any command to use it.", path)});
  document.data.append("file", path);
  add_rows(fit, document);
  add_changes(fit, document);
  document.blocks.emplace_back(Paragraph{
      "The fit moves only as far as your rows warrant, so a few rows are not met exactly. "
      "The errors after it are on rows that it saw, so no range is made narrower."});
  add_row_errors(fit.errors, document);
  return document;
}

}  // namespace flopcast
