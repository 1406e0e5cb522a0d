#include "flopcast/report/validate_report.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"

namespace flopcast {
namespace {

constexpr std::size_t errors_shown = 10;
constexpr std::size_t points_drawn = 1000;

std::string heading(HeldOut held_out) {
  return held_out == HeldOut::nothing ? "as fitted" : fmt::format("unseen {}", name(held_out));
}

// The test that stands for a new case: the first that held anything out.
HeldOut main_test(std::span<const Score> scores, const TableKind* table) {
  std::set<HeldOut> tests;
  for (const Score& score : scores) {
    if (score.table == table && score.held_out != HeldOut::nothing) tests.insert(score.held_out);
  }
  return tests.empty() ? HeldOut::nothing : *tests.begin();
}

bool is_headline(const Score& score) {
  return score.by == (score.figure->noise == 0 ? "all" : "kind");
}

// One row a figure and name, one column a test. Scores come sorted, with the tests last.
Grid score_grid(std::span<const Score> scores, const TableKind* table, std::string_view by) {
  const auto wanted = [&](const Score& score) {
    return score.table == table && (by == "kind" ? is_headline(score) : score.by == by);
  };
  std::map<HeldOut, std::size_t> column_of;
  for (const Score& score : scores) {
    if (wanted(score)) column_of[score.held_out] = 0;
  }
  Grid grid{fmt::format("{}: median / 90th percentile of the error, in %", table->name),
            {"figure", by == "kind" ? "chips" : std::string(by), "rows"}};
  for (auto& [held_out, column] : column_of) {
    column = grid.columns.size();
    grid.columns.push_back(heading(held_out));
  }
  grid.columns.insert(grid.columns.end(), {"bias", "in range"});

  const HeldOut test = main_test(scores, table);
  for (const Score& score : scores) {
    if (!wanted(score)) continue;
    if (grid.rows.empty() || grid.rows.back()[0] != score.figure->column ||
        grid.rows.back()[1] != score.name) {
      grid.rows.push_back({score.figure->column, score.name, show_count(score.rows)});
      grid.rows.back().resize(grid.columns.size());
    }
    std::vector<std::string>& row = grid.rows.back();
    row[column_of[score.held_out]] =
        fmt::format("{:.1f} / {:.1f}", 100 * score.median, 100 * score.p90);
    if (score.held_out < test) continue;
    if (score.held_out == test) row[row.size() - 2] = fmt::format("{:+.1f}%", 100 * score.bias);
    row.back() += fmt::format("{}{:.0f}%", row.back().empty() ? "" : " ", 100 * score.coverage);
  }
  return grid;
}

std::set<const TableKind*> tables_of(std::span<const Score> scores) {
  std::set<const TableKind*> tables;
  for (const Score& score : scores) tables.insert(score.table);
  return tables;
}

std::vector<const Residual*> tested(const Validation& validation, const TableKind* table) {
  const HeldOut test = main_test(validation.scores, table);
  std::vector<const Residual*> residuals;
  for (const Residual& r : validation.study.residuals) {
    if (r.table == table && r.held_out == test) residuals.push_back(&r);
  }
  return residuals;
}

Grid worst_rows(std::vector<const Residual*> residuals, Count most) {
  const Residual& any = *residuals.front();
  Grid grid{fmt::format("{}: worst rows, {}", any.table->name, heading(any.held_out)),
            {"id", "chip", "stack", "model", "figure", "measured", "forecast", "error"}};
  std::ranges::stable_sort(residuals, std::greater(),
                           [](const Residual* r) { return std::abs(std::log1p(r->error())); });
  for (const Residual* r : residuals) {
    if (std::ssize(grid.rows) == most || r->error() == 0) break;
    grid.rows.push_back({r->id, r->chip, r->stack, r->model, r->figure->column,
                         show_figure(r->measured), show_figure(r->forecast.value),
                         fmt::format("{:+.0f}%", 100 * r->error())});
  }
  return grid;
}

Chart scatter(const std::vector<const Residual*>& residuals) {
  const Residual& first = *residuals.front();
  Chart chart{.title = fmt::format("{}, {}", first.figure_name(), heading(first.held_out)),
              .x_label = "measured",
              .y_label = "forecast",
              .log_x = true,
              .log_y = true};
  std::map<std::string, std::vector<Chart::Point>> by_kind;
  for (std::size_t i = 0; i < residuals.size(); i += 1 + residuals.size() / points_drawn) {
    const Residual& r = *residuals[i];
    if (r.figure != first.figure) continue;
    by_kind[std::string(name(r.kind))].push_back({r.id, r.measured, r.forecast.value});
  }
  for (auto& [kind, points] : by_kind) chart.series.push_back({kind, kind, std::move(points)});
  return chart;
}

// Rows that ran must be judged to fit.
Value memory_records(const Validation& validation, Document& document) {
  std::map<std::string, std::map<std::string, bool>> fits_by_table;
  for (const Residual& r : validation.study.residuals) {
    if (r.table->level != Level::end_to_end || r.held_out != HeldOut::nothing) continue;
    fits_by_table[r.table->name][r.id] = r.fits;
  }
  Value records = Value::array();
  Facts facts{"Runs judged to fit in memory"};
  for (const auto& [table, rows] : fits_by_table) {
    const Count fitting = std::ranges::count_if(rows, [](const auto& row) { return row.second; });
    facts.items.emplace_back(table, fmt::format("{} of {}", fitting, rows.size()));
    records.push(Value::object({{"table", table}, {"rows", rows.size()}, {"fit", fitting}}));
  }
  if (!facts.items.empty()) document.blocks.emplace_back(std::move(facts));
  return records;
}

Value row_records(const Validation& validation) {
  std::map<const TableKind*, HeldOut> tests;
  for (const TableKind* table : tables_of(validation.scores)) {
    tests[table] = main_test(validation.scores, table);
  }
  Value records = Value::array();
  for (const Residual& r : validation.study.residuals) {
    // A kernel table is long, so it lists each row once.
    if (r.table->level == Level::kernel && r.held_out != tests[r.table]) continue;
    records.push(Value::object({{"table", r.table->name},
                                {"figure", r.figure->column},
                                {"held_out", name(r.held_out)},
                                {"id", r.id},
                                {"group", r.group},
                                {"model", r.model},
                                {"kind", r.chip.empty() ? "" : name(r.kind)},
                                {"chip", r.chip},
                                {"stack", r.stack},
                                {"measured", r.measured},
                                {"forecast", r.forecast.value},
                                {"low", r.forecast.low},
                                {"high", r.forecast.high},
                                {"error_percent", 100 * r.error()},
                                {"fits", r.fits}}));
  }
  return records;
}

void add_limits(const LimitCheck& limits, Document& document) {
  document.data.append("breaches", limits.breaches);
  document.failed_check = !limits.breaches.empty();
  document.warnings.insert(document.warnings.end(), limits.breaches.begin(), limits.breaches.end());
  document.blocks.emplace_back(Headline{
      document.failed_check ? "The error is over its recorded limits."
                            : fmt::format("All {} recorded limits hold.", limits.checked)});
}

}  // namespace

std::vector<Block> headline_scores(std::span<const Score> scores) {
  std::vector<Block> blocks;
  for (const TableKind* table : tables_of(scores)) {
    blocks.emplace_back(score_grid(scores, table, "kind"));
  }
  return blocks;
}

Value score_records(std::span<const Score> scores) {
  Value records = Value::array();
  for (const Score& score : scores) {
    records.push(Value::object({{"table", score.table->name},
                                {"figure", score.figure->column},
                                {"held_out", name(score.held_out)},
                                {"by", score.by},
                                {"name", score.name},
                                {"rows", score.rows},
                                {"median_percent", 100 * score.median},
                                {"p90_percent", 100 * score.p90},
                                {"bias_percent", 100 * score.bias},
                                {"coverage", score.coverage},
                                {"fitting", score.fitting}}));
  }
  return records;
}

void add_row_errors(const std::vector<RowError>& errors, Document& document) {
  Value records = Value::array();
  for (const auto& [table, id, error] : errors) {
    records.push(Value::object({{"table", table}, {"id", id}, {"error", error}}));
    if (records.items().size() > errors_shown) continue;
    document.warnings.push_back(fmt::format("{} row {} is left out: {}", table, id, error));
  }
  if (errors.size() > errors_shown) {
    document.warnings.push_back(fmt::format("{} more rows are left out; --format json lists all",
                                            errors.size() - errors_shown));
  }
  document.data.append("errors", std::move(records));
}

Document validate_report(const Validation& validation) {
  Document document{"Forecast error", headline_scores(validation.scores)};
  document.blocks.emplace_back(Paragraph{
      "Published tables weigh the same; for kernels, chips do. Bias is the median signed error in "
      "the first unseen column. In range is the share inside the 80% range, for each unseen "
      "column."});
  document.data.append("scores", score_records(validation.scores));
  document.data.append("memory", memory_records(validation, document));
  for (const TableKind* table : tables_of(validation.scores)) {
    const std::vector<const Residual*> residuals = tested(validation, table);
    const auto show_if_filled = [&](Grid grid) {
      if (!grid.rows.empty()) document.blocks.emplace_back(std::move(grid));
    };
    for (const std::string& by : validation.breakdowns) {
      Grid grid = score_grid(validation.scores, table, by);
      // A breakdown into one part only repeats the headline.
      const auto differs = [&](const auto& row) { return row[1] != grid.rows.front()[1]; };
      if (std::ranges::any_of(grid.rows, differs)) show_if_filled(std::move(grid));
    }
    show_if_filled(worst_rows(residuals, validation.worst));
    document.blocks.emplace_back(scatter(residuals));
  }
  if (validation.limits) add_limits(*validation.limits, document);
  add_row_errors(validation.study.errors, document);
  document.records = "rows";
  document.data.append("rows", row_records(validation));
  return document;
}

}  // namespace flopcast
