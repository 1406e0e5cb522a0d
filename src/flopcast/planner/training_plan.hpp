// Which chip, how many and what layout trains a model best: the
// same job on every chip, each on its own best stack, offer, count and layout.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flopcast/catalog/confidence.hpp"
#include "flopcast/economics/failures.hpp"
#include "flopcast/planner/market.hpp"
#include "flopcast/planner/verdict.hpp"
#include "flopcast/training/search.hpp"

namespace flopcast {

// Assumed: getting the machines and starting the job, and reading a model that is fine-tuned.
inline constexpr Seconds provisioning_time = 5 * unit::minute;
inline constexpr Bandwidth weight_loading = 1 * unit::GB_per_s;
inline constexpr double start_up_doubt = 2;  // It may take this many times as long, or as short.

struct TrainingRequest {
  training::Job job;
  Count tokens = 1;
  bool fine_tunes = false;  // It starts by reading the weights.
  // Both hold at the slow end of the range. With a budget the quickest plan is best, and without
  // one the cheapest.
  std::optional<Seconds> deadline;
  std::optional<Dollars> budget;
  Count most_chips = chips_limit;
  std::string framework;  // "jax" or "pytorch"; empty for either.
  std::string stack;      // Empty for any.
  training::Pins pins;
  Reliability reliability;
};

// About 4M tokens a step in sequences of 8,192, or of the model's limit. Fine-tuning takes 64
// sequences of 2,048. The model must outlive the job.
training::Job usual_job(const Architecture& model, bool fine_tunes,
                        std::optional<Count> sequence_length = {});

struct TrainingPlan {
  const Chip* chip = nullptr;
  Offer offer;  // `priced(offer)` is false for a chip without a price, whose cost is then zero.
  Cluster cluster;
  training::Software software;
  Format precision = Format::bf16;  // Wider than asked, where the chip lacks that.
  training::Layout layout;
  training::Step step;
  training::Memory memory;
  Confidence confidence;

  Count steps = 0;  // Without failures or start-up, the job takes steps x step_time.
  Seconds start_up;
  Bytes checkpoint;
  Interruptions interruptions;
  Ranged<Seconds> step_time, duration;
  Ranged<Dollars> cost;
  std::optional<Ranged<Joules>> energy;  // At the meter; unknown without a power figure.
  double utilisation = 0;                // Useful FLOPs in a step, over the peak in `precision`.
};

struct TrainingAnswer {
  std::vector<TrainingPlan> plans;  // One a chip, cheapest first; unpriced ones last, by speed.
  std::vector<Rejection> rejected;
  std::size_t recommended = 0;
  std::optional<Verdict> verdict;  // Among the priced plans, in their order. None with a budget.
};

// Throws NoAnswer, with the nearest miss, when no chip meets the request.
TrainingAnswer plan_training(const Catalog& catalog, const Market& market,
                             const TrainingRequest& request);

// One chip's best plan on the candidate's offers. Throws NoAnswer with the reason.
TrainingPlan plan_training_on(const Calibration& calibration, const Candidate& candidate,
                              const TrainingRequest& request);

// The quickest plan at each count that can be rented on the offer and meets the request's limits,
// from the fewest chips until a plan costs twice the cheapest or has sixteen times its chips.
std::vector<TrainingPlan> training_plans_by_count(const Calibration& calibration, const Chip& chip,
                                                  const Offer& offer,
                                                  const TrainingRequest& request);

// Of the plans on these plans' chips and offers, up to four times as slow as the deadline, those
// that no other beats in both cost and time. Quickest first.
std::vector<TrainingPlan> training_frontier(const Calibration& calibration,
                                            const TrainingRequest& request,
                                            const std::vector<TrainingPlan>& plans);

}  // namespace flopcast
