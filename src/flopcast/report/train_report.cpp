#include "flopcast/report/train_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/economics/billing.hpp"
#include "flopcast/economics/energy.hpp"
#include "flopcast/model/memory.hpp"
#include "flopcast/report/nearest_report.hpp"
#include "flopcast/report/roofline_chart.hpp"
#include "flopcast/report/train_explanation.hpp"
#include "flopcast/report/verdict_report.hpp"

namespace flopcast {
namespace {

using namespace training;

std::string spread(double high, double value) {
  return fmt::format("±{:.0f}%", 100 * (high / value - 1));
}

std::string where(const TrainingPlan& plan) {
  return fmt::format("{} x {}", show_count(plan.cluster.chips), plan.chip->name);
}

std::string outcome(const TrainingPlan& plan) {
  const std::string time =
      fmt::format("{} ({})", show(plan.duration.value), show_range(plan.duration));
  if (!priced(plan.offer)) return time + ", at an unknown price";
  return fmt::format("{} ({}) and {}", show(plan.cost.value), show_range(plan.cost), time);
}

std::string sentence(const TrainingStudy& study) {
  const TrainingAnswer& answer = study.answer;
  const TrainingPlan& plan = answer.plans[answer.recommended];
  std::string text =
      fmt::format("{} on {}{} with {}: {}.", study.request.fine_tunes ? "Fine-tune" : "Train",
                  where(plan), priced(plan.offer) ? " at " + plan.offer.provider : "",
                  plan.software.stack->name, outcome(plan));
  if (answer.verdict) {
    text += " " + certainty(*answer.verdict);
  } else if (study.request.budget) {
    text += fmt::format(" It is the quickest {}plan sure to cost under {}.",
                        plan.confidence.measurements > 0 ? "measured " : "",
                        show(*study.request.budget));
  }
  return std::string(trim(text));
}

Grid plans_grid(const TrainingStudy& study) {
  const auto longest = std::ranges::max(
      study.answer.plans, {}, [](const TrainingPlan& plan) { return plan.duration.value; });
  const bool long_job = longest.duration.value > 2 * unit::day;
  const Joules energy_unit = (long_job ? 1000 : 1) * unit::kWh;
  Grid grid{.columns = {"chip", "chips", "stack", "layout", long_job ? "days" : "hours", "cost",
                        "80%", long_job ? "MWh" : "kWh", "80%", "util.", "offer"}};
  for (const TrainingPlan& plan : study.answer.plans) {
    const bool widened = plan.precision != study.request.job.precision;
    grid.rows.push_back(
        {plan.chip->id + (plan.confidence.measurements == 0 ? "*" : ""),
         describe(*plan.chip, plan.cluster), plan.software.stack->id,
         describe(plan.layout) + (widened ? fmt::format(" in {}", name(plan.precision)) : ""),
         show_figure(plan.duration.value / (long_job ? unit::day : unit::hour)),
         priced(plan.offer) ? show(plan.cost.value) : "unknown",
         spread(plan.duration.high.value(), plan.duration.value.value()),
         plan.energy ? show_figure(plan.energy->value / energy_unit) : "unknown",
         plan.energy ? spread(plan.energy->high.value(), plan.energy->value.value()) : "",
         show_percent(plan.utilisation), describe(plan.offer)});
  }
  return grid;
}

Notes remarks(const TrainingStudy& study) {
  const TrainingAnswer& answer = study.answer;
  Notes notes;
  if (answer.verdict) notes.items = comparisons(*answer.verdict);
  if (study.in_fp8 && study.in_fp8->precision == Format::fp8) {
    notes.items.push_back(fmt::format("In fp8 (--precision fp8), the best is {}: {}.",
                                      where(*study.in_fp8), outcome(*study.in_fp8)));
  } else if (study.in_fp8 && answer.plans.size() > 1) {
    notes.items.push_back(fmt::format("In fp8 the best is still {}, which runs it in {}.",
                                      study.in_fp8->chip->id, name(study.in_fp8->precision)));
  }
  if (study.frontier.size() > 1) {
    std::vector<std::string> points;
    for (const TrainingPlan& plan : study.frontier) {
      points.push_back(fmt::format("{} for {} ({} {})", show(plan.duration.value),
                                   show(plan.cost.value), show_count(plan.cluster.chips),
                                   plan.chip->id));
    }
    constexpr std::size_t shown = 5;
    std::vector<std::string> some;
    for (std::size_t i = 0, n = std::min(shown, points.size()); i < n; ++i) {
      some.push_back(points[i * (points.size() - 1) / (n - 1)]);
    }
    notes.items.push_back("Cost against time: " + join(some, "; ") + ".");
  }
  const auto unmeasured = [](const TrainingPlan& plan) {
    return plan.confidence.measurements == 0;
  };
  if (std::ranges::any_of(answer.plans, unmeasured)) {
    notes.items.emplace_back(
        "* No published run backs this chip and stack, so its range is wider and it cannot win "
        "alone.");
  }
  return notes;
}

Notes assumptions(const TrainingStudy& study) {
  const TrainingRequest& request = study.request;
  const Job& job = request.job;
  const TrainingPlan& plan = study.answer.plans[study.answer.recommended];
  std::string limits;
  if (request.deadline) limits += ", within " + show(*request.deadline);
  if (request.budget) limits += ", under " + show(*request.budget);
  if (!limits.empty()) limits += " at the slow end of the range";
  std::string method;
  if (job.method != Method::full) {
    method = fmt::format(", {} of rank {} on every dense projection", name(job.method),
                         job.adapter_rank);
  }
  Notes notes{
      "Assumed",
      {fmt::format("{} steps of {} sequences of {} tokens in {}{}, {} prices{}.",
                   show_count(plan.steps), show_count(job.global_batch),
                   show_count(job.sequence_length), name(job.precision), method,
                   name(plan.offer.term), limits),
       fmt::format("Start-up takes {} (machines{}, compilation), and failures and checkpoints {} "
                   "of the time. The software is {} as of {}, well tuned.",
                   show(plan.start_up), request.fine_tunes ? ", weights" : "",
                   show_percent(1 - plan.interruptions.goodput), plan.software.stack->name,
                   plan.software.release)}};
  if (job.method != Method::full) {
    notes.items.emplace_back(
        "No published run with adapters is in the fit, so the ranges are wider.");
  }
  if (commitment_length(plan.offer.term) > Seconds{}) {
    notes.items.emplace_back(
        "A commitment is paid to its end, used or not, so the 80% column is that of the time "
        "alone. `flopcast decide` shares one among several jobs.");
  }
  if (job.model->vision) notes.items.emplace_back("The data is text: the vision tower is not run.");
  if (study.explained) {
    notes.items.push_back(failure_basis(plan.offer.term, request.reliability));
    notes.items.push_back(energy_basis());
  }
  notes.items.insert(notes.items.end(), job.model->notes.begin(), job.model->notes.end());
  return notes;
}

Chart cost_against_time(const TrainingStudy& study) {
  Chart chart{.title = "Cost against time",
              .x_label = "days",
              .y_label = "US dollars",
              .log_x = true,
              .log_y = true};
  const auto add = [&](const TrainingPlan& plan) {
    if (!priced(plan.offer)) return;
    auto series = std::ranges::find(chart.series, plan.chip->id, &Chart::Series::name);
    if (series == chart.series.end()) {
      series = chart.series.insert(series, {plan.chip->id, std::string(name(plan.chip->kind))});
    }
    if (std::ranges::count(series->points, where(plan), &Chart::Point::label) > 0) return;
    series->points.push_back({where(plan), plan.duration.value / unit::day, plan.cost.value.value(),
                              plan.duration.low / unit::day, plan.duration.high / unit::day,
                              plan.cost.low.value(), plan.cost.high.value()});
  };
  std::ranges::for_each(study.answer.plans, add);
  std::ranges::for_each(study.frontier, add);
  return chart;
}

Value record(const TrainingPlan& plan, const Job& job) {
  const Layout& layout = plan.layout;
  Value data = Value::object({{"chip", plan.chip->id},
                              {"kind", name(plan.chip->kind)},
                              {"chips", plan.cluster.chips},
                              {"shape", describe(*plan.chip, plan.cluster)},
                              {"stack", plan.software.stack->id},
                              {"release", plan.software.release},
                              {"precision", name(plan.precision)},
                              {"layout", describe(layout)},
                              {"dp", layout.dp},
                              {"fsdp", layout.fsdp},
                              {"tp", layout.tp},
                              {"cp", layout.cp},
                              {"ep", layout.ep},
                              {"pp", layout.pp},
                              {"vp", layout.vp},
                              {"micro_batch", layout.micro_batch},
                              {"recompute", name(layout.recompute)}});
  add_ranged(data, "step_time_s", plan.step_time);
  add_ranged(data, "duration_s", plan.duration);
  const auto add_if_known = [&](const std::string& key, bool known, const auto& figure, auto unit) {
    add_ranged(data, key, figure, unit);
    if (!known) data.set(key, {}).set(key + "_low", {}).set(key + "_high", {});
  };
  add_if_known("cost_usd", priced(plan.offer), plan.cost, Dollars(1));
  add_if_known("energy_kwh", plan.energy.has_value(), plan.energy.value_or(Ranged<Joules>{}),
               unit::kWh);
  data.set("tokens_per_s", static_cast<double>(job.tokens_per_step()) / plan.step.time.value());
  data.set("utilisation", plan.utilisation).set("memory_bytes", plan.memory.total().value());
  data.set("start_up_s", plan.start_up.value()).set("goodput", plan.interruptions.goodput);
  data.set("measurements", plan.confidence.measurements);
  add_offer(data, plan.offer);
  return data;
}

Value figures(const TrainingStudy& study) {
  const TrainingAnswer& answer = study.answer;
  const TrainingRequest& request = study.request;
  const Job& job = request.job;
  const TrainingPlan& best = answer.plans[answer.recommended];
  Value data = Value::object(
      {{"verdict", sentence(study)},
       {"recommended", Value::object({{"chip", best.chip->id},
                                      {"stack", best.software.stack->id},
                                      {"measured", best.confidence.measurements > 0}})}});
  if (answer.verdict) add_verdict(data, sentence(study), *answer.verdict);
  Value plans = Value::array(), frontier = Value::array();
  for (std::size_t i = 0; i < answer.plans.size(); ++i) {
    const bool judged = answer.verdict && i < answer.verdict->probabilities.size();
    plans.push(
        record(answer.plans[i], job)
            .set("probability_cheapest", judged ? answer.verdict->probabilities[i] : Value()));
  }
  for (const TrainingPlan& plan : study.frontier) frontier.push(record(plan, job));
  data.set("plans", std::move(plans)).set("rejected", to_value(answer.rejected));
  data.set("frontier", std::move(frontier));
  data.set("fp8_winner", study.in_fp8 ? record(*study.in_fp8, job) : Value());
  data.set("job",
           Value::object({{"model", job.model->name},
                          {"tokens", request.tokens},
                          {"steps", best.steps},
                          {"seq_len", job.sequence_length},
                          {"global_batch", job.global_batch},
                          {"precision", name(job.precision)},
                          {"method", name(job.method)},
                          {"deadline_s", request.deadline ? request.deadline->value() : Value()},
                          {"budget_usd", request.budget ? request.budget->value() : Value()}}));
  return data;
}

}  // namespace

Document train_report(const TrainingStudy& study) {
  const Job& job = study.request.job;
  const Architecture& model = *job.model;
  Document document{
      .title = fmt::format("{} {} ({} parameters) on {} tokens",
                           study.request.fine_tunes ? "Fine-tuning" : "Training", model.name,
                           show_short(static_cast<double>(count_parameters(model).total)),
                           show_short(static_cast<double>(study.request.tokens))),
      .blocks = {Headline{sentence(study)}, cost_against_time(study), plans_grid(study),
                 remarks(study)},
      .data = figures(study),
      .records = "plans"};
  if (!study.answer.rejected.empty()) document.blocks.emplace_back(left_out(study.answer.rejected));
  document.blocks.emplace_back(assumptions(study));
  if (study.explained) {
    explain(document, study.answer.plans[*study.explained], study.request);
    document.blocks.emplace_back(roofline_chart(study.roofline));
    document.blocks.emplace_back(nearest_notes("Nearest published runs", study.nearest));
    document.data.set("nearest_runs", nearest_records(study.nearest));
  }

  if (model.context_limit > 0 && job.sequence_length > model.context_limit) {
    document.warnings.push_back(fmt::format("sequences of {} are past this model's limit of {}",
                                            show_count(job.sequence_length),
                                            show_count(model.context_limit)));
  }
  for (const TrainingPlan& plan : study.answer.plans) {
    const Layout& layout = plan.layout;
    const Count slots =
        layout.micro_batches(job.global_batch) * layout.data_ranks() * layout.micro_batch;
    if (slots == job.global_batch) continue;
    document.warnings.push_back(
        fmt::format("on {} the batch of {} is padded to {} to share it evenly", plan.chip->id,
                    job.global_batch, slots));
  }
  return document;
}

}  // namespace flopcast
