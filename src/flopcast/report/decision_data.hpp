// A decision as JSON.
#pragma once

#include "flopcast/core/value.hpp"
#include "flopcast/decision/decision.hpp"

namespace flopcast {

Value to_value(const Decision& decision);

}  // namespace flopcast
