#pragma once

#include "flopcast/planner/kernel_comparison.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

Document kernel_report(const KernelComparison& comparison);

}  // namespace flopcast
