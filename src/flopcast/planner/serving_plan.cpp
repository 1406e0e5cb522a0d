#include "flopcast/planner/serving_plan.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/core/work_loop.hpp"
#include "flopcast/economics/billing.hpp"
#include "flopcast/economics/energy.hpp"
#include "flopcast/planner/serving_explanation.hpp"
#include "flopcast/planner/serving_search.hpp"

namespace flopcast {
namespace {

double real(Count count) { return static_cast<double>(count); }

struct Deployment {
  Offer offer;
  std::vector<ReplicaFleet> fleets;  // One, or the prefill pool and the decode pool.
  double cost = HUGE_VAL;            // In proportion to the cost of a token.
};

struct ChipAnswer {
  std::optional<ServingPlan> anywhere, at_google;
  std::string why_none;
};

// The engines to try, in turn until some find a plan. One that has been measured on the chip goes
// before one that has not, so that a guess does not displace it.
std::vector<Engines> engines_for(const ServingRequest& request, const Chip& chip,
                                 const Calibration& calibration) {
  std::vector<Engines> rounds(2);
  for (const auto& engine : request.engines.empty() ? builtin_engines() : request.engines) {
    if (!engine->runs_on(chip) || (request.engines.empty() && !engine->planned)) continue;
    const Replica replica{.chip = &chip, .engine = engine};
    const bool measured = serving_confidence(request, replica, calibration).speed.measurements > 0;
    rounds[measured ? 0 : 1].push_back(engine);
  }
  std::erase_if(rounds, [](const Engines& engines) { return engines.empty(); });
  return rounds;
}

double price_of(const Offer& offer) { return priced(offer) ? offer.price.value() : 1; }

// The pools are independent: TTFT is the prefill pool's, and TPOT the decode pool's.
Deployment deploy(ServingSearch& search, const Offer& offer, bool in_pools,
                  std::optional<Count> chips, double ceiling) {
  const double most = ceiling / price_of(offer);
  if (!in_pools) {
    const auto fleet = search.best(offer, Pool::both, chips, most);
    return fleet ? Deployment{offer, {*fleet}, price_of(offer) * fleet->chips_per_speed}
                 : Deployment{};
  }
  const auto prefill = search.best(offer, Pool::prefill, std::nullopt, chips ? real(*chips) : most);
  if (!prefill) return {};
  if (chips) *chips -= prefill->chips;
  const auto decode = search.best(offer, Pool::decode, chips, most - real(prefill->chips));
  if (!decode) return {};
  return {offer, {*prefill, *decode}, price_of(offer) * real(prefill->chips + decode->chips)};
}

// Its slow end comes from a slower simulation, since queues make more of a slow step.
Ranged<Seconds> latency_range(Seconds usual, Seconds slow, const Confidence& confidence) {
  return {usual, confidence.range(usual).low, std::max(usual, slow)};
}

void add_pool(ServingPlan& plan, const ReplicaFleet& fleet, const ServingRequest& request,
              Count longest) {
  ReplicaTrial& trial = *fleet.trial;
  const Server& server = trial.server();
  const Replica& replica = server.replica();
  const ServingConfidence& confidence = trial.confidence();
  const Outcome usual = trial.outcome(fleet.replicas);
  const Outcome slow = trial.outcome(fleet.replicas, true);
  PoolPlan& pool = plan.pools.emplace_back(
      PoolPlan{.replica = replica,
               .replicas = fleet.replicas,
               .chips = fleet.chips,
               .memory = server.memory(),
               .outcome = usual,
               .capacity = real(fleet.replicas) * trial.capacity(fleet.replicas),
               .launch = launch_command(request.model, replica, longest)});
  if (request.explain) pool.steps = step_breakdowns(server, trial.load(), usual.mean_batch);
  plan.chips += fleet.chips;
  plan.overloaded = plan.overloaded || trial.overloaded(fleet.replicas);
  plan.confidence = confidence.speed;
  if (replica.pool == Pool::prefill)
    plan.cache_transfer = server.cache_transfer(request.load.input.mean);
  if (replica.pool != Pool::decode) {
    plan.ttfts = usual.ttft;
    plan.ttft = latency_range(usual.ttft.at_percentile,
                              trial.ttft_margin() * slow.ttft.at_percentile, confidence.ttft);
  }
  if (replica.pool == Pool::prefill) return;
  plan.tpots = usual.tpot;
  plan.tpot = latency_range(usual.tpot.at_percentile, slow.tpot.at_percentile, confidence.tpot);
  const bool paced = is_open(request.load) && !plan.overloaded;
  const Confidence speed = paced ? Confidence{} : confidence.speed;
  plan.output_tokens_per_s = speed.range(usual.output_tokens_per_s);
  plan.duration = speed.range(usual.duration);
  plan.unbacked = confidence.unbacked;
  if (request.explain && replica.pool == Pool::both)
    plan.curve = cost_curve(server, trial.load(), plan.offer);
}

void add_costs(ServingPlan& plan, const Load& load, const Confidence& power) {
  const bool job = load.kind == LoadKind::offline || load.kind == LoadKind::batch;
  const Seconds held = job ? plan.duration.value : unit::month;
  const double tokens = plan.output_tokens_per_s.value * held.value();
  plan.rent = real(plan.chips) * plan.offer.price;
  const Dollars cost = job ? rental_cost(plan.offer, plan.chips, held) : plan.rent * held;
  // For steady traffic the rent is certain, and the range is that of the chips really needed.
  plan.cost = plan.confidence.range(cost);
  plan.per_million_tokens = plan.confidence.range(cost * 1e6 / tokens);
  for (const PoolPlan& pool : plan.pools)
    plan.chip_power += ratio(pool.chips, plan.chips) * pool.outcome.power;
  if (!has_power_figure(*plan.chip)) return;
  const auto at_meter = [&](Watts each) {
    return meter_energy(*plan.chip, plan.chips, held, real(plan.chips) * each * held);
  };
  const Ranged<Joules> energy = at_meter(plan.chip_power);
  const Ranged<Watts> chip = power.range(plan.chip_power);
  const auto combined = [&](Joules host_end, Joules chip_end) {
    return std::exp(std::hypot(std::log(host_end / energy.value), std::log(chip_end / energy.value),
                               plan.confidence.log_spread));
  };
  plan.energy_per_token = {
      energy.value / tokens, energy.value / tokens / combined(energy.low, at_meter(chip.low).value),
      energy.value / tokens * combined(energy.high, at_meter(chip.high).value)};
}

ServingPlan plan_of(const Deployment& deployment, const Chip& chip, const ServingRequest& request,
                    Count longest) {
  const Load& load = request.load;
  ServingPlan plan{.chip = &chip, .offer = deployment.offer};
  for (const ReplicaFleet& fleet : deployment.fleets) add_pool(plan, fleet, request, longest);
  add_costs(plan, load, deployment.fleets.back().trial->confidence().power);
  if (plan.overloaded) {
    plan.ttft = plan.tpot = {};
    plan.ttfts = plan.tpots = {};
  }
  plan.requests = load.kind == LoadKind::batch ? load.concurrency : load.requests;
  if (load.trace) {
    plan.rejected_requests = std::ranges::count_if(
        load.trace->requests, [&](const Request& one) { return one.input + one.output > longest; });
  }
  const Precision& precision = plan.pools.front().replica.precision;
  if (bits(precision.expert_weights) < 16 && !chip.has(precision.expert_weights) &&
      precision.expert_weights != Format::int4) {
    plan.notes.push_back(fmt::format("{} weights are widened to {} as they are read",
                                     name(precision.expert_weights),
                                     name(precision.expert_activations)));
  }
  return plan;
}

// Fixed chips with no limit to hold are shown as they are, if they keep up or replay a trace.
Deployment as_it_is(const ServingSearch& search, const Offer& offer,
                    const ServingRequest& request) {
  const auto& fleet = search.nearest_miss();
  const ServingLimits& limits = request.limits;
  if (!fleet || limits.ttft || limits.tpot || limits.deadline) return {};
  if (!request.load.trace && fleet->trial->overloaded(fleet->replicas)) return {};
  return {offer, {*fleet}, price_of(offer)};
}

ChipAnswer plan_chip(const ServingRequest& request, const Candidate& candidate,
                     const Calibration& calibration, const LoadFacts& facts) {
  const Chip& chip = *candidate.chip;
  if (candidate.offers.empty() && !candidate.named) return {.why_none = candidate.why_unpriced};
  const std::vector<Offer> offers =
      candidate.offers.empty() ? std::vector{unpriced_offer(chip)} : candidate.offers;
  ChipAnswer answer;
  for (Engines& engines : engines_for(request, chip, calibration)) {
    const bool in_pools = request.disaggregate || engines.front()->disaggregated;
    const auto networked = [](const Offer& offer) { return offer.scale_out > Bandwidth{}; };
    if (in_pools && std::ranges::none_of(offers, networked))
      return {.why_none = "no offer has a network to move the cache over"};
    ServingSearch search(request, chip, std::move(engines), calibration, facts);
    Deployment best, at_google;
    for (const Offer& offer : offers) {
      if (in_pools && !networked(offer)) continue;
      const bool google = offer.provider == google_cloud;
      Deployment found = deploy(search, offer, in_pools, candidate.chip_count,
                                google ? at_google.cost : best.cost);
      if (found.fleets.empty() && best.fleets.empty() && !in_pools)
        found = as_it_is(search, offer, request);
      if (google && found.cost < at_google.cost) at_google = found;
      if (found.cost < best.cost) best = found;
    }
    if (best.fleets.empty()) {
      if (answer.why_none.empty()) answer.why_none = search.why_none();
      continue;
    }
    answer.anywhere = plan_of(best, chip, request, facts.longest);
    if (at_google.fleets.empty()) return answer;
    answer.at_google = at_google.cost == best.cost
                           ? *answer.anywhere
                           : plan_of(at_google, chip, request, facts.longest);
    answer.at_google->offer = at_google.offer;
    return answer;
  }
  if (answer.why_none.empty()) answer.why_none = "none of the engines runs on it";
  return answer;
}

Contender contender_of(const ServingPlan& plan) {
  return {plan.chip, plan.engine().name, plan.offer, plan.per_million_tokens,
          plan.confidence.measurements > 0};
}

// Why no chip could serve the load, or nothing.
std::string beyond_the_model(const ServingRequest& request, Count longest) {
  const Load& load = request.load;
  const Count limit = request.model.context_limit;
  const double length = load.input.mean + load.output.mean;
  if (limit == 0 || (load.trace ? longest > 1 : length <= real(limit))) return "";
  return fmt::format("requests of {} tokens are rejected: the model's context limit is {}",
                     show_count(std::llround(length)), show_count(limit));
}

}  // namespace

ServingResult plan_serving(const ServingRequest& request, const Catalog& catalog) {
  const auto in_pools = [](const auto& engine) { return engine->disaggregated; };
  const bool pools = request.disaggregate || std::ranges::any_of(request.engines, in_pools);
  if (pools && request.load.output.mean <= 1)
    refuse("answers of one token leave a decode pool nothing to do; use one pool");
  if (pools && !is_open(request.load)) {
    refuse(
        "separate prefill and decode pools are sized for arriving traffic; give --rate or --trace");
  }
  const std::vector<Candidate> chips = candidates(catalog, request.market);
  const LoadFacts facts = facts_of(request);
  const std::string impossible = beyond_the_model(request, facts.longest);
  std::vector<ChipAnswer> answers(chips.size(), {.why_none = impossible});
  std::atomic<Count> done = 0;
  parallel_for(impossible.empty() ? chips.size() : 0, [&](std::size_t i) {
    answers[i] = plan_chip(request, chips[i], catalog.calibration, facts);
    report_progress("Planning", ratio(++done, std::ssize(chips)));
  });

  ServingResult result;
  std::vector<Contender> contenders, at_google;
  for (std::size_t i = 0; i < chips.size(); ++i) {
    ChipAnswer& answer = answers[i];
    if (answer.at_google && !answer.at_google->overloaded)
      at_google.push_back(contender_of(*answer.at_google));
    if (answer.anywhere) {
      result.plans.push_back(std::move(*answer.anywhere));
    } else {
      result.rejected.push_back({chips[i].chip->id, answer.why_none});
    }
  }
  std::ranges::stable_sort(result.plans, {}, [](const ServingPlan& plan) {
    return std::tuple(plan.overloaded, !priced(plan.offer), plan.per_million_tokens.value,
                      real(plan.chips) / plan.output_tokens_per_s.value);
  });
  for (const ServingPlan& plan : result.plans) {
    if (priced(plan.offer) && !plan.overloaded) contenders.push_back(contender_of(plan));
  }
  if (!contenders.empty()) result.verdict = judge(std::move(contenders), at_google);
  return result;
}

std::vector<ReplicaChoice> replica_choices(const ServingRequest& request, const Chip& chip,
                                           const Offer& offer, const Calibration& calibration) {
  constexpr double fleet = 40;  // Replicas: enough that their count measures the rate of one.
  constexpr std::size_t most_sizes = 3;
  const LoadFacts facts = facts_of(request);
  std::vector<ReplicaChoice> choices;
  if (!beyond_the_model(request, facts.longest).empty()) return choices;
  for (const Engines& engines : engines_for(request, chip, calibration)) {
    ServingSearch search(request, chip, engines, calibration, facts);
    for (const Count devices : search.sizes()) {
      const auto group = rental_group(chip, offer, devices);
      if (!group || choices.size() == most_sizes) continue;
      const ReplicaTrial* best = nullptr;
      const auto promise = [](const ReplicaTrial* trial) {
        return trial != nullptr && trial->screened() ? trial->screened()->rate / trial->slowdown()
                                                     : Hertz{};
      };
      for (const ReplicaTrial& trial : search.trials(offer, Pool::both, devices)) {
        if (promise(&trial) > promise(best)) best = &trial;
      }
      if (best == nullptr) continue;
      ServingRequest steady = request;
      steady.load = {.input = request.load.input,
                     .output = request.load.output,
                     .rate = fleet * promise(best),
                     .shared_prefix = request.load.shared_prefix,
                     .seed = request.load.seed};
      ReplicaTrial trial(steady, best->server(), best->confidence(), facts);
      const auto replicas =
          fewest_that_hold(std::llround(trial.fewest_replicas()), std::llround(8 * fleet),
                           [&](Count count) { return trial.judge(count).miss == Miss::none; });
      if (!replicas) continue;
      const Outcome outcome = trial.outcome(*replicas);
      choices.push_back({trial.server().replica(), group->chips, group->replicas,
                         steady.load.rate / real(*replicas), trial.capacity(*replicas),
                         outcome.ttft.at_percentile, outcome.tpot.at_percentile, outcome.power,
                         trial.server().fit().idle_power() * real(chip.devices),
                         trial.confidence().speed});
    }
    if (!choices.empty()) break;
  }
  return choices;
}

}  // namespace flopcast
