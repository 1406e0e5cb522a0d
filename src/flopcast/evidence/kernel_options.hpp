// The words of a kernel table's `options` column. Some change the forecast; others may describe the
// set-up, so an unknown one is reported and not refused.
#pragma once

#include "flopcast/evidence/samples.hpp"

namespace flopcast {

// Adds one warning if the table has words that are neither.
void warn_of_unknown_options(const Measurements& measurements, std::vector<std::string>& warnings);

}  // namespace flopcast
