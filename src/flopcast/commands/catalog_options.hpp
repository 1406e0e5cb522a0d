// The options that lay a user's chips, prices and calibration over the built-in catalogue.
#pragma once

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/commands/command.hpp"

namespace flopcast {

// --chip-file, --prices, --calibration
std::vector<Option> catalog_options();
Catalog catalog_from(const Arguments& arguments);

}  // namespace flopcast
