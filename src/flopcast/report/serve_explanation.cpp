// Where a serving plan's time, memory and money go, and what other speeds would cost.
#include <fmt/core.h>

#include <cmath>

#include "flopcast/core/show.hpp"
#include "flopcast/report/serve_report.hpp"

namespace flopcast {
namespace {

std::string of_pool(const PoolPlan& pool) {
  return pool.replica.pool == Pool::both ? ""
                                         : fmt::format(" in the {} pool", name(pool.replica.pool));
}

void add_steps(Document& document, const PoolPlan& pool, Value& record) {
  Grid grid{"Where a step's time goes" + of_pool(pool), {"part"}};
  Chart chart{.kind = Chart::Kind::stacked_bars, .title = grid.title, .y_label = "ms"};
  Value steps = Value::array();
  std::vector<Seconds> totals;
  std::vector<std::string> last_row{"step"};
  for (const StepBreakdown& step : pool.steps) {
    Value parts = Value::object();
    Seconds& total = totals.emplace_back();
    for (const auto& [part, time] : step.parts) {
      parts.set(part, time.value());
      total += time;
    }
    steps.push(
        Value::object({{"step", step.title}, {"time_s", total.value()}, {"parts_s", parts}}));
    grid.columns.insert(grid.columns.end(), {step.title, "share"});
    last_row.insert(last_row.end(), {show(total), ""});
  }
  for (std::size_t i = 0; i < pool.steps.front().parts.size(); ++i) {
    const auto& [part, first_time] = pool.steps.front().parts[i];
    if (first_time == Seconds{}) continue;
    auto& row = grid.rows.emplace_back(1, part);
    auto& series = chart.series.emplace_back(part);
    for (std::size_t s = 0; s < pool.steps.size(); ++s) {
      const Seconds time = pool.steps[s].parts[i].second;
      row.insert(row.end(), {show(time), show_percent(time / totals[s])});
      series.points.push_back({.label = pool.steps[s].title, .y = time / unit::ms});
    }
  }
  grid.rows.push_back(last_row);
  document.blocks.insert(document.blocks.end(), {chart, grid});
  record.set("steps", std::move(steps));
}

void add_memory(Document& document, const PoolPlan& pool, Value& record) {
  const ServingMemory& memory = pool.memory;
  Grid grid{"Where a device's memory goes" + of_pool(pool), {"part", "size", "share"}};
  Chart chart{.kind = Chart::Kind::stacked_bars, .title = grid.title, .y_label = "GiB"};
  Value parts = Value::object();
  for (const auto& [part, size] : {std::pair{"weights", memory.weights},
                                   {"activations", memory.activations},
                                   {"cache", memory.cache},
                                   {"reserved", memory.reserved}}) {
    grid.rows.push_back({part, show(size), show_percent(size / memory.total)});
    chart.series.push_back({.name = part, .points = {{.y = size / unit::GiB}}});
    parts.set(part, size.value());
  }
  if (memory.room.per_token > Bytes{}) {
    const Count tokens = std::llround(memory.cache / memory.room.per_token);
    chart.series[2].name = grid.rows[2][0] =
        fmt::format("cache, up to {} tokens", show_count(tokens));
    record.set("cache_tokens", tokens);
  }
  document.blocks.insert(document.blocks.end(), {chart, grid});
  record.set("memory_bytes", std::move(parts));
}

// A pool is paid for whole, but the load takes only a share of what it could carry flat out.
void add_money(Document& document, const ServingPlan& plan, const Load& load) {
  const bool job = load.kind == LoadKind::offline || load.kind == LoadKind::batch;
  Grid grid{job ? "Where the money goes" : "Where a month's money goes",
            {"part", "amount", "share"}};
  Chart chart{.kind = Chart::Kind::stacked_bars, .title = grid.title, .y_label = "US dollars"};
  const auto add = [&](const std::string& part, double share) {
    if (share <= 0) return;
    grid.rows.push_back({part, show(share * plan.cost.value), show_percent(share)});
    chart.series.push_back({.name = part, .points = {{.y = share * plan.cost.value.value()}}});
  };
  const Hertz served(plan.output_tokens_per_s.value / load.output.mean);
  double spare = 1;
  for (const PoolPlan& pool : plan.pools) {
    const double used = ratio(pool.chips, plan.chips) * std::min(1.0, served / pool.capacity);
    add("the load, run flat out" + of_pool(pool), used);
    spare -= used;
  }
  add("room for latency, bursts and whole machines", spare);
  document.blocks.insert(document.blocks.end(), {chart, grid});
}

Value add_curve(Document& document, const ServingPlan& plan) {
  Grid grid{"One such replica, kept busy",
            {"users", "tokens/s a user", "tokens/s a chip", "$/M tok"}};
  Value points = Value::array();
  for (const CurvePoint& point : plan.curve) {
    const bool known = priced(plan.offer);
    grid.rows.push_back({show_count(point.users), show_figure(point.tokens_per_s_per_user),
                         show_figure(point.tokens_per_s_per_chip),
                         known ? show(point.per_million_tokens) : "unknown"});
    points.push(Value::object(
        {{"users", point.users},
         {"tokens_per_s_per_user", point.tokens_per_s_per_user},
         {"tokens_per_s_per_chip", point.tokens_per_s_per_chip},
         {"usd_per_million_tokens", known ? Value(point.per_million_tokens.value()) : Value()}}));
  }
  if (!grid.rows.empty()) document.blocks.emplace_back(grid);
  return points;
}

Chart curves(const std::vector<ServingPlan>& plans) {
  constexpr std::size_t most_lines = 8;
  Chart chart{.kind = Chart::Kind::lines,
              .title = "What speed costs, with each plan's replica kept busy",
              .x_label = "tokens a second for each user",
              .y_label = "US dollars per million tokens",
              .log_x = true,
              .log_y = true};
  for (const ServingPlan& plan : plans) {
    if (!priced(plan.offer) || plan.curve.empty() || chart.series.size() == most_lines) continue;
    auto& series = chart.series.emplace_back(plan.chip->id, std::string(name(plan.chip->kind)));
    for (const CurvePoint& point : plan.curve) {
      series.points.push_back({fmt::format("{} users", point.users), point.tokens_per_s_per_user,
                               point.per_million_tokens.value()});
    }
  }
  return chart;
}

}  // namespace

void explain(Document& document, const ServingPlan& plan, const std::vector<ServingPlan>& all,
             const Load& load) {
  Value pools = Value::array();
  for (const PoolPlan& pool : plan.pools) {
    Value record = Value::object({{"pool", name(pool.replica.pool)}});
    add_steps(document, pool, record);
    add_memory(document, pool, record);
    pools.push(std::move(record));
  }
  if (priced(plan.offer)) add_money(document, plan, load);
  if (!plan.curve.empty()) document.blocks.emplace_back(curves(all));
  Value curve = add_curve(document, plan);
  document.blocks.emplace_back(
      Paragraph{fmt::format("The range rests on {}.", plan.confidence.basis)});
  document.data.set("explanation",
                    Value::object({{"chip", plan.chip->id}, {"pools", pools}, {"curve", curve}}));
}

}  // namespace flopcast
