// SCALE-Sim's topology and configuration files, versions 1 to 3. Its sparsity, custom layouts and
// Ramulator traces are not modelled, and a configuration that turns one on is refused.
#pragma once

#include <string>
#include <vector>

#include "flopcast/systolic/layer.hpp"

namespace flopcast {

inline constexpr Count array_layers_limit = 100'000;

struct ArrayNetwork {
  std::vector<ArrayLayer> layers;
  std::vector<std::string> warnings;
};

// Convolutions or matmuls, told by the header. As in SCALE-Sim, a convolution whose name holds
// "DP" is depthwise, and becomes one layer a channel.
ArrayNetwork read_topology(const std::string& path);

struct ScaleSimConfig {
  ArrayDesign design;
  std::vector<std::string> warnings;
};

ScaleSimConfig read_scalesim_config(const std::string& path);

}  // namespace flopcast
