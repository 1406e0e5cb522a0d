// What lies behind a serving plan: where its steps' time goes, and what other speeds would cost.
#pragma once

#include "flopcast/planner/serving_plan.hpp"
#include "flopcast/serving/server.hpp"

namespace flopcast {

// A step of decodes alone and one with a prompt, at `batch` sequences on all ranks.
std::vector<StepBreakdown> step_breakdowns(const Server& server, const Load& load, double batch);

// From one user to a full batch, by formula.
std::vector<CurvePoint> cost_curve(const Server& server, const Load& load, const Offer& offer);

}  // namespace flopcast
