// What a model is, how large it is, and how few of each chip can hold it. Memory alone decides
// those counts; speed and price are for the planners.
#pragma once

#include <optional>
#include <vector>

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/model/memory.hpp"

namespace flopcast {

// Empty where the chip has no software for the job, or no count of it fits.
struct FewestChips {
  const Chip* chip = nullptr;
  std::optional<Count> serve, qlora, lora, train;
};

struct Inspection {
  Architecture model;
  Count context = 0;
  ParameterCounts parameters;
  TokenFlops flops;
  double image_flops = 0;                     // Forward, for one image of the tower's usual size.
  Count published_bytes = 0, wide_bytes = 0;  // The weights as published, and in 16 bits.
  // Of a 16-bit cache. The state is what recurrent layers hold at any length.
  Count cache_bytes_per_token = 0, cache_bytes = 0, state_bytes = 0;
  Count lasting_bytes_per_token = 0;  // What a token still adds once every window is full.
  std::vector<FewestChips> chips;
};

// The context is by default that of a training sequence. One beyond the model's limit is refused.
Inspection inspect(const Architecture& model, std::optional<Count> context,
                   const std::vector<const Chip*>& chips, const Calibration& calibration);

}  // namespace flopcast
