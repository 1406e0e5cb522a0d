// Training or serving a program as data-parallel replicas: each runs the program as it is, on its
// own batch. The input pipeline is taken to keep up.
#pragma once

#include "flopcast/planner/program_comparison.hpp"
#include "flopcast/planner/verdict.hpp"

namespace flopcast {

struct ProgramJob {
  bool trains = false;
  Count batch = 1;  // Samples in one call of the program.

  double samples = 1e6;               // To train on.
  std::optional<Count> global_batch;  // Absent, it grows with the replicas.
  Seconds deadline = 30 * unit::day;
  Count most_chips = chips_limit;

  std::optional<Hertz> rate;  // Samples to serve, arriving at random. Absent, it runs flat out.
  std::optional<Seconds> latency;
  double percentile = 0.9;
};

struct ProgramPlan {
  const Chip* chip = nullptr;
  std::string stack;
  Offer offer;
  Cluster cluster;
  Count replicas = 1;
  Confidence confidence;
  Bytes memory;  // Of one device.

  Ranged<Seconds> step_time;  // A call; in training, an optimizer step with its all-reduce.
  Hertz samples;              // Of all replicas, flat out.
  Ranged<Seconds> duration;   // Of the training run; in serving, a sample's latency.
  Ranged<Dollars> cost;       // Of the training run; in serving, of a thousand samples.
  std::optional<Ranged<Joules>> energy;  // At the meter, for the same.
};

struct ProgramAnswer {
  std::vector<ProgramPlan> plans;  // One a chip, cheapest first; unpriced ones last, by speed.
  std::vector<Rejection> rejected;
  std::size_t recommended = 0;
  std::optional<Verdict> verdict;
  Profile profile;  // Of one call on the recommended chip.
};

// The fewest chips that meet the job's limits at the slow end of the range are the cheapest.
ProgramAnswer plan_program(const Module& program, const ProgramJob& job, const Target& settings,
                           const Catalog& catalog, const Market& market);

// The time within which `percentile` of randomly arriving samples are answered by one replica that
// takes up to `batch` of them every `call`. Infinite where it cannot keep up.
Seconds queued_latency(Seconds call, Count batch, Hertz rate, double percentile);

}  // namespace flopcast
