// The dates of prices.
#pragma once

#include <optional>
#include <string>

#include "flopcast/core/count.hpp"

namespace flopcast {

// As YYYY-MM-DD. Nothing if the text is no date, or could be two, as 01/02/2026 could.
std::optional<std::string> read_date(std::string_view text);

// Days from a YYYY-MM-DD date to today; nothing for an empty one.
std::optional<Count> age_in_days(const std::string& date);

}  // namespace flopcast
