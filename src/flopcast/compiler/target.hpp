// What a program is compiled for.
#pragma once

#include <optional>

#include "flopcast/compiler/stack.hpp"
#include "flopcast/kernel/kernel.hpp"

namespace flopcast {

struct Target {
  const Chip* chip = nullptr;
  const CompilerStack* stack = nullptr;

  // Absent, the program's own types hold. A precision is for timing only: its values differ.
  std::optional<Format> precision;
  Scaling scaling = Scaling::tensor;  // Of a precision below 16 bits.

  std::optional<bool> channels_last;  // Absent, the program says how its images are stored.
  Count assumed_trips = 1;            // Of each loop whose count depends on the data.

  bool is_tpu() const { return chip->kind == ChipKind::tpu; }
};

}  // namespace flopcast
