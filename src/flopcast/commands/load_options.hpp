// The options that describe a model's traffic.
#pragma once

#include "flopcast/commands/command.hpp"
#include "flopcast/serving/load.hpp"

namespace flopcast {

// The lengths, and one of --rate, --concurrency, --requests, --batch and --trace.
std::vector<Option> load_options();
Load load_from(const Arguments& arguments);

// --percentile as a share: 99, p99, 99% and 0.99 are the same. Without it, 0.9.
double percentile_from(const Arguments& arguments);

}  // namespace flopcast
