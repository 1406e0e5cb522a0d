// A plan in its stack's own words. Only the layout, batch and precision are given, never a name
// from the user's files.
#pragma once

#include <string>

#include "flopcast/planner/training_plan.hpp"

namespace flopcast {

std::string launch_settings(const TrainingPlan& plan, const training::Job& job);

}  // namespace flopcast
