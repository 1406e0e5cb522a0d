// Request logs: the Azure, Mooncake and BurstGPT layouts as they are, and plain CSV or JSON Lines.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "flopcast/serving/load.hpp"

namespace flopcast {

// `time_unit` is that of plain numbers in the time column, where the user states it.
Trace parse_trace(std::string_view text, const std::string& origin,
                  std::optional<Seconds> time_unit = {});
Trace read_trace(const std::string& path, std::optional<Seconds> time_unit = {});

}  // namespace flopcast
