// Operations between the devices that run copies of one program.
#pragma once

#include "flopcast/execute/operations.hpp"

namespace flopcast {

// From every device's call, by device, to every device's result.
std::vector<Tensor> communicate(std::vector<Call>& calls);

// One, unless the program is a device's share: only then does it communicate or ask where it runs.
Count running_devices(const Module& module);

}  // namespace flopcast
