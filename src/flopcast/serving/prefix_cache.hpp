// Which prompts of a trace find their beginning already cached. Blocks are dropped least recently
// used first, and answers take room too.
#pragma once

#include <vector>

#include "flopcast/serving/load.hpp"

namespace flopcast {

// Up to `most` requests, every `stride`th from `first`, as one server with `capacity` tokens of
// cache sees them. A capacity of zero turns the prefix cache off.
std::vector<Request> share_of_trace(const Trace& trace, std::size_t first, std::size_t stride,
                                    Count capacity, std::size_t most = SIZE_MAX);

}  // namespace flopcast
