#include "flopcast/report/serve_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/economics/energy.hpp"
#include "flopcast/report/nearest_report.hpp"
#include "flopcast/report/roofline_chart.hpp"
#include "flopcast/report/verdict_report.hpp"

namespace flopcast {
namespace {

bool is_job(const Load& load) {
  return load.kind == LoadKind::offline || load.kind == LoadKind::batch;
}

const ServingPlan& recommended(const ServingResult& result) {
  return result.plans[result.verdict ? result.verdict->winner : 0];
}

std::string percentile_name(const ServingLimits& limits) {
  return fmt::format("p{:.3g}", 100 * limits.percentile);
}

std::string spread(double high, double value) {
  return fmt::format("±{:.0f}%", 100 * (high / value - 1));
}

std::string where(const ServingPlan& plan) {
  return fmt::format("{} x {}", show_count(plan.chips), plan.chip->name);
}

std::string replicas(const ServingPlan& plan) {
  std::vector<std::string> pools;
  for (const PoolPlan& pool : plan.pools) {
    pools.push_back(
        fmt::format("{} x {}", show_count(pool.replicas), describe(pool.replica.layout)));
  }
  return join(pools, " + ");
}

std::string price(const ServingPlan& plan, const Load& load) {
  const std::string time =
      fmt::format("{} ({})", show(plan.duration.value), show_range(plan.duration));
  if (!priced(plan.offer))
    return is_job(load) ? time + ", at an unknown price" : "its price is unknown";
  if (is_job(load))
    return fmt::format("{} ({}) and {}", show(plan.cost.value), show_range(plan.cost), time);
  return fmt::format("{} per million output tokens ({}), {} a month",
                     show(plan.per_million_tokens.value), show_range(plan.per_million_tokens),
                     show(plan.cost.value));
}

std::string sentence(const ServingStudy& study) {
  const ServingResult& result = study.result;
  if (result.plans.empty()) {
    const auto same = [&](const Rejection& one) {
      return one.reason == result.rejected.front().reason;
    };
    const bool one_reason = !result.rejected.empty() && std::ranges::all_of(result.rejected, same);
    return one_reason ? fmt::format("Nothing serves this load: {}.", result.rejected.front().reason)
                      : "Nothing serves this load within the limits.";
  }
  const ServingPlan& plan = recommended(result);
  if (plan.overloaded) {
    return fmt::format(
        "Overloaded: the trace brings {} requests a second and {} serves {}, so the queue only "
        "grows.",
        show_figure(study.request.load.rate.value()), where(plan),
        show_figure(plan.pools.back().capacity.value()));
  }
  return std::string(trim(fmt::format("Serve on {}{} with {}: {}. {}", where(plan),
                                      priced(plan.offer) ? " at " + plan.offer.provider : "",
                                      plan.engine().name, price(plan, study.request.load),
                                      result.verdict ? certainty(*result.verdict) : "")));
}

std::string latency(const Ranged<Seconds>& figure) {
  if (figure.value == Seconds{}) return "";
  return fmt::format("{} <{}", show_figure(figure.value / unit::ms),
                     show_figure(figure.high / unit::ms));
}

Grid plans_grid(const ServingStudy& study) {
  const bool job = is_job(study.request.load);
  Grid grid{.columns = {"chip", "chips", "engine", "replicas", "tokens/s", job ? "time" : "TTFT ms",
                        "TPOT ms", "$/M tok", job ? "cost" : "a month", "80%", "J/tok", "offer"}};
  for (const ServingPlan& plan : study.result.plans) {
    const auto money = [&](Dollars amount) {
      return priced(plan.offer) ? show(amount) : "unknown";
    };
    const std::string first = plan.overloaded ? "overloaded" : latency(plan.ttft);
    grid.rows.push_back(
        {plan.chip->id + (plan.confidence.measurements == 0 ? "*" : ""), show_count(plan.chips),
         plan.engine().family, replicas(plan), show_figure(plan.output_tokens_per_s.value),
         job ? show(plan.duration.value) : first, latency(plan.tpot),
         money(plan.per_million_tokens.value), money(plan.cost.value),
         spread(std::exp(plan.confidence.log_spread), 1),
         plan.energy_per_token.value > Joules{} ? show_figure(plan.energy_per_token.value.value())
                                                : "unknown",
         describe(plan.offer)});
  }
  return grid;
}

std::string percentiles(const Latencies& all) {
  return fmt::format("median {}, p90 {}, p99 {}", show(all.median), show(all.p90), show(all.p99));
}

Facts details(const ServingPlan& plan, const Load& load) {
  Facts facts{where(plan)};
  if (!plan.overloaded && !is_job(load)) facts.items.emplace_back("TTFT", percentiles(plan.ttfts));
  if (plan.tpots.median > Seconds{}) facts.items.emplace_back("TPOT", percentiles(plan.tpots));
  for (const PoolPlan& pool : plan.pools) {
    const Replica& replica = pool.replica;
    const Outcome& outcome = pool.outcome;
    std::string text = fmt::format("{} x {}, each up to {} sequences and {} tokens a step",
                                   show_count(pool.replicas), describe(replica.layout),
                                   show_count(replica.sequences * replica.layout.dp),
                                   show_count(replica.step_tokens * replica.layout.dp));
    facts.items.emplace_back(replica.pool == Pool::both ? "replicas" : name(replica.pool), text);
    text = fmt::format("{} decoding on average, the cache up to {} full",
                       show_figure(outcome.mean_batch), show_percent(outcome.peak_cache_share));
    if (outcome.preemptions > 0) text += ", with preemptions";
    if (outcome.cached_input_share > 0)
      text += fmt::format(", {} of input found cached", show_percent(outcome.cached_input_share));
    if (replica.pool != Pool::prefill) facts.items.emplace_back("each has", text);
    facts.items.emplace_back("flat out", show_figure(pool.capacity.value()) + " requests a second");
  }
  if (plan.cache_transfer > Seconds{})
    facts.items.emplace_back("cache transfer", show(plan.cache_transfer) + " a request");
  if (plan.energy_per_token.value > Joules{}) {
    facts.items.emplace_back(
        "energy",
        fmt::format("{} a token at the meter ({}); {} a chip", show(plan.energy_per_token.value),
                    show_range(plan.energy_per_token), show(plan.chip_power)));
  }
  return facts;
}

Notes remarks(const ServingStudy& study) {
  const ServingResult& result = study.result;
  Notes notes;
  if (result.verdict) notes.items = comparisons(*result.verdict, " per million tokens");
  if (study.in_fp8) {
    notes.items.push_back(
        fmt::format("In fp8 (--weights fp8 --kv fp8), the best of the leading chips is {}: {}.",
                    where(*study.in_fp8), price(*study.in_fp8, study.request.load)));
  }
  std::vector<Rejection> widened;
  for (const ServingPlan& plan : result.plans) {
    for (const std::string& note : plan.notes) widened.push_back({plan.chip->id, note + "."});
  }
  std::ranges::move(left_out(widened).items, std::back_inserter(notes.items));
  if (std::ranges::any_of(result.plans, [](const ServingPlan& plan) {
        return plan.confidence.measurements == 0;
      })) {
    notes.items.emplace_back(
        "* No published run has this chip and engine, so its range is wider and it never wins "
        "alone.");
  }
  return notes;
}

std::string limits_text(const ServingLimits& limits) {
  std::vector<std::string> parts;
  if (limits.ttft) parts.push_back("TTFT " + show(*limits.ttft));
  if (limits.tpot) parts.push_back("TPOT " + show(*limits.tpot));
  if (limits.deadline) parts.push_back("done in " + show(*limits.deadline));
  return parts.empty() ? "No latency limit was given (--ttft, --tpot)"
                       : "The limits (" + join(parts) + ") hold at the slow end";
}

Notes assumptions(const ServingStudy& study) {
  const ServingRequest& request = study.request;
  const ServingPlan& plan = recommended(study.result);
  const Precision& precision = plan.pools.front().replica.precision;
  const std::string experts = precision.expert_weights == precision.weights
                                  ? ""
                                  : fmt::format(" ({} experts)", name(precision.expert_weights));
  std::vector<std::string> unbacked{"tail latencies"};
  unbacked.insert(unbacked.end(), plan.unbacked.begin(), plan.unbacked.end());
  Notes notes{"Assumed",
              {fmt::format("{}. Latencies are {}; after < is the slow end of their 80% range.",
                           limits_text(request.limits), percentile_name(request.limits)),
               fmt::format("Weights in {}{}, the cache in {}, {} prices, {} as of {}. Loading the "
                           "weights and spare replicas for failures are not counted.",
                           name(precision.weights), experts, name(precision.cache),
                           name(plan.offer.term), plan.engine().name, plan.engine().date),
               fmt::format("Simulated, but backed by no measurement: {}.", join(unbacked))}};
  if (study.explained) notes.items.push_back(energy_basis());
  notes.items.insert(notes.items.end(), request.model.notes.begin(), request.model.notes.end());
  return notes;
}

Chart cost_against_speed(const std::vector<ServingPlan>& plans) {
  Chart chart{.title = "Cost against speed",
              .x_label = "tokens a second for each user",
              .y_label = "US dollars per million tokens",
              .log_x = true,
              .log_y = true};
  for (const ServingPlan& plan : plans) {
    if (!priced(plan.offer) || plan.tpot.value == Seconds{}) continue;
    const Ranged<Dollars>& cost = plan.per_million_tokens;
    chart.series.push_back(
        {plan.chip->id,
         std::string(name(plan.chip->kind)),
         {{where(plan), 1 / plan.tpot.value.value(), cost.value.value(), 1 / plan.tpot.high.value(),
           1 / plan.tpot.low.value(), cost.low.value(), cost.high.value()}}});
  }
  return chart;
}

Value pool_record(const PoolPlan& pool) {
  const Replica& replica = pool.replica;
  return Value::object({{"replicas", pool.replicas},
                        {"layout", describe(replica.layout)},
                        {"tp", replica.layout.tp},
                        {"pp", replica.layout.pp},
                        {"dp", replica.layout.dp},
                        {"ep", replica.layout.ep},
                        {"max_batch", replica.sequences},
                        {"max_batch_tokens", replica.step_tokens},
                        {"memory_fraction", replica.memory_fraction},
                        {"cache_bytes", pool.memory.cache.value()},
                        {"mean_batch", pool.outcome.mean_batch},
                        {"peak_cache_share", pool.outcome.peak_cache_share},
                        {"cached_input_share", pool.outcome.cached_input_share},
                        {"capacity_requests_per_s", pool.capacity.value()},
                        {"launch", pool.launch}});
}

Value record(const ServingPlan& plan, const Load& load) {
  Value data = Value::object({{"chip", plan.chip->id},
                              {"kind", name(plan.chip->kind)},
                              {"chips", plan.chips},
                              {"engine", plan.engine().id}});
  const auto add_if_known = [&](const std::string& key, const auto& figure, auto unit,
                                bool known = true) {
    add_ranged(data, key, figure, unit);
    if (!known || figure.value / unit == 0)
      data.set(key, {}).set(key + "_low", {}).set(key + "_high", {});
  };
  const auto add_latency = [&](const std::string& key, const Ranged<Seconds>& figure,
                               const Latencies& all) {
    add_if_known(key + "_ms", figure, unit::ms);
    for (const auto& [label, time] :
         {std::pair{"mean", all.mean}, {"p50", all.median}, {"p90", all.p90}, {"p99", all.p99}}) {
      data.set(fmt::format("{}_{}_ms", key, label),
               time > Seconds{} ? Value(time / unit::ms) : Value());
    }
  };
  const bool finite = is_job(load) || load.trace;
  add_ranged(data, "output_tokens_per_s", plan.output_tokens_per_s);
  add_latency("ttft", plan.ttft, plan.ttfts);
  add_latency("tpot", plan.tpot, plan.tpots);
  add_if_known("usd_per_million_tokens", plan.per_million_tokens, Dollars(1));
  add_if_known(is_job(load) ? "cost_usd" : "usd_per_month", plan.cost, Dollars(1));
  add_if_known("joules_per_token", plan.energy_per_token, Joules(1));
  add_if_known("duration_s", plan.duration, unit::second, finite);
  data.set("requests", finite ? Value(plan.requests) : Value())
      .set("rejected_requests", plan.rejected_requests);
  data.set("overloaded", plan.overloaded)
      .set("measurements", plan.confidence.measurements)
      .set("unbacked", join(plan.unbacked));
  data.set("watts_per_chip",
           has_power_figure(*plan.chip) ? Value(plan.chip_power.value()) : Value());
  for (const PoolPlan& pool : plan.pools) {
    const Value fields = pool_record(pool);
    const std::string prefix = pool.replica.pool == Pool::prefill ? "prefill_" : "";
    for (std::size_t i = 0; i < fields.keys().size(); ++i)
      data.set(prefix + fields.keys()[i], fields.items()[i]);
  }
  if (plan.pools.size() > 1) data.set("cache_transfer_ms", plan.cache_transfer / unit::ms);
  add_offer(data, plan.offer);
  return data;
}

Value figures(const ServingStudy& study) {
  const ServingResult& result = study.result;
  const Load& load = study.request.load;
  Value data = Value::object({{"verdict", sentence(study)}}), plans = Value::array();
  if (result.verdict) add_verdict(data, sentence(study), *result.verdict);
  for (std::size_t i = 0; i < result.plans.size(); ++i) {
    const bool judged = result.verdict && i < result.verdict->probabilities.size();
    plans.push(
        record(result.plans[i], load)
            .set("probability_cheapest", judged ? result.verdict->probabilities[i] : Value()));
  }
  data.set("plans", std::move(plans)).set("rejected", to_value(result.rejected));
  data.set("fp8_winner", study.in_fp8 ? record(*study.in_fp8, load) : Value());
  data.set("load", Value::object({{"model", study.request.model.name},
                                  {"description", describe(load)},
                                  {"input_tokens", load.input.mean},
                                  {"output_tokens", load.output.mean},
                                  {"percentile", 100 * study.request.limits.percentile}}));
  return data;
}

void add_warnings(Document& document, const ServingStudy& study) {
  const Load& load = study.request.load;
  const ServingPlan& plan = recommended(study.result);
  if (plan.rejected_requests > 0) {
    document.warnings.push_back(fmt::format(
        "{} of the {} requests are rejected: they are past the model's context limit of {} tokens",
        show_count(plan.rejected_requests), show_count(plan.requests),
        show_count(study.request.model.context_limit)));
  }
  if (load.trace && load.trace->failed > 0) {
    document.warnings.push_back(
        fmt::format("{} failed requests of the trace, with no input or no answer, are left out",
                    show_count(load.trace->failed)));
  }
  const Hertz least = plan.pools.back().capacity / std::exp(plan.confidence.log_spread);
  if (load.kind == LoadKind::poisson && least < load.rate) {
    document.warnings.emplace_back("at the slow end of its range this deployment is overloaded");
  }
}

}  // namespace

Document serve_report(const ServingStudy& study) {
  const ServingResult& result = study.result;
  Document document{.title = fmt::format("Serving {}: {}", study.request.model.name,
                                         describe(study.request.load)),
                    .blocks = {Headline{sentence(study)}},
                    .data = figures(study),
                    .records = "plans",
                    .failed_check = result.plans.empty()};
  if (!result.plans.empty()) {
    const ServingPlan& plan =
        result.plans[study.explained.value_or(result.verdict ? result.verdict->winner : 0)];
    document.blocks.insert(document.blocks.end(),
                           {cost_against_speed(result.plans), plans_grid(study), remarks(study),
                            details(plan, study.request.load)});
    for (const PoolPlan& pool : plan.pools) {
      const std::string which =
          pool.replica.pool == Pool::both ? "" : fmt::format("{} ", name(pool.replica.pool));
      if (!pool.launch.empty())
        document.blocks.emplace_back(
            Verbatim{fmt::format("Start each {}replica with", which), pool.launch});
    }
    add_warnings(document, study);
  }
  if (!result.rejected.empty()) document.blocks.emplace_back(left_out(result.rejected));
  if (!result.plans.empty()) document.blocks.emplace_back(assumptions(study));
  if (study.explained) {
    explain(document, result.plans[*study.explained], result.plans, study.request.load);
    document.blocks.emplace_back(roofline_chart(study.roofline));
    document.blocks.emplace_back(nearest_notes("Nearest published runs", study.nearest));
    document.data.set("nearest_runs", nearest_records(study.nearest));
  }
  return document;
}

}  // namespace flopcast
