// The fewest chips on which a model can be trained at all, however slowly.
#pragma once

#include <optional>

#include "flopcast/catalog/calibration.hpp"
#include "flopcast/training/job.hpp"

namespace flopcast::training {

// A power of two, with one sequence a data rank in bf16 and whatever layout and recomputation
// the chip's stacks offer. Nothing if the chip cannot train, or if no count fits.
std::optional<Count> fewest_chips(const Architecture& model, const Chip& chip,
                                  const Calibration& calibration, Method method,
                                  Count sequence_length);

}  // namespace flopcast::training
