// A network on one or more array designs.
#pragma once

#include <optional>
#include <vector>

#include "flopcast/core/units.hpp"
#include "flopcast/systolic/traffic.hpp"
#include "flopcast/systolic/value_check.hpp"

namespace flopcast {

struct ArrayRequest {
  std::vector<ArrayLayer> layers;
  std::vector<ArrayDesign> designs;  // More than one is a sweep.
  std::optional<Format> values;      // Also run the registers, on values of this format.
  bool draw = false;                 // The first layer's wavefront.
  std::optional<Hertz> clock;
  std::string hardware;  // What the design stands for, where it is part of a real chip.
};

struct DesignCost {
  ArrayDesign design;
  LayerCost total;  // Its shape means nothing.
};

// Layers, checks and the drawing are of the design with the fewest cycles.
struct ArrayStudy {
  std::vector<DesignCost> designs;
  std::size_t fastest = 0;
  std::vector<LayerCost> layers;
  std::optional<ValueCheck> check;
  std::optional<Wavefront> wavefront;
};

inline constexpr Count swept_layers_limit = 100'000'000;  // Designs times layers.

ArrayStudy study_array(const ArrayRequest& request);

}  // namespace flopcast
