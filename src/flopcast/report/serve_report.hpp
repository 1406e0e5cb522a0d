// The answer to "which chip serves this traffic cheapest?"
#pragma once

#include "flopcast/evidence/nearest.hpp"
#include "flopcast/planner/roofline.hpp"
#include "flopcast/planner/serving_plan.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

struct ServingStudy {
  ServingRequest request;
  ServingResult result;
  std::optional<ServingPlan> in_fp8;  // The winner, had the weights and cache been fp8.
  std::optional<std::size_t> explained;
  std::vector<PublishedRun> nearest;
  Roofline roofline;
};

Document serve_report(const ServingStudy& study);

// Adds where a plan's time, memory and money go, and every plan's curve of cost against speed.
void explain(Document& document, const ServingPlan& plan, const std::vector<ServingPlan>& all,
             const Load& load);

}  // namespace flopcast
