// A program's profile on one chip, or on several side by side.
#pragma once

#include "flopcast/planner/program_comparison.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

// One bar a profile; there is at least one.
Chart time_chart(const std::vector<const Profile*>& profiles);
Chart memory_chart(const std::vector<const Profile*>& profiles);
Chart roofline_chart(const Profile& profile);

// The result's own figures and `kernels` are those of the first chip; `chips` has every chip's.
Document profile_report(const Module& program, const ProgramComparison& comparison, Count top);

// What the program's form means for any forecast of it.
std::vector<std::string> program_warnings(const Module& program);

// Chrome's trace-event JSON, which Perfetto opens: a process for each chip. Long loops show their
// first trips only.
std::string perfetto_trace(const ProgramComparison& comparison);

}  // namespace flopcast
