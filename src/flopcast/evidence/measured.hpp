// What the files of `flopcast measure` mean to the catalogue and the compiler.
#pragma once

#include <string>
#include <string_view>

namespace flopcast {

inline constexpr const char* measured_cpu_id = "this-cpu";

// A chip file for a CPU that no catalogue lists, such as a virtual machine's share of one, from the
// cpu.csv, gemm.csv and elementwise.csv in `folder`.
std::string measured_cpu_file(const std::string& folder);

// The stack that ran a row whose `library` is "xla-0.10.2" or "torch-2.16.0".
inline std::string_view stack_of_library(std::string_view library) {
  return library.starts_with("xla") ? "xla" : "torch-eager";
}

}  // namespace flopcast
