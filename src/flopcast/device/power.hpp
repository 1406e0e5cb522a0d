// A device's power: idle power, more while any kernel runs, and more again as its matrix units,
// vector units and memory are used, up to the power limit. The host is left out.
#pragma once

#include <span>

#include "flopcast/catalog/calibration.hpp"
#include "flopcast/catalog/chip.hpp"

namespace flopcast {

// Shares of the rated power.
struct PowerFit {
  double idle_share, active_share, matrix_share, memory_share;
};

// They are resolved in `power_scope`: "power/" and the chip's lineage.
std::span<const Fitted<PowerFit>> power_parameters();
std::string power_scope(const Chip& chip);

// The chip's power limit, or an estimate where none is published.
Watts rated_power(const Chip& chip);

// How long a kernel would keep each part busy at the datasheet's rates.
struct Activity {
  Seconds matrix, vector, memory;
};

class PowerModel {
 public:
  PowerModel(const Chip& chip, const Calibration& calibration);

  Joules energy(Seconds time, const Activity& activity) const;
  Watts idle() const { return idle_; }

 private:
  PowerFit fit_;
  Watts rated_, idle_;
};

}  // namespace flopcast
