#include "flopcast/report/decision_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/decision/usage.hpp"
#include "flopcast/report/decision_data.hpp"
#include "flopcast/report/decision_words.hpp"
#include "flopcast/report/verdict_report.hpp"

namespace flopcast {
namespace {

std::string label_of(const CostedOption& option) {
  const bool renamed = option.as_today && !option.strategy.as_today;
  return option.strategy.name + (renamed ? " (as today)" : "");
}

// "tpu" or "gpu" where the option uses only that kind.
std::string group_of(const Problem& problem, const CostedOption& option) {
  std::string group;
  for (const Placement& placement : option.placements) {
    const Supply* supply = supply_of(problem, placement);
    if (supply == nullptr || (!group.empty() && group != name(supply->chip->kind))) return "";
    group = name(supply->chip->kind);
  }
  return group;
}

std::string letter(std::size_t option) { return {static_cast<char>('A' + option)}; }
std::string or_dash(Dollars money) { return money.value() < 0.5 ? "-" : show(money); }

std::string chips_of(const Problem& problem, const CostedOption& option) {
  std::vector<std::string> chips;
  for (const Placement& placement : option.placements) {
    const Supply* supply = supply_of(problem, placement);
    const std::string chip = supply != nullptr ? supply->chip->id : "API";
    if (std::ranges::count(chips, chip) == 0) chips.push_back(chip);
  }
  return join(chips) + (option.backed ? "" : " (unmeasured)");
}

Grid options_grid(const Decision& decision) {
  Grid grid{fmt::format("Options over {}", span_of(decision.problem.scenario)),
            {"", "option", "total", "80% range", "cheapest", "payback", "MWh", "t CO2e", "chips"}};
  for (const CostedOption& option : decision.ranking.options) {
    const Bill& bill = option.bill;
    const auto payback = payback_month(bill, decision.baseline().bill);
    grid.rows.push_back({letter(grid.rows.size()), label_of(option), show(option.cost.value),
                         show_range(option.cost), fmt::format("{:.0f}%", 100 * option.probability),
                         payback ? fmt::format("{} mo", *payback) : "-",
                         bill.energy ? show_figure(bill.energy->value / unit::kWh / 1000) : "-",
                         bill.carbon_kg ? show_figure(*bill.carbon_kg / 1000) : "-",
                         chips_of(decision.problem, option)});
  }
  return grid;
}

Grid items_grid(const Ranking& ranking) {
  Grid grid{"Where the money goes", {""}};
  for (std::size_t i = 0; i < ranking.options.size(); ++i) grid.columns.push_back(letter(i));
  const auto add = [&](std::string_view label, auto part) {
    std::vector<std::string> row{std::string(label)};
    for (const CostedOption& option : ranking.options) row.push_back(or_dash(part(option.bill)));
    if (std::ranges::count(row, "-") < std::ssize(ranking.options)) grid.rows.push_back(row);
  };
  for (std::size_t i = 0; i < item_count; ++i) {
    add(name_of(static_cast<Item>(i)).label, [i](const Bill& bill) { return bill.items[i]; });
  }
  add("Total", [](const Bill& bill) { return bill.total(); });
  add("of which idle capacity", [](const Bill& bill) { return bill.idle; });
  add("of which failures, preemptions", [](const Bill& bill) { return bill.failures; });
  add("Purchases, in cash", [](const Bill& bill) { return bill.purchases; });
  return grid;
}

std::string describe(const Problem& problem, const Placement& placement) {
  const Supply* supply = supply_of(problem, placement);
  if (supply == nullptr) return "the hosted API";
  const Sizing& sizing = sizing_of(problem, placement);
  const std::string setup = fmt::format("{} {} with {} ({})", show_count(sizing.chips),
                                        supply->chip->id, sizing.stack, sizing.layout);
  if (problem.scenario.workloads[placement.workload].service() != nullptr) {
    return fmt::format("up to {} x {}, each for {} requests a second",
                       show_count(most_chips(problem, placement) / sizing.chips), setup,
                       show_figure(sizing.capacity.value()));
  }
  const Interruptions stops = interruptions_of(problem, placement);
  return fmt::format("{}: {} a run, a checkpoint every {}, {} lost to checkpoints and restarts",
                     setup, show(duration_of(problem, placement)), show(stops.checkpoint_interval),
                     show_percent(1 - stops.goodput));
}

Facts plan_facts(const Problem& problem, const CostedOption& option, std::size_t index,
                 bool with_tasks) {
  Facts facts{fmt::format("Plan {}: {}", letter(index), label_of(option))};
  for (const Placement& placement : option.placements) {
    facts.items.emplace_back(problem.scenario.workloads[placement.workload].name,
                             describe(problem, placement));
  }
  if (const Count month = option.bill.moved_in_month; month > 0) {
    facts.items.emplace_back("when", fmt::format("as today until the end of month {}", month));
  }
  for (const Fleet& fleet : option.bill.fleets) {
    const Supply& supply = problem.supplies[fleet.supply];
    facts.items.emplace_back(
        supply.chip->id, fmt::format("{}: {}; {} used", place_of(supply), terms_of(problem, fleet),
                                     show_percent(fleet.utilisation)));
  }
  for (const auto& [what, weeks] : option.bill.migration.tasks) {
    if (with_tasks)
      facts.items.emplace_back("to move", fmt::format("{} ({:g} engineer-weeks)", what, weeks));
  }
  return facts;
}

Grid what_if_grid(const Decision& decision) {
  Grid grid{"What if (cost only: quality is not forecast)",
            {"change", "total", "saves", "best option", "chips"}};
  for (const Variant& one : decision.what_ifs) {
    if (one.ranking.options.empty()) {
      grid.rows.push_back({one.name, "-", "-", "none", one.ranking.ruled_out.back().reason});
      continue;
    }
    const CostedOption& best = one.ranking.winner();
    grid.rows.push_back({one.name, show(one.total()),
                         show(decision.ranking.winner().cost.value - one.total()),
                         best.strategy.name, chips_of(one.problem, best)});
  }
  return grid;
}

Notes ruled_out_notes(const Ranking& ranking) {
  std::vector<Rejection> options;
  for (const auto& [strategy, reason] : ranking.ruled_out) {
    options.push_back({'"' + strategy.name + '"', reason});
  }
  return {"Ruled out", left_out(options).items};
}

Notes exclusion_notes(const Problem& problem, const Workload& workload) {
  std::vector<Rejection> chips;
  for (const Exclusion& one : problem.exclusions) {
    if (one.workload != workload.name) continue;
    chips.push_back({one.chip->id, (one.venue == Venue::owned ? "to own, " : "") + one.reason});
  }
  return {"Chips left out of " + workload.name, left_out(chips).items};
}

Grid assumption_grid(Scenario scenario) {
  Grid grid{"Assumptions that the scenario can change", {"setting", "value", ""}};
  for (const Assumption& one : assumptions(scenario)) {
    grid.rows.push_back({fmt::format("{}.{}", one.section, one.key),
                         fmt::format("{:g}", one.value()), std::string(one.meaning)});
  }
  return grid;
}

Chart cost_against_time(const Decision& decision) {
  const Scenario& scenario = decision.problem.scenario;
  Chart chart{Chart::Kind::points,
              "Total cost against the time to move",
              "Weeks that the move takes",
              "Dollars",
              false,
              true};
  for (const CostedOption& option : decision.ranking.options) {
    chart.series.push_back({label_of(option),
                            group_of(decision.problem, option),
                            {{.label = chips_of(decision.problem, option),
                              .x = moving_time(option.bill, scenario) / (7 * unit::day),
                              .y = option.cost.value.value(),
                              .y_low = option.cost.low.value(),
                              .y_high = option.cost.high.value()}}});
  }
  return chart;
}

Chart items_chart(const Ranking& ranking) {
  Chart chart{Chart::Kind::stacked_bars, "Where the money goes", "", "Dollars"};
  for (std::size_t i = 0; i < item_count; ++i) {
    Chart::Series series{std::string(name_of(static_cast<Item>(i)).label)};
    for (const CostedOption& option : ranking.options) {
      series.points.push_back({.label = letter(series.points.size()) + "  " + label_of(option),
                               .y = option.bill.items[i].value()});
    }
    const auto paid = [](const Chart::Point& point) { return point.y > 0; };
    if (std::ranges::any_of(series.points, paid)) chart.series.push_back(std::move(series));
  }
  return chart;
}

Chart cash_chart(const Decision& decision) {
  Chart chart{Chart::Kind::lines, "Cash spent so far", "Month", "Dollars"};
  for (const CostedOption& option : decision.ranking.options) {
    Chart::Series series{label_of(option), group_of(decision.problem, option), {{}}};
    for (const Dollars cash : option.bill.monthly) {
      const Chart::Point last = series.points.back();
      series.points.push_back({.x = last.x + 1, .y = last.y + cash.value()});
    }
    chart.series.push_back(std::move(series));
  }
  return chart;
}

Chart volume_chart(const Decision& decision) {
  const Sweep& sweep = decision.flips.sweep;
  const bool traffic = sweep.kind == BreakEven::Kind::traffic;
  Chart chart{Chart::Kind::lines,
              "Total cost at other volumes",
              traffic ? "Requests a second" : "Training runs",
              "Dollars",
              true,
              true};
  for (std::size_t i = 0; i < sweep.totals.size(); ++i) {
    const CostedOption& option = decision.ranking.options[i];
    Chart::Series series{label_of(option), group_of(decision.problem, option)};
    for (std::size_t at = 0; at < sweep.volumes.size(); ++at) {
      const auto& total = sweep.totals[i][at];
      if (total) series.points.push_back({.x = sweep.volumes[at], .y = total->value()});
    }
    chart.series.push_back(std::move(series));
  }
  return chart;
}

}  // namespace

Document decision_report(const Decision& decision, bool explain) {
  const Problem& problem = decision.problem;
  const Ranking& ranking = decision.ranking;
  Document document{
      .title = problem.scenario.name, .data = to_value(decision), .records = "options"};
  std::vector<Block>& blocks = document.blocks;
  blocks = {Headline{document.data.at("verdict").text()}, options_grid(decision),
            cost_against_time(decision), items_chart(ranking), items_grid(ranking)};
  for (std::size_t i = 0; i < ranking.options.size(); ++i) {
    if (!explain && i != ranking.recommended) continue;
    blocks.emplace_back(plan_facts(problem, ranking.options[i], i, explain));
  }
  blocks.insert(blocks.end(), {Notes{"What would flip it", flips_of(decision)},
                               cash_chart(decision), volume_chart(decision)});
  if (!decision.what_ifs.empty()) blocks.emplace_back(what_if_grid(decision));
  if (!ranking.ruled_out.empty()) blocks.emplace_back(ruled_out_notes(ranking));
  blocks.emplace_back(Notes{"Assumptions", assumptions_of(decision)});
  if (!explain) {
    blocks.emplace_back(
        Paragraph{"--explain adds every option's plan, the chips left out and why, "
                  "and every assumed figure."});
    return document;
  }
  for (const Workload& workload : problem.scenario.workloads) {
    blocks.emplace_back(exclusion_notes(problem, workload));
  }
  blocks.emplace_back(assumption_grid(problem.scenario));
  return document;
}

}  // namespace flopcast
