// For each chip, the cheapest deployment that carries a load within its limits, and the verdict.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flopcast/catalog/confidence.hpp"
#include "flopcast/planner/market.hpp"
#include "flopcast/planner/verdict.hpp"
#include "flopcast/serving/load.hpp"
#include "flopcast/serving/outcome.hpp"
#include "flopcast/serving/replica.hpp"

namespace flopcast {

// They hold at the slow end of the forecast's range.
struct ServingLimits {
  std::optional<Seconds> ttft, tpot;
  double percentile = 0.9;
  std::optional<Seconds> deadline;  // For an offline job or a batch.
};

// Settings that the user has fixed; the planner chooses the rest.
struct ServingChoices {
  std::optional<Count> tp, pp, dp, ep, step_tokens, sequences;
  std::optional<double> memory_fraction;
};

struct ServingRequest {
  Architecture model;
  // Steady traffic: {.kind = LoadKind::poisson, .input = {1000}, .output = {250}, .rate =
  // Hertz(50)} A job: {.kind = LoadKind::offline, .input = {1000}, .output = {250}, .requests =
  // 4096}
  Load load;
  ServingLimits limits;
  Market market;
  Quantisation quantisation;
  Engines engines;  // Empty: every current one.
  ServingChoices fixed;
  Speculation speculation;
  bool disaggregate = false;
  bool prefix_caching = true;
  bool explain = false;     // Fills `steps` and `curve`.
  bool exhaustive = false;  // Simulates every deployment, not only the screen's finalists.
};

// Where the time of one kind of step goes.
struct StepBreakdown {
  std::string title;
  std::vector<std::pair<std::string, Seconds>> parts;
};

// Replicas that do the same work. A deployment has one pool, or one for prefill and one for decode.
struct PoolPlan {
  Replica replica;
  Count replicas = 1, chips = 1;
  ServingMemory memory;
  Outcome outcome;  // Of one replica.
  Hertz capacity;   // Requests a second of the whole pool, flat out and without limits.
  std::string launch;
  std::vector<StepBreakdown> steps;
};

// One replica, kept busy by a fixed number of users.
struct CurvePoint {
  Count users = 0;
  double tokens_per_s_per_user = 0, tokens_per_s_per_chip = 0;
  Dollars per_million_tokens;
};

struct ServingPlan {
  const Chip* chip = nullptr;
  Offer offer;  // Without a price, every cost below is zero: see `priced`.
  Count chips = 0;
  std::vector<PoolPlan> pools;

  Count requests = 0, rejected_requests = 0;  // Of a trace, a job or a batch.
  bool overloaded = false;  // Only a trace on fixed chips is shown so; it has no latencies.
  Ranged<double> output_tokens_per_s;
  Ranged<Seconds> ttft, tpot;  // At the limits' percentile.
  Latencies ttfts, tpots;
  Seconds cache_transfer;    // Between the pools, for the mean prompt.
  Ranged<Seconds> duration;  // Of a trace, a job or a batch.

  DollarRate rent;                     // Of all the chips.
  Ranged<Dollars> per_million_tokens;  // Output tokens.
  Ranged<Dollars> cost;                // Of a job or a batch; otherwise of a month.
  Ranged<Joules> energy_per_token;     // At the meter; zero if the chip's power is unknown.
  Watts chip_power;

  Confidence confidence;              // Of its speed.
  std::vector<std::string> unbacked;  // Features that no measurement backs.
  std::vector<std::string> notes;
  std::vector<CurvePoint> curve;

  const Engine& engine() const { return *pools.front().replica.engine; }
};

struct ServingResult {
  std::vector<ServingPlan> plans;  // One a chip, cheapest first; unpriced chips come last.
  std::vector<Rejection> rejected;
  std::optional<Verdict> verdict;  // Its contenders are the priced plans, in order, costed per
                                   // million tokens. Empty if there is none.
};

// The catalogue must outlive the result. A load that no chip can carry gives no plans, not an
// error.
ServingResult plan_serving(const ServingRequest& request, const Catalog& catalog);

// A replica as a building block, for callers that size fleets themselves.
struct ReplicaChoice {
  Replica replica;
  Count group_chips = 1, group_replicas = 1;  // The least that can be rented, and what it holds.
  Hertz rate;          // The most Poisson traffic that one replica holds within the limits.
  Hertz capacity;      // Flat out, as forecast.
  Seconds ttft, tpot;  // At `rate` and the limits' percentile.
  Watts chip_power, idle_chip_power;
  Confidence confidence;
};

// The best replica of each of the few smallest sizes that hold the limits. Of the load, only the
// lengths are read.
std::vector<ReplicaChoice> replica_choices(const ServingRequest& request, const Chip& chip,
                                           const Offer& offer, const Calibration& calibration);

}  // namespace flopcast
