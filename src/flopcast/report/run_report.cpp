#include "flopcast/report/run_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "flopcast/core/show.hpp"

namespace flopcast {
namespace {

constexpr std::size_t shown_operations = 6, listed_operations = 20, shown_results = 6;
constexpr double runs_priced = 1e6;

std::string show_error(double error) {
  if (!std::isfinite(error)) return "not finite";
  if (error == 0) return "0";
  return error < 1e-4 ? fmt::format("{:.1e}", error) : show_figure(100 * error) + "%";
}

std::string show_tolerance(double tolerance) {
  return tolerance < 1e-4 ? fmt::format("{:g}", tolerance) : fmt::format("{:g}%", 100 * tolerance);
}

std::string show_agreement(const std::optional<double>& share) {
  return share ? show_percent(*share) : "";
}

std::optional<double> million_runs(const FormatTrial& trial) {
  return trial.cost ? std::optional(trial.cost->value() * runs_priced) : std::nullopt;
}

Value accuracy_record(const Accuracy& accuracy, Value record) {
  Value results = Value::array(), operations = Value::array();
  for (const ResultError& result : accuracy.results) {
    results.push(Value::object({{"error", result.error},
                                {"largest_difference", result.largest_difference},
                                {"not_finite", result.not_finite},
                                {"same_choice", result.same_choice}}));
  }
  for (const OperationError& operation : accuracy.operations) {
    if (operations.items().size() == listed_operations) break;
    operations.push(Value::object({{"name", operation.name},
                                   {"kind", operation.kind},
                                   {"source", operation.source},
                                   {"error_before", operation.error_before},
                                   {"error_after", operation.error_after},
                                   {"overflows", operation.overflows},
                                   {"underflows", operation.underflows}}));
  }
  record.append("error", accuracy.error).append("overflows", accuracy.overflows);
  record.append("underflows", accuracy.underflows).append("not_finite", accuracy.not_finite);
  record.append("same_choice", accuracy.same_choice);
  return record.append("results", std::move(results)).append("operations", std::move(operations));
}

Value trial_record(const FormatTrial& trial, double tolerance) {
  Value record = Value::object({{"precision", trial.arithmetic.name},
                                {"arithmetic", trial.arithmetic.description},
                                {"run_s", trial.run_time.value()}});
  if (!trial.accuracy) return record;
  record.append("native", trial.native).append("time_s", trial.time.value.value());
  record.append("time_s_low", trial.time.low.value())
      .append("time_s_high", trial.time.high.value());
  record.append("usd_per_million_runs", million_runs(trial));
  record.append("accurate_enough", trial.accuracy->error <= tolerance);
  return accuracy_record(*trial.accuracy, std::move(record));
}

std::string verdict(const FormatRequest& request, const FormatStudy& study) {
  const std::string &chip = request.target.chip->name,
                    tolerance = show_tolerance(request.tolerance);
  if (!study.recommended) {
    const FormatTrial& closest = *std::ranges::min_element(
        study.trials, {}, [](auto& trial) { return trial.accuracy->error; });
    return fmt::format(
        "On {}, no format that was tried stays within {} of fp64. The closest is {}, whose error "
        "is {}.",
        chip, tolerance, closest.arithmetic.name, show_error(closest.accuracy->error));
  }
  const FormatTrial &best = study.trials[*study.recommended], &first = study.trials[0];
  std::string text = fmt::format(
      "On {}, {} {} within {} of fp64: its error is {}, at {} a run", chip,
      best.arithmetic.name == "default" ? "the default arithmetic" : best.arithmetic.name,
      study.trials.size() == 1 ? "stays" : "is the cheapest format that stays", tolerance,
      show_error(best.accuracy->error), show(best.time.value));
  if (best.cost) text += fmt::format(" and {} a million", show(*best.cost * runs_priced));
  if (&best != &first)
    text += fmt::format(" ({}: {})", first.arithmetic.name, show(first.time.value));
  return text + ".";
}

Grid format_grid(const FormatRequest& request, const FormatStudy& study) {
  Grid grid{"Formats",
            {"Precision", "Error", "Enough", "Same top", "Overflows", "Underflows", "Time",
             "80% range", "1M runs", "Arithmetic"}};
  for (const FormatTrial& trial : study.trials) {
    const Accuracy& accuracy = *trial.accuracy;
    grid.rows.push_back(
        {trial.arithmetic.name, show_error(accuracy.error),
         accuracy.error <= request.tolerance ? "yes" : "no", show_agreement(accuracy.same_choice),
         show_count(accuracy.overflows), show_count(accuracy.underflows), show(trial.time.value),
         show_range(trial.time), trial.cost ? show(*trial.cost * runs_priced) : "unknown",
         trial.arithmetic.description + (trial.native ? "" : " (not native)")});
  }
  return grid;
}

Chart format_chart(const FormatStudy& study) {
  Chart chart{
      .title = "Error against time", .x_label = "Seconds a run", .y_label = "Error", .log_y = true};
  for (const FormatTrial& trial : study.trials) {
    if (trial.accuracy->error == 0 || !std::isfinite(trial.accuracy->error)) continue;
    const std::string& name = trial.arithmetic.name;
    chart.series.push_back({name,
                            "",
                            {{name, trial.time.value.value(), trial.accuracy->error,
                              trial.time.low.value(), trial.time.high.value()}}});
  }
  return chart;
}

// The format that a user would want to mend: the closest miss among those that would be cheaper.
const FormatTrial& explained(const FormatRequest& request, const FormatStudy& study) {
  const FormatTrial* chosen = nullptr;
  for (const FormatTrial& trial : study.trials) {
    const bool cheaper =
        !study.recommended || trial.time.value < study.trials[*study.recommended].time.value;
    if (trial.accuracy->error <= request.tolerance || !cheaper) continue;
    if (chosen == nullptr || trial.accuracy->error < chosen->accuracy->error) chosen = &trial;
  }
  return chosen != nullptr ? *chosen : study.trials[*study.recommended];
}

Grid operation_grid(const FormatTrial& trial) {
  Grid grid{"Where the error grows in " + trial.arithmetic.name,
            {"Operation", "Kind", "Error in", "Error out", "Overflows", "Underflows", "Source"}};
  for (const OperationError& operation : trial.accuracy->operations) {
    if (grid.rows.size() == shown_operations) break;
    grid.rows.push_back({operation.name, operation.kind, show_error(operation.error_before),
                         show_error(operation.error_after), show_count(operation.overflows),
                         show_count(operation.underflows), operation.source});
  }
  return grid;
}

Grid result_grid(const FormatStudy& study, const FormatTrial& trial) {
  const std::vector<ResultError>& results = trial.accuracy->results;
  std::vector<std::pair<double, std::size_t>> worst;
  for (std::size_t i = 0; i < results.size(); ++i) worst.emplace_back(-results[i].error, i);
  std::ranges::sort(worst);
  worst.resize(std::min(worst.size(), shown_results));
  Grid grid{(results.size() > shown_results ? "Worst results in " : "Results in ") +
                trial.arithmetic.name,
            {"Result", "Shape", "Error", "Largest difference", "Same top"}};
  for (const auto& [key, i] : worst) {
    grid.rows.push_back(
        {fmt::format("arr_{}", i), to_string({study.results[i].type, study.results[i].dims}),
         show_error(results[i].error), fmt::format("{:.3g}", results[i].largest_difference),
         show_agreement(results[i].same_choice)});
  }
  return grid;
}

Notes assumptions(const FormatRequest& request, const FormatStudy& study,
                  const RunSetting& setting) {
  Notes notes{
      "Assumptions",
      {"Error is the worst result's root-mean-square difference from an fp64 run, relative to its "
       "size, on "
       "these inputs. It is not a task's score. Set the limit with --tolerance.",
       "Same top is the share of a result's rows whose largest element is still the same one: for "
       "logits, the same class or next token.",
       fmt::format("Times are forecasts for {} under {}.",
                   study.devices == 1 ? "one device" : fmt::format("{} devices", study.devices),
                   request.target.stack->name)}};
  if (const auto& offer = setting.offer) {
    notes.items.push_back(fmt::format("Costs are for a chip kept busy at {} an hour ({}, {}, {}).",
                                      show(offer->price * unit::hour), offer->provider,
                                      name(offer->term), offer->date));
  } else {
    notes.items.emplace_back("This chip has no price; give one with --prices.");
  }
  if (setting.random_inputs > 0) {
    notes.items.push_back(fmt::format(
        "Random values stood in for {} of the inputs. Real weights and activations have "
        "outliers, which narrow formats take worse.",
        setting.random_inputs));
  }
  return notes;
}

}  // namespace

Document run_report(const FormatRequest& request, const FormatStudy& study,
                    const RunSetting& setting) {
  Document document{.title = "Number formats on " + request.target.chip->name,
                    .records = "formats"};
  const FormatTrial& first = study.trials[0];
  Value formats = Value::array(), results = Value::array();
  for (const FormatTrial& trial : study.trials)
    formats.push(trial_record(trial, request.tolerance));
  for (const Tensor& result : study.results) {
    results.push(Value::object({{"type", name(result.type)}, {"shape", result.dims}}));
  }
  document.data = Value::object({{"chip", request.target.chip->id},
                                 {"stack", request.target.stack->name},
                                 {"devices", study.devices},
                                 {"precision", first.arithmetic.name},
                                 {"random_inputs", setting.random_inputs},
                                 {"outputs", setting.outputs}});
  document.data.append("results", std::move(results)).append("formats", std::move(formats));
  if (request.compares) {
    document.data.append("verdict", verdict(request, study)).append("tolerance", request.tolerance);
    document.data.append(
        "recommended",
        study.recommended ? Value(study.trials[*study.recommended].arithmetic.name) : Value());
    const FormatTrial& trial = explained(request, study);
    document.blocks = {Headline{verdict(request, study)}, format_grid(request, study),
                       format_chart(study), result_grid(study, trial)};
    if (!trial.accuracy->operations.empty()) document.blocks.emplace_back(operation_grid(trial));
    document.blocks.emplace_back(assumptions(request, study, setting));
  } else {
    document.blocks = {Headline{fmt::format(
        "Ran in {} on this machine, in the arithmetic of {} ({}).", show(first.run_time),
        request.target.chip->name, first.arithmetic.description)}};
  }
  if (setting.outputs) {
    document.blocks.emplace_back(Paragraph{fmt::format("The results for precision {} are in {}.",
                                                       first.arithmetic.name, *setting.outputs)});
  }
  return document;
}

}  // namespace flopcast
