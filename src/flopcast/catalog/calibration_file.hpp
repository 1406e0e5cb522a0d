// Calibrations as TOML: one table a scope, one key a parameter.
#pragma once

#include <string>
#include <vector>

#include "flopcast/catalog/calibration.hpp"

namespace flopcast {

// Every file of data/calibration, parsed on first use.
const Calibration& builtin_calibration();

Calibration parse_calibration(std::string_view text, const std::string& origin);
Calibration read_calibration(const std::string& path);

// The parameters of `given` that the built-in fit has nowhere in their family of scopes.
std::vector<std::string> unfitted_names(const Calibration& given);

// `comment` heads the file, a line for each of its lines.
std::string calibration_text(const Calibration& calibration, std::string_view comment);

}  // namespace flopcast
