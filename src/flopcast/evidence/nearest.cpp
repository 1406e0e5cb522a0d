#include "flopcast/evidence/nearest.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/evidence/prediction.hpp"
#include "flopcast/model/memory.hpp"

namespace flopcast {
namespace {

// Distances are in e-folds of model size: another chip counts as a model 20 times as large.
constexpr double other_chip = 3, other_family = 2, other_stack = 1.5, other_width = 1;
constexpr double other_sparsity = 2;  // One model routes to experts and the other does not.
constexpr double weight_of_sizes = 0.4, unstated_size = 0.4;

double log_distance(double a, double b) { return std::abs(std::log(a / b)); }

std::string stack_of(const Row& row) {
  return row.word(row.header->has("engine") ? "engine" : "stack");
}

std::string format_of(const Row& row) {
  return row.word(row.header->has("weights") ? "weights" : "precision");
}

double model_distance(const ParameterCounts& a, const ParameterCounts& b) {
  const auto apart = [](Count x, Count y) { return std::abs(std::log(ratio(x, y))); };
  return (apart(a.total, b.total) + apart(a.active, b.active)) / 2 +
         ((a.routed > 0) == (b.routed > 0) ? 0 : other_sparsity);
}

double setup_distance(const PlannedRun& plan, const Row& row, const Chip& chip) {
  double distance =
      weight_of_sizes * log_distance(static_cast<double>(plan.chips), row.required_number("chips"));
  if (chip.id != plan.chip->id) distance += other_chip;
  if (chip.family != plan.chip->family) distance += other_family;
  if (stack_of(row) != lower(plan.stack)) distance += other_stack;
  if (bits(parse_format(format_of(row))) != bits(plan.format)) distance += other_width;
  for (const auto& [column, size] : plan.sizes) {
    const std::optional<double> stated = row.number(column);
    distance += stated && size > 0 ? weight_of_sizes * log_distance(size, *stated) : unstated_size;
  }
  return distance;
}

PublishedRun published(const TableKind& kind, const Row& row, const PlannedRun& plan,
                       const Setting& setting) {
  const Sample sample = prepare_sample(kind, row, setting);
  PublishedRun run{.id = sample.id(),
                   .source = std::string(row.text("source")),
                   .date = std::string(row.text("date")),
                   .model = std::string(row.text("model")),
                   .chip = std::string(row.text("chip")),
                   .stack = stack_of(row),
                   .format = format_of(row),
                   .chips = row.required_count("chips")};
  for (const auto& [column, size] : plan.sizes) {
    if (const auto stated = row.number(column)) run.sizes.emplace_back(column, *stated);
  }
  for (std::size_t f = 0; f < kind.figures.size(); ++f) {
    const std::optional<double> measured = sample.measured(f);
    if (!measured) continue;
    run.results.push_back({kind.figures[f].column, *measured});
    if (sample.error.empty() && std::isfinite(sample.forecast[f])) {
      run.results.back().forecast = sample.forecast[f];
    }
  }
  return run;
}

}  // namespace

std::vector<PublishedRun> nearest_runs(const PlannedRun& plan, const Catalog& catalog,
                                       std::size_t most) {
  const TableKind& kind = table_kind(plan.table);
  const std::optional<Measurements> measurements = builtin_measurements(kind);
  ensure(measurements.has_value(), "a plan is compared with a published table");
  const Setting setting{catalog};
  const ParameterCounts planned = count_parameters(*plan.model);

  std::map<std::string_view, double> by_model;
  std::vector<std::pair<double, const Row*>> ranked;
  for (const Row& row : measurements->table.rows) {
    const Chip* chip = chip_of(row.text("chip"), catalog);
    if (chip == nullptr || chip->kind != plan.chip->kind) continue;
    const auto [model, is_new] = by_model.try_emplace(row.text("model"));
    if (is_new) {
      model->second = model_distance(planned, count_parameters(setting.model(model->first)));
    }
    ranked.emplace_back(model->second + setup_distance(plan, row, *chip), &row);
  }
  std::ranges::sort(ranked);

  std::vector<PublishedRun> runs;
  std::set<std::pair<std::string_view, std::string_view>> shown;
  for (const auto& [distance, row] : ranked) {
    if (runs.size() == most) break;
    if (!shown.emplace(row->text("group"), row->text("model")).second) continue;
    runs.push_back(published(kind, *row, plan, setting));
  }
  return runs;
}

}  // namespace flopcast
