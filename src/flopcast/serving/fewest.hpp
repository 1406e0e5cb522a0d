// The smallest replica that can serve a model at all. Speed and price are the planner's concern.
#pragma once

#include <optional>

#include "flopcast/serving/replica.hpp"

namespace flopcast {

// The fewest chips on which an engine holds the weights, its own buffers and one sequence of
// `context` tokens: see Replica::chips. Empty if no engine runs on the chip or nothing fits.
std::optional<Replica> smallest_replica(const Architecture& model, const Chip& chip, Count context,
                                        const Quantisation& quantisation = {});

// The sizes of replica that are worth trying on a chip, in devices, rising.
std::vector<Count> replica_sizes(const Chip& chip);

}  // namespace flopcast
