// Dates and times as logs and spreadsheets write them.
#pragma once

#include <optional>
#include <string_view>

namespace flopcast {

// Seconds since 1970. "01/02/2026" can be read in two ways; a reading that is no date is empty.
struct Timestamp {
  std::optional<double> day_first, month_first;
};

// "2023-11-16 18:17:03.9799600", "2024-05-10T00:00:00+02:00", "16.11.2023 18:17",
// "11/16/2023 6:17:03 PM", "16 Nov 2023 18:17" or "Nov 16, 2023 18:17".
std::optional<Timestamp> parse_timestamp(std::string_view text);

}  // namespace flopcast
