// A chip file for a CPU that no catalogue lists, such as a virtual machine's share of one.
#pragma once

#include <string>

namespace flopcast {

inline constexpr const char* measured_cpu_id = "this-cpu";

// From the cpu.csv, gemm.csv and elementwise.csv that `measure` wrote into `folder`.
std::string measured_cpu_file(const std::string& folder);

}  // namespace flopcast
