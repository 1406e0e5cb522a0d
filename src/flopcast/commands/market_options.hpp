// The options that say what may be rented.
#pragma once

#include "flopcast/commands/command.hpp"
#include "flopcast/planner/market.hpp"

namespace flopcast {

// --chip, --chips, --provider, --region, --term
std::vector<Option> market_options();
Market market_from(const Arguments& arguments);

}  // namespace flopcast
