// The roofline, the same for a training plan, a serving plan and a program.
#pragma once

#include "flopcast/planner/roofline.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

// A kernel counts its matrix operations, or without any, its vector operations.
Chart roofline_chart(const Roofline& roofline);

}  // namespace flopcast
