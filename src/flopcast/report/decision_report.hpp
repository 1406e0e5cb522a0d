// A decision for people and programs: the verdict, the options item by item, and what flips it.
#pragma once

#include "flopcast/decision/decision.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

// `explain` adds every option's plan and migration tasks, and all the assumptions.
Document decision_report(const Decision& decision, bool explain);

}  // namespace flopcast
