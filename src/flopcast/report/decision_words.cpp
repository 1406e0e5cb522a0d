#include "flopcast/report/decision_words.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/decision/usage.hpp"

namespace flopcast {
namespace {

std::string usd(double figure) { return show(Dollars(figure)); }
std::string plain(double figure) { return fmt::format("{:g}", figure); }

std::string counted(double count, std::string_view noun) {
  return fmt::format("{:g} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string at(const Supply& supply) {
  return supply.owned() ? "of your own" : "at " + supply.offer.provider;
}

std::string condition(const Problem& problem, const BreakEven& even) {
  const char* moves = even.at < even.now ? "falls" : "rises";
  const auto supply = [&]() -> const Supply& { return problem.supplies[even.supply]; };
  switch (even.kind) {
    case BreakEven::Kind::rental_price:
      return fmt::format("{} {} {} to {}/h ({}, now {})", supply().chip->id, at(supply()), moves,
                         usd(even.at), name(even.term), usd(even.now));
    case BreakEven::Kind::purchase_price:
      return fmt::format("the purchase price of {} {} to {} (now {})", supply().chip->id, moves,
                         usd(even.at), usd(even.now));
    case BreakEven::Kind::api_price:
      return fmt::format("the API's prices {} {}, to {} a million output tokens",
                         even.at < even.now ? "fall" : "rise",
                         show_percent(std::abs(even.at / even.now - 1)), usd(even.at));
    case BreakEven::Kind::traffic:
      return fmt::format("traffic {} to {} requests a second (now {})", moves, show_figure(even.at),
                         show_figure(even.now));
    case BreakEven::Kind::runs:
      return fmt::format("the number of runs {} to {:.0f} (now {:.0f})", moves, even.at, even.now);
    case BreakEven::Kind::effort: break;
  }
  return fmt::format("the effort of moving {} to {} engineer-weeks (assumed {})", moves,
                     show_figure(even.at), plain(even.now));
}

std::string payback_of(const Decision& decision) {
  const CostedOption &winner = decision.ranking.winner(), &baseline = decision.baseline();
  if (&winner == &baseline) return winner.as_today ? "That is what you use today." : "";
  std::string text = fmt::format(
      "It saves {} against {}", show(baseline.cost.value - winner.cost.value),
      baseline.as_today ? "staying as today" : fmt::format("\"{}\"", baseline.strategy.name));
  if (baseline.cost.value < winner.cost.value) return "";
  if (const auto month = payback_month(winner.bill, baseline.bill)) {
    text += fmt::format(", and its outlay is paid back in month {}", *month);
  }
  return text + '.';
}

std::string chance(double probability) {
  if (probability > 0.99) return "over 99%";
  return probability < 0.01 ? "under 1%" : fmt::format("{:.0f}%", 100 * probability);
}

std::string unbacked_chips(const Problem& problem, const CostedOption& option) {
  std::vector<std::string> chips;
  for (const Placement& placement : option.placements) {
    if (is_backed(problem, placement)) continue;
    const std::string one = fmt::format("{} on {}", sizing_of(problem, placement).stack,
                                        supply_of(problem, placement)->chip->id);
    if (std::ranges::count(chips, one) == 0) chips.push_back(one);
  }
  return join(chips, " or ");
}

std::string certainty_of(const Decision& decision) {
  constexpr double convincing = 0.7;
  const Ranking& ranking = decision.ranking;
  const CostedOption &winner = ranking.winner(), &cheapest = ranking.options.front();
  if (&winner != &cheapest) {
    return fmt::format(
        "\"{}\" is forecast to cost less, {}, and is {} likely to be the cheapest, but no "
        "published run backs {}: measure that before you choose.",
        cheapest.strategy.name, show(cheapest.cost.value), chance(cheapest.probability),
        unbacked_chips(decision.problem, cheapest));
  }
  std::string text;
  if (ranking.options.size() > 1) {
    text = fmt::format("It is {} likely to be the cheapest.", chance(winner.probability));
  }
  if (!winner.backed) {
    return text + fmt::format(" No published run backs {}: measure it before you commit.",
                              unbacked_chips(decision.problem, winner));
  }
  if (ranking.options.size() == 1 || winner.probability >= convincing) return text;
  const CostedOption& rival = *std::ranges::max_element(
      ranking.options.begin() + 1, ranking.options.end(), {}, &CostedOption::probability);
  return text + fmt::format(" To settle it against \"{}\" ({}), time a short run of each plan{}.",
                            rival.strategy.name, chance(rival.probability),
                            rival.bill.migration.weeks() != winner.bill.migration.weeks()
                                ? " and check the effort of moving"
                                : "");
}

// A price list says nothing of how many chips a provider can spare.
std::string capacity_doubt(const Decision& decision) {
  constexpr Count usually_there = 256;
  const CostedOption& winner = decision.ranking.winner();
  for (const Fleet& fleet : winner.bill.fleets) {
    const Supply& supply = decision.problem.supplies[fleet.supply];
    const auto stays = [&](const Placement& one) {
      return supply_of(decision.problem, one) == &supply;
    };
    if (std::ranges::none_of(winner.placements, stays) || fleet.peak_chips <= usually_there ||
        fleet.hourly_time == Seconds{} ||
        std::ranges::count(decision.problem.scenario.quotas, supply.chip, &Quota::chip) > 0) {
      continue;
    }
    return fmt::format("Check that {} can give you {} {} at once; a [[quota]] sets a limit.",
                       supply.offer.provider, show_count(fleet.peak_chips), supply.chip->id);
  }
  return "";
}

std::string migration_basis(const Decision& decision) {
  const Team& team = decision.problem.scenario.team;
  std::vector<std::string> tasks;
  for (const auto& [what, weeks] : decision.ranking.winner().bill.migration.tasks) {
    tasks.push_back(fmt::format("{} ({})", what, plain(weeks)));
  }
  return fmt::format(
      "Migration is assumed, not measured: {} at {} a year{}. Change it under "
      "[migration]; the ranges allow it to be off {} times either way.",
      counted(team.engineers, "engineer"), usd(team.usd_per_engineer_year),
      tasks.empty() ? "" : ", and in engineer-weeks: " + join(tasks), plain(effort_error));
}

std::string price_basis(const Decision& decision) {
  std::vector<std::string> dates, terms;
  for (const CostedOption& option : decision.ranking.options) {
    for (const Fleet& fleet : option.bill.fleets) {
      const std::string& date = decision.problem.supplies[fleet.supply].offer.date;
      if (!date.empty()) dates.push_back(date);
    }
  }
  for (const Term term : decision.problem.scenario.constraints.terms)
    terms.emplace_back(name(term));
  std::string text = fmt::format(
      "Terms allowed: {}. A commitment is paid to its end, even past the horizon. Prices stay as "
      "they are, and capacity is there when it is asked for: the ranges cover only the forecasts "
      "and the effort of moving.",
      join(terms));
  if (dates.empty()) return text;
  return text + fmt::format(" The oldest price is from {}; give your quotes with --prices.",
                            std::ranges::min(dates));
}

std::string workload_basis(const Workload& workload) {
  if (const Service* service = workload.service()) {
    const Traffic& traffic = service->traffic;
    return fmt::format(
        "{}: {}, {} requests a second{}, {:.3g} times that at the peak; {}, with {} headroom.",
        workload.name, workload.model->name, show_figure(traffic.mean.value()),
        traffic.monthly_growth == 0
            ? ""
            : fmt::format(" changing {:+.3g}% a month", 100 * traffic.monthly_growth),
        traffic.peak_to_mean(),
        service->policy.autoscale ? "replicas follow by the hour" : "the peak is held all day",
        show_percent(service->policy.headroom));
  }
  const Runs& runs = *workload.runs();
  return fmt::format("{}: {}, {} of {} tokens, each within {}; {} {} steps of {} x {} tokens.",
                     workload.name, workload.model->name,
                     counted(static_cast<double>(runs.count), "run"),
                     show_short(static_cast<double>(runs.tokens)), show(runs.deadline),
                     name(runs.method), name(workload.precision.value_or(Format::bf16)),
                     show_count(runs.global_batch), show_count(runs.sequence_length));
}

}  // namespace

ItemName name_of(Item item) {
  constexpr std::array<ItemName, item_count> names{{
      {"on_demand", "Rental, on demand"},
      {"spot", "Rental, spot"},
      {"flex", "Rental, flex"},
      {"one_year", "New 1-year commitments"},
      {"three_year", "New 3-year commitments"},
      {"commitments_held", "Commitments already held"},
      {"api", "Hosted API"},
      {"depreciation", "Depreciation"},
      {"cost_of_capital", "Cost of capital"},
      {"upkeep", "Space and upkeep"},
      {"power", "Power"},
      {"cooling", "Cooling"},
      {"storage", "Storage"},
      {"egress", "Egress"},
      {"migration", "Migration (assumed)"},
      {"second_vendor", "Second vendor (assumed)"},
  }};
  return names[static_cast<std::size_t>(item)];
}

std::string_view name(BreakEven::Kind kind) {
  constexpr std::array names{"usd_per_chip_hour",   "purchase_usd", "api_usd_per_million_output",
                             "requests_per_second", "runs",         "engineer_weeks"};
  return names[static_cast<std::size_t>(kind)];
}

std::string span_of(const Scenario& scenario) {
  return scenario.horizon < 2 * unit::month
             ? counted(std::round(scenario.horizon / unit::day), "day")
             : fmt::format("{:.3g} months", scenario.horizon / unit::month);
}

std::string place_of(const Supply& supply) {
  if (supply.owned()) return "owned";
  return std::string(trim(supply.offer.provider + " " + supply.offer.region));
}

Count most_chips(const Problem& problem, const Placement& placement) {
  Count most = sizing_of(problem, placement).chips;
  if (supply_of(problem, placement) == nullptr) return 0;
  for (const Hourly<Count>& day : usage_of(problem, placement).replica_chips) {
    most = std::max(most, std::ranges::max(day));
  }
  return most;
}

std::string summary_of(const Problem& problem, const CostedOption& option) {
  std::vector<std::string> parts;
  for (const Placement& placement : option.placements) {
    const Workload& workload = problem.scenario.workloads[placement.workload];
    const Supply* supply = supply_of(problem, placement);
    parts.push_back(supply == nullptr ? workload.name + " on the API"
                                      : fmt::format("{} on {}{} {} {}", workload.name,
                                                    workload.service() != nullptr ? "up to " : "",
                                                    show_count(most_chips(problem, placement)),
                                                    supply->chip->id, at(*supply)));
  }
  const Count moved = option.bill.moved_in_month;
  return join(parts, "; ") + (moved > 0 ? fmt::format(", moving in month {}", moved + 1) : "");
}

std::string terms_of(const Problem& problem, const Fleet& fleet) {
  const Supply& supply = problem.supplies[fleet.supply];
  const auto hourly = [&](Term term) { return show(*supply.price(term) * unit::hour); };
  std::vector<std::string> parts;
  for (const Holding& held : supply.holdings) {
    if (fleet.term != Term::on_demand) break;
    parts.push_back(
        fmt::format("{} already {}", show_count(held.chips), supply.owned() ? "owned" : "held"));
  }
  if (fleet.chips_bought > 0) {
    parts.push_back(
        fmt::format("buy {} at {}", show_count(fleet.chips_bought), show(*supply.purchase_price)));
  }
  for (const Reservation& one : fleet.reservations) {
    parts.push_back(fmt::format("commit to {} from month {} ({}, {}/h)", show_count(one.chips),
                                one.first_month + 1, name(one.term), hourly(one.term)));
  }
  if (fleet.hourly_time > Seconds{}) {
    parts.push_back(fmt::format("{} chip-hours {} at {}",
                                show_figure(fleet.hourly_time / unit::hour), name(fleet.term),
                                hourly(fleet.term)));
  }
  return join(parts, "; ");
}

std::string verdict_of(const Decision& decision) {
  const CostedOption& winner = decision.ranking.winner();
  std::vector<std::string> sentences{
      fmt::format("{}: {} over {} ({}), with {}.", winner.strategy.name, show(winner.cost.value),
                  span_of(decision.problem.scenario), show_range(winner.cost),
                  summary_of(decision.problem, winner)),
      payback_of(decision), std::string(trim(certainty_of(decision))), capacity_doubt(decision)};
  std::erase(sentences, "");
  return join(sentences, " ");
}

std::vector<std::string> flips_of(const Decision& decision) {
  const Ranking& ranking = decision.ranking;
  std::vector<std::string> lines;
  for (const Rivalry& rivalry : decision.flips.rivalries) {
    const CostedOption& rival = ranking.options[rivalry.rival];
    std::vector<std::string> conditions;
    for (const BreakEven& even : rivalry.break_evens) {
      conditions.push_back(condition(decision.problem, even));
    }
    std::string line =
        conditions.empty()
            ? fmt::format("\"{}\" overtakes this plan at no single price, volume or effort tried.",
                          rival.strategy.name)
            : fmt::format("\"{}\" overtakes this plan if {}.", rival.strategy.name,
                          join(conditions, "; or if "));
    if (const auto month = payback_month(rival.bill, ranking.winner().bill);
        month > decision.problem.scenario.months()) {
      line += fmt::format(" At the same work, its outlay would be paid back in month {}.", *month);
    }
    lines.push_back(std::move(line));
  }
  for (const Variant& relaxed : decision.relaxations) {
    lines.push_back(fmt::format("With {}, \"{}\" costs {}: {}.", relaxed.name,
                                relaxed.ranking.winner().strategy.name, show(relaxed.total()),
                                summary_of(relaxed.problem, relaxed.ranking.winner())));
  }
  return lines;
}

std::vector<std::string> assumptions_of(const Decision& decision) {
  const Scenario& scenario = decision.problem.scenario;
  std::vector<std::string> lines;
  for (const Workload& workload : scenario.workloads) {
    lines.push_back(workload_basis(workload));
    if (workload.runs() != nullptr && workload.runs()->rollouts) {
      lines.back() +=
          " Rollouts and updates take turns on the same chips. No published run backs the whole "
          "loop, and reward models are left out.";
    }
    for (const std::string& note : workload.model->notes) {
      if (std::ranges::count(lines, note) == 0) lines.push_back(note);
    }
  }
  lines.push_back(migration_basis(decision));
  lines.push_back(price_basis(decision));
  if (scenario.constraints.premises != Premises::cloud) {
    const Ownership& own = scenario.ownership;
    lines.push_back(fmt::format(
        "Owned chips lose their value over {:.3g} years, and what is left at the horizon is not "
        "charged. Capital costs {} a year, upkeep {} of the price, and power {} a kWh at a PUE of "
        "{}.",
        own.lifetime / unit::year, show_percent(own.cost_of_capital), show_percent(own.upkeep),
        usd(own.usd_per_kwh), plain(own.pue)));
  }
  for (const Term term : {Term::spot, Term::flex, Term::on_demand}) {
    if (term != Term::on_demand && !scenario.constraints.allows(term)) continue;
    lines.push_back(failure_basis(term, scenario.reliability));
    break;
  }
  lines.emplace_back(
      "Energy is at the meter, with hosts and each site's cooling; carbon is that of the region's "
      "grid, and unknown where the price list names no region. Neither decides the verdict.");
  return lines;
}

}  // namespace flopcast
