// Quantities as people type them. `what` names the option or cell in the refusal.
#pragma once

#include <optional>
#include <string_view>

#include "flopcast/core/count.hpp"
#include "flopcast/core/units.hpp"

namespace flopcast {

// A plain finite number and nothing else.
std::optional<double> to_number(std::string_view text);

// 15e12, 1T, 70B, 4.5k, 1,000,000, 1_000, $2.5M, 90%. Suffixes are powers of ten; Ki and Mi of two.
double parse_number(std::string_view text, std::string_view what);

// As parse_number, but whole and at least `least`.
Count parse_count(std::string_view text, std::string_view what, Count least = 1);

// 40ms, 1.5s, 90min, 12h, 30d, 2 weeks, 6mo, 3y. The unit is required and the time positive.
Seconds parse_duration(std::string_view text, std::string_view what);

// 80GiB, 100MB, 4096.
Bytes parse_bytes(std::string_view text, std::string_view what);

// yes/no, true/false, on/off, 1/0.
bool parse_flag(std::string_view text, std::string_view what);

}  // namespace flopcast
