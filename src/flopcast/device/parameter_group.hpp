// Where a device model's fitted parameters stand in the calibration.
#pragma once

#include <string>
#include <vector>

#include "flopcast/catalog/calibration.hpp"

namespace flopcast {

// Parameters that are read at `scope` and shared, through its ancestors, up to `root`.
struct ParameterGroup {
  std::string root, scope;
  std::vector<Parameter> parameters;
};

template <class FittedTable>
ParameterGroup parameter_group(std::string root, std::string scope, const FittedTable& table) {
  ParameterGroup group{std::move(root), std::move(scope), {}};
  for (const auto& fitted : table) group.parameters.push_back(fitted.parameter);
  return group;
}

}  // namespace flopcast
