// Matching the user's arrays to a program's parameters.
#pragma once

#include "flopcast/execute/array_file.hpp"
#include "flopcast/graph/graph.hpp"

namespace flopcast {

struct BoundArguments {
  std::vector<Tensor> values;  // One for each leaf of the parameters.
  Count random = 0;            // How many were made up.
  std::vector<std::string> warnings;
};

// An array goes to the parameter of its name, and arr_0, arr_1 ... of each file in turn to those
// that are left. With `fill`, any that are still left get seeded random values.
BoundArguments bind_arguments(const Module& module, const std::vector<std::string>& files,
                              bool fill);

}  // namespace flopcast
