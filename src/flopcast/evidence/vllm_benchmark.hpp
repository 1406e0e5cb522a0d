// The JSON that `vllm bench serve --save-result` writes, as rows of the serving table.
#pragma once

#include "flopcast/evidence/samples.hpp"

namespace flopcast {

// Serving columns and their values.
using GivenCells = std::vector<std::pair<std::string, std::string>>;

// One result, a list of them, or one a line. The client does not know what served it, so the chip
// and their number come from `given` or from the benchmark's --metadata.
Measurements parse_vllm_benchmark(std::string_view text, const std::string& origin,
                                  const GivenCells& given, const Catalog& catalog);

}  // namespace flopcast
