// How a model tells the fitter which parameters it reads.
#pragma once

#include <string>
#include <vector>

#include "flopcast/catalog/calibration.hpp"

namespace flopcast {

// Parameters that a forecast reads at `scope`. They are fitted there and at every ancestor up to
// `root`, each shrunk towards its parent and the root towards the starting value.
struct FitScope {
  std::string root, scope;  // "device/gpu", "device/gpu/nvidia/hopper/h100-sxm"
  std::vector<Parameter> parameters;
};

template <class FittedTable>
FitScope fit_scope(std::string root, std::string scope, const FittedTable& table) {
  FitScope result{std::move(root), std::move(scope), {}};
  for (const auto& fitted : table) result.parameters.push_back(fitted.parameter);
  return result;
}

}  // namespace flopcast
