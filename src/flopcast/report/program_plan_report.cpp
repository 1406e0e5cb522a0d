#include "flopcast/report/program_plan_report.hpp"

#include <fmt/core.h>

#include <cmath>

#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/report/profile_report.hpp"
#include "flopcast/report/verdict_report.hpp"

namespace flopcast {
namespace {

std::string_view per(const ProgramJob& job) { return job.trains ? "" : " per thousand inferences"; }

std::string sentence(const ProgramJob& job, const ProgramAnswer& answer) {
  const ProgramPlan& plan = answer.plans[answer.recommended];
  const std::string cost = priced(plan.offer) ? fmt::format("{}{} ({})", show(plan.cost.value),
                                                            per(job), show_range(plan.cost))
                                              : "an unknown price";
  const std::string text = fmt::format(
      "{} on {} x {}{} with {}: {} and {}{} ({}).", job.trains ? "Train" : "Serve",
      show_count(plan.cluster.chips), plan.chip->name,
      priced(plan.offer) ? " at " + plan.offer.provider : "", plan.stack, cost,
      job.trains ? "" : "a latency of ", show(plan.duration.value), show_range(plan.duration));
  return std::string(trim(answer.verdict ? text + " " + certainty(*answer.verdict) : text));
}

Grid plans_grid(const ProgramJob& job, const ProgramAnswer& answer) {
  Grid grid{.columns = {"chip", "chips", "stack", job.trains ? "step" : "call", "samples/s",
                        job.trains ? "duration" : "latency", "80%",
                        job.trains ? "cost" : "per 1,000", "energy", "memory", "offer"}};
  for (const ProgramPlan& plan : answer.plans) {
    grid.rows.push_back(
        {plan.chip->id + (plan.confidence.measurements == 0 ? "*" : ""),
         job.trains ? describe(*plan.chip, plan.cluster) : show_count(plan.cluster.chips),
         plan.stack, show(plan.step_time.value), show_figure(plan.samples.value()),
         show(plan.duration.value),
         fmt::format("±{:.0f}%", 100 * (plan.step_time.high / plan.step_time.value - 1)),
         priced(plan.offer) ? show(plan.cost.value) : "unknown",
         plan.energy ? show(plan.energy->value) : "unknown", show(plan.memory),
         describe(plan.offer)});
  }
  return grid;
}

Chart cost_against_time(const ProgramJob& job, const ProgramAnswer& answer) {
  const Seconds unit = job.trains ? unit::hour : unit::ms;
  Chart chart{.title = job.trains ? "Cost against time" : "Cost against latency",
              .x_label = job.trains ? "hours" : "milliseconds",
              .y_label = fmt::format("US dollars{}", per(job)),
              .log_x = true,
              .log_y = true};
  for (const ProgramPlan& plan : answer.plans) {
    if (!priced(plan.offer)) continue;
    chart.series.push_back(
        {plan.chip->id,
         std::string(name(plan.chip->kind)),
         {{fmt::format("{} x {}", plan.cluster.chips, plan.chip->name), plan.duration.value / unit,
           plan.cost.value.value(), plan.duration.low / unit, plan.duration.high / unit,
           plan.cost.low.value(), plan.cost.high.value()}}});
  }
  return chart;
}

Value record(const ProgramJob& job, const ProgramPlan& plan) {
  Value data = Value::object({{"chip", plan.chip->id},
                              {"kind", name(plan.chip->kind)},
                              {"chips", plan.cluster.chips},
                              {"replicas", plan.replicas},
                              {"stack", plan.stack},
                              {"samples_per_s", plan.samples.value()}});
  add_ranged(data, "step_time_s", plan.step_time);
  add_ranged(data, job.trains ? "duration_s" : "latency_ms", plan.duration,
             job.trains ? unit::second : unit::ms);
  const auto add_if_known = [&](const std::string& key, bool known, const auto& figure, auto unit) {
    add_ranged(data, key, figure, unit);
    if (!known) data.set(key, {}).set(key + "_low", {}).set(key + "_high", {});
  };
  add_if_known(job.trains ? "cost_usd" : "usd_per_thousand_inferences", priced(plan.offer),
               plan.cost, Dollars(1));
  add_if_known(job.trains ? "energy_kwh" : "kwh_per_thousand_inferences", plan.energy.has_value(),
               plan.energy.value_or(Ranged<Joules>{}), unit::kWh);
  data.set("memory_bytes", plan.memory.value()).set("measurements", plan.confidence.measurements);
  add_offer(data, plan.offer);
  return data;
}

Notes assumptions(const ProgramJob& job) {
  Notes notes{
      "Assumed",
      {fmt::format(
          "Each replica runs the program as it is, on {} sample{} a call, and its input keeps up.",
          show_count(job.batch), job.batch == 1 ? "" : "s")}};
  if (job.trains) {
    notes.items.push_back(
        fmt::format("{} samples{}, start-up and failures included. {}", show_short(job.samples),
                    std::isinf(job.deadline.value())
                        ? ""
                        : " within " + show(job.deadline) + " at the slow end of the range",
                    job.global_batch
                        ? fmt::format("Gradients are summed over {} samples a step.",
                                      show_count(*job.global_batch))
                        : "The global batch grows with the replicas; fix it with --global-batch."));
  } else if (job.rate) {
    notes.items.push_back(fmt::format(
        "{} samples a second arrive at random and are spread over the replicas. The latency is "
        "that of the {:g}th "
        "percentile, queueing included{}.",
        show_figure(job.rate->value()), 100 * job.percentile,
        job.latency ? ", and stays under " + show(*job.latency) + " at the slow end of the range"
                    : ""));
  } else {
    notes.items.emplace_back("The chips run full batches flat out; give --rate for live traffic.");
  }
  notes.items.emplace_back(
      "* No published program backs this chip and stack, so its range is wider and it cannot win "
      "alone.");
  return notes;
}

}  // namespace

Document program_plan_report(const Module& program, const ProgramJob& job,
                             const ProgramAnswer& answer) {
  const std::string verdict = sentence(job, answer);
  Document document{
      .title = fmt::format("{} {} as replicas", job.trains ? "Training" : "Serving",
                           printable(program.name.empty() ? program.origin : program.name)),
      .blocks = {Headline{verdict}, cost_against_time(job, answer), plans_grid(job, answer)},
      .data = Value::object({{"verdict", verdict}}),
      .records = "plans",
      .warnings = program_warnings(program)};
  if (answer.verdict) {
    add_verdict(document.data, verdict, *answer.verdict);
    document.blocks.emplace_back(Notes{.items = comparisons(*answer.verdict, per(job))});
  }
  document.blocks.insert(document.blocks.end(),
                         {time_chart({&answer.profile}), memory_chart({&answer.profile}),
                          roofline_chart(answer.profile)});
  Notes advice{"What suits " + answer.plans[answer.recommended].chip->id + " badly"};
  for (const Advice& item : answer.profile.advice) advice.items.push_back(item.text);
  if (!advice.items.empty()) document.blocks.emplace_back(advice);
  if (!answer.rejected.empty()) document.blocks.emplace_back(left_out(answer.rejected));
  document.blocks.emplace_back(assumptions(job));
  Value plans = Value::array();
  for (const ProgramPlan& plan : answer.plans) plans.push(record(job, plan));
  document.data.set("plans", std::move(plans)).set("rejected", to_value(answer.rejected));
  document.data.set("advice", advice.items).set("batch", job.batch);
  return document;
}

}  // namespace flopcast
