// One matmul as a TPU and a GPU work through it: what web/ui/tiles.js animates.
#pragma once

#include "flopcast/core/fields.hpp"

namespace flopcast::ui {

// For each chip, the device model's time and tiling. For the TPU also `closeUp`: the register-level
// simulation of a scaled-down array, as one string a cycle and one character a cell: '.' is idle,
// 'v' loads a weight, 'p' multiplies padding, and a digit multiplies that row of the input, mod 6.
Value tiles(const Fields& request);

}  // namespace flopcast::ui
