// One training plan in detail: where its time, memory and money go, and how to launch it.
#pragma once

#include "flopcast/planner/training_plan.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

// Adds blocks, and `explanation` to the figures.
void explain(Document& document, const TrainingPlan& plan, const TrainingRequest& request);

}  // namespace flopcast
