// The answer of `train` or `serve` for a program.
#pragma once

#include "flopcast/planner/program_plan.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

Document program_plan_report(const Module& program, const ProgramJob& job,
                             const ProgramAnswer& answer);

}  // namespace flopcast
