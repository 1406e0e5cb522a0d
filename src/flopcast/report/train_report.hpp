// The answer to "which chip trains this model cheapest?"
#pragma once

#include "flopcast/evidence/nearest.hpp"
#include "flopcast/planner/roofline.hpp"
#include "flopcast/planner/training_plan.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

struct TrainingStudy {
  const TrainingRequest& request;
  TrainingAnswer answer;
  std::optional<TrainingPlan> in_fp8;  // The winner, had the user chosen it.
  std::vector<TrainingPlan> frontier;
  std::optional<std::size_t> explained;  // Which plan.
  std::vector<PublishedRun> nearest;     // To that plan.
  Roofline roofline;
};

Document train_report(const TrainingStudy& study);

}  // namespace flopcast
