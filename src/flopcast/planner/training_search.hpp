// The search for one chip's plans: over its stacks, offers and counts. Internal to the planner.
#pragma once

#include "flopcast/planner/training_plan.hpp"

namespace flopcast {

// What the request wants least of: time under a budget, and otherwise money. A chip without a
// price spends chip-hours.
double objective(const TrainingRequest& request, const TrainingPlan& plan);

// The request and the calibration must outlive it. Not for threads.
class TrainingSearch {
 public:
  TrainingSearch(const Calibration& calibration, const Chip& chip, const TrainingRequest& request);

  std::optional<TrainingPlan> best(const std::vector<Offer>& offers, std::optional<Count> chips);
  std::vector<TrainingPlan> by_count(const Offer& offer);

  // Why `best` found nothing.
  std::string obstacle(const std::vector<Offer>& offers, std::optional<Count> chips);

 private:
  struct Runner {
    training::Software software;
    training::StepFit fit;
    Confidence confidence;
  };

  std::vector<Cluster> clusters(const Offer& offer, std::optional<Count> chips) const;
  std::optional<TrainingPlan> best_on(const Offer& offer, const Cluster& cluster, double to_beat);
  Seconds slowest_useful_step(const TrainingPlan& plan, double to_beat) const;
  void complete(TrainingPlan& plan) const;
  bool meets_limits(const TrainingPlan& plan) const;

  const Calibration& calibration_;
  const Chip& chip_;
  const TrainingRequest& request_;
  std::optional<Format> precision_;
  Device device_;
  training::PassesCache cache_;
  std::vector<Runner> runners_;
  Flops useful_;
  double parameters_;
  bool pads_batch_ = false, ignores_limits_ = false;
};

}  // namespace flopcast
