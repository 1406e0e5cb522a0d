// One kind of replica put to the test: whether so many of it carry a load within the limits.
// A Poisson load is shared among them at random, a trace in turn, and clients and jobs evenly.
#pragma once

#include <map>

#include "flopcast/planner/serving_plan.hpp"
#include "flopcast/serving/screen.hpp"

namespace flopcast {

enum class Miss : std::uint8_t { none, overloaded, crowded, ttft, tpot, deadline };

struct Judgement {
  Miss miss = Miss::none;
  double output_tokens_per_s = 0;  // Of all the replicas, as forecast.
};

// The error of each figure on a replica, with that of the features which no measurement backs.
struct ServingConfidence {
  Confidence speed, ttft, tpot, power;
  std::vector<std::string> unbacked;
};

ServingConfidence serving_confidence(const ServingRequest& request, const Replica& replica,
                                     const Calibration& calibration);

// What every trial needs to know about a load, worked out once.
struct LoadFacts {
  Count longest = 1;      // Request that a deployment must hold.
  double long_input = 1;  // At the limits' percentile, less what a large prefix cache holds of it.
  Count cached = 0;       // The mean of what that cache holds.
};

LoadFacts facts_of(const ServingRequest& request);

// Its requests come at a rate of their own, whatever the deployment's speed.
inline bool is_open(const Load& load) {
  return load.kind == LoadKind::poisson || load.kind == LoadKind::trace;
}

class ReplicaTrial {
 public:
  // The request must outlive it.
  ReplicaTrial(const ServingRequest& request, Server server, ServingConfidence confidence,
               const LoadFacts& facts);

  const Server& server() const { return server_; }
  const ServingConfidence& confidence() const { return confidence_; }
  const Load& load() const { return load_; }  // With the prefix that this engine really shares.

  // By formula, at the slow end: its busiest state within the limits, if any is.
  const std::optional<Steady>& screened() const { return screened_; }
  // What one of the longer requests would take with the engine to itself, at the slow end.
  const Steady& alone() const { return alone_; }
  // By formula and generously: no fewer replicas will do, and these make no more tokens a second.
  double fewest_replicas() const;
  double promised_tokens_per_s(Count replicas) const;

  // By simulation at the slow end. A limit holds only if it does with 95% confidence.
  const Judgement& judge(Count replicas);
  // Whether it still holds in the longer run that is reported. If not, that is now its judgement.
  bool confirm(Count replicas);

  // By simulation as forecast, or at the slow end. Its duration and tokens are the whole load's.
  const Outcome& outcome(Count replicas, bool slow = false);

  // Requests a second of one replica that always has a queue.
  Hertz capacity(Count replicas);
  bool overloaded(Count replicas, double slowdown = 1);

  double slowdown() const;     // Of every step, at the slow end.
  double ttft_margin() const;  // What the slow end of TTFT lies beyond even that.

 private:
  enum class RunLength : std::uint8_t { pilot, usual, longer };
  struct Sample {
    std::vector<Request> requests;
    Count clients = 0;
    std::size_t first = 0, last = 0;  // Those outside fill and drain the engine.
  };

  double resident() const;  // The most requests that it decodes at once.
  Count own_requests(Count replicas) const;
  std::vector<Request> drawn(Count count, Count replicas) const;
  std::vector<Request> traced(Count replicas, Count shares, bool whole = true) const;
  Sample sample(Count replicas, RunLength length) const;
  std::optional<Miss> latency_miss(Count replicas, RunLength length) const;
  Judgement try_out(Count replicas);
  Outcome measure(Count replicas, bool slow);

  const ServingRequest* request_;
  Server server_;
  ServingConfidence confidence_;
  Load load_;
  Count longest_;
  Steady alone_;
  std::optional<Steady> screened_;
  std::optional<Hertz> capacity_;
  std::map<Count, Judgement> judged_;
  std::map<std::pair<Count, bool>, Outcome> outcomes_;
};

}  // namespace flopcast
