// The order in which steps run.
#pragma once

#include "flopcast/compiler/compiled.hpp"

namespace flopcast {

// Of the items whose needs are met, the one of lowest priority goes next. Items on a cycle, and
// those after them, are left out.
std::vector<Id> runnable_order(const std::vector<std::vector<Id>>& needs,
                               const std::vector<double>& priorities);

// Starts each collective one matmul earlier and uses its result one later, where the data allows.
// Moving further would keep more buffers alive.
void order_for_overlap(std::vector<Step>& steps);

}  // namespace flopcast
