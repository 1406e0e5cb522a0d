#include "flopcast/report/decision_data.hpp"

#include "flopcast/decision/usage.hpp"
#include "flopcast/report/decision_words.hpp"
#include "flopcast/report/verdict_report.hpp"

namespace flopcast {
namespace {

Value workload_data(const Problem& problem, const Placement& placement) {
  const Workload& workload = problem.scenario.workloads[placement.workload];
  const Sizing& sizing = sizing_of(problem, placement);
  const Supply* supply = supply_of(problem, placement);
  Value data = Value::object({{"name", workload.name}, {"model", workload.model->name}});
  if (supply == nullptr) return data.set("chip", {}).set("provider", "api");
  data.set("chip", supply->chip->id).set("provider", supply->offer.provider);
  data.set("region", supply->offer.region).set("chips", most_chips(problem, placement));
  data.set("stack", sizing.stack).set("layout", sizing.layout).set("measured", sizing.measured);
  if (workload.service() != nullptr) {
    return data.set("chips_per_replica", sizing.chips)
        .set("requests_per_s_per_replica", sizing.capacity.value());
  }
  const Interruptions stops = interruptions_of(problem, placement);
  data.set("duration_s", duration_of(problem, placement).value());
  data.set("checkpoint_interval_s", stops.checkpoint_interval.value());
  data.set("checkpoint_share", stops.checkpoint_share)
      .set("lost_work_share", stops.lost_work_share);
  return data.set("restart_share", stops.restart_share);
}

Value fleet_data(const Problem& problem, const Fleet& fleet) {
  const Supply& supply = problem.supplies[fleet.supply];
  Value commitments = Value::array();
  for (const Reservation& one : fleet.reservations) {
    commitments.push(
        Value::object({{"term", name(one.term)},
                       {"from_month", one.first_month + 1},
                       {"chips", one.chips},
                       {"usd_per_chip_hour", *supply.price(one.term) / unit::usd_per_hour}}));
  }
  const auto& hourly = supply.price(fleet.term);
  return Value::object(
      {{"chip", supply.chip->id},
       {"provider", supply.offer.provider},
       {"region", supply.offer.region},
       {"instance", supply.offer.instance},
       {"price_date", supply.offer.date},
       {"peak_chips", fleet.peak_chips},
       {"chips_bought", fleet.chips_bought},
       {"commitments", commitments},
       {"hourly_term", name(fleet.term)},
       {"hourly_chip_hours", fleet.hourly_time / unit::hour},
       {"usd_per_chip_hour", hourly ? Value(*hourly / unit::usd_per_hour) : Value()},
       {"utilisation", fleet.utilisation},
       {"cost_usd", fleet.cost.value()}});
}

Value option_data(const Decision& decision, const CostedOption& option) {
  const Problem& problem = decision.problem;
  const Bill& bill = option.bill;
  Value data = Value::object({{"option", option.strategy.id},
                              {"name", option.strategy.name},
                              {"summary", summary_of(problem, option)}});
  add_ranged(data, "cost_usd", option.cost);
  data.set("probability_cheapest", option.probability).set("measured", option.backed);
  data.set("as_today", option.as_today).set("moves_in_month", bill.moved_in_month + 1);
  data.set("payback_month", payback_month(bill, decision.baseline().bill));
  Value items = Value::object();
  for (std::size_t i = 0; i < item_count; ++i) {
    items.append(name_of(static_cast<Item>(i)).key, bill.items[i].value());
  }
  data.set("items_usd", items).set("failures_usd", bill.failures.value());
  data.set("idle_usd", bill.idle.value()).set("purchases_usd", bill.purchases.value());
  add_ranged(data, "energy_kwh", bill.energy.value_or(Ranged<Joules>{}), unit::kWh);
  if (!bill.energy) data.set("energy_kwh", {}).set("energy_kwh_low", {}).set("energy_kwh_high", {});
  data.set("carbon_kg", bill.carbon_kg).set("migration_weeks", bill.migration.weeks());
  Value workloads = Value::array(), fleets = Value::array(), tasks = Value::array();
  Value monthly = Value::array();
  for (const Placement& one : option.placements) workloads.push(workload_data(problem, one));
  for (const Fleet& fleet : bill.fleets) fleets.push(fleet_data(problem, fleet));
  for (const auto& [what, weeks] : bill.migration.tasks) {
    tasks.push(Value::object({{"task", what}, {"engineer_weeks", weeks}}));
  }
  for (const Dollars cash : bill.monthly) monthly.push(cash.value());
  data.set("workloads", workloads).set("fleets", fleets).set("migration", tasks);
  return data.set("monthly_cash_usd", monthly);
}

Value break_even_data(const Decision& decision) {
  Value list = Value::array();
  for (const Rivalry& rivalry : decision.flips.rivalries) {
    for (const BreakEven& even : rivalry.break_evens) {
      Value one = Value::object({{"option", decision.ranking.options[rivalry.rival].strategy.id},
                                 {"figure", name(even.kind)},
                                 {"now", even.now},
                                 {"break_even", even.at}});
      if (even.kind <= BreakEven::Kind::purchase_price) {
        const Supply& supply = decision.problem.supplies[even.supply];
        one.set("chip", supply.chip->id).set("provider", supply.offer.provider);
      }
      if (even.kind == BreakEven::Kind::rental_price) one.set("term", name(even.term));
      list.push(std::move(one));
    }
  }
  return list;
}

Value variant_data(const std::vector<Variant>& variants) {
  Value list = Value::array();
  for (const Variant& variant : variants) {
    Value data = Value::object({{"name", variant.name}, {"option", {}}, {"cost_usd", {}}});
    if (!variant.ranking.options.empty()) {
      const CostedOption& best = variant.ranking.winner();
      data.set("option", best.strategy.id).set("summary", summary_of(variant.problem, best));
      add_ranged(data, "cost_usd",
                 Ranged{variant.total(), best.cost.low + variant.one_off,
                        best.cost.high + variant.one_off});
    }
    list.push(std::move(data));
  }
  return list;
}

}  // namespace

Value to_value(const Decision& decision) {
  Scenario scenario = decision.problem.scenario;
  Value options = Value::array(), ruled_out = Value::array(), rejected = Value::array();
  for (const CostedOption& option : decision.ranking.options) {
    options.push(option_data(decision, option));
  }
  for (const auto& [strategy, reason] : decision.ranking.ruled_out) {
    ruled_out.push(
        Value::object({{"option", strategy.id}, {"name", strategy.name}, {"reason", reason}}));
  }
  for (const Exclusion& one : decision.problem.exclusions) {
    rejected.push(Value::object({{"workload", one.workload},
                                 {"chip", one.chip->id},
                                 {"owned", one.venue == Venue::owned},
                                 {"reason", one.reason}}));
  }
  Value assumed = Value::object();
  for (const Assumption& one : assumptions(scenario)) {
    assumed.append(std::string(one.section).append(".").append(one.key), one.value());
  }
  return Value::object({{"verdict", verdict_of(decision)},
                        {"recommended", decision.ranking.winner().strategy.id},
                        {"scenario", scenario.name},
                        {"horizon_s", scenario.horizon.value()},
                        {"options", options},
                        {"ruled_out", ruled_out},
                        {"flips", flips_of(decision)},
                        {"break_evens", break_even_data(decision)},
                        {"relaxations", variant_data(decision.relaxations)},
                        {"what_ifs", variant_data(decision.what_ifs)},
                        {"rejected", rejected},
                        {"notes", assumptions_of(decision)},
                        {"assumptions", assumed}});
}

}  // namespace flopcast
